"""A progress bar on standard error, for long jobs on a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_QUIET_SECONDS = 1.0
_terminal = threading.Lock()  # held by the outermost job: a bar inside a bar is noise


@contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yield `advance(note="", steps=1)`, to call after each step. Short jobs show nothing."""
    with ExitStack() as stack:
        visible = bool(sys.stderr and sys.stderr.isatty()) and _terminal.acquire(blocking=False)
        if visible:
            stack.callback(_terminal.release)
        start, done = time.monotonic(), 0
        bar: Any = None

        def advance(note: str = "", steps: int = 1) -> None:
            nonlocal done, bar
            done += steps
            if visible and time.monotonic() - start > _QUIET_SECONDS:
                if bar is None:
                    bar = stack.enter_context(_new_bar())
                    bar.add_task(title, total=total, note=note)
                bar.update(bar.task_ids[0], completed=done, note=note)

        yield advance


def _new_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
