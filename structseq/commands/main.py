"""The `structseq` command: results go to standard output, everything else to standard error."""

import argparse
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from structseq import __version__
from structseq._util.errors import DataWarning, UserError, spelling
from structseq._util.text import notify
from structseq.commands import (
    audit,
    check,
    compare,
    evaluate,
    inspect,
    predict,
    redact,
    run,
    score,
    suggest,
    tag,
    train,
)
from structseq.tasks.summary import log

_COMMANDS = {
    "check": check,
    "train": train,
    "tag": tag,
    "evaluate": evaluate,
    "compare": compare,
    "suggest": suggest,
    "audit": audit,
    "redact": redact,
    "predict": predict,
    "score": score,
    "inspect": inspect,
    "run": run,
}
_MISTAKE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    args = _parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with spelling("flags"), _notifying():
        return _execute(args)


def _execute(args: argparse.Namespace) -> int:
    try:
        status = _COMMANDS[args.command].execute(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as in `structseq tag ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        notify("Interrupted.")
        return _INTERRUPTED
    except (UserError, OSError, MemoryError) as error:
        notify(f"structseq {args.command}: {_explain(error)}")
        return _MISTAKE


class _Notifier(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notify(record.getMessage())


@contextmanager
def _notifying() -> Iterator[None]:
    """Send the library's news and warnings to standard error, as plain lines."""
    handler, level = _Notifier(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False  # some libraries give the root logger a handler
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_: notify(f"Warning: {message}")
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = True


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="structseq", description="Label the tokens of sequences, or predict the next symbol."
    )
    parser.add_argument("--version", action="version", version=f"structseq {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        if name in argv:  # the flags of them all would slow every start
            module.add_arguments(command)
    return parser.parse_args(argv)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path."
    if isinstance(error, MemoryError):
        return "out of memory. Use less data, fewer features or a smaller model."
    return str(error)
