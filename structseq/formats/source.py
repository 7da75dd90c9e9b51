"""The lines of a text file, with errors that say where."""

import os
import select
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import TextIO, TypeVar

from structseq._util.errors import FormatError
from structseq._util.files import PathLike

MAX_LINE_CHARACTERS = 50_000_000
_BATCH_SIZE = 5_000

Item = TypeVar("Item")


class Source:
    """An open text file, read once from start to end. Lines come without their line ends."""

    def __init__(self, file: TextIO, name: str) -> None:
        self.file, self.name = file, name
        self._unread = self._read()
        self._peeked: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return chain(self._peeked, self._unread)

    def peek(self) -> Iterator[str]:
        """The lines from the first on, kept so that iterating gives them again."""
        yield from self._peeked.copy()
        for line in self._unread:
            self._peeked.append(line)
            yield line

    def batches(self, items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
        """What is read from this file, in batches of bounded size.

        A batch ends early when a pipe runs dry, since its writer may be waiting for an answer.
        """
        batch, total, is_pipe = [], 0, not self.file.seekable()
        for item in items:
            batch.append(item)
            total += 1 + size(item)
            if total >= _BATCH_SIZE or (is_pipe and not self._has_more()):
                yield batch
                batch, total = [], 0
        if batch:
            yield batch

    def error(self, line: int, problem: str) -> FormatError:
        return FormatError(f"{self.name}, line {line}: {problem}")

    def fault(self, line: int, problem: str, skipped: list[str] | None) -> None:
        """Raise the error of one record, or note it in `skipped` if that is given."""
        if skipped is None:
            remedy = "Mend it, or skip such records with --skip-bad (skip_bad=True)."
            raise self.error(line, f"{problem}. {remedy}") from None
        skipped.append(str(self.error(line, problem)))

    def _has_more(self) -> bool:
        return os.name != "nt" and bool(select.select([self.file], [], [], 0)[0])

    def _read(self) -> Iterator[str]:
        lines = iter(partial(self.file.readline, MAX_LINE_CHARACTERS + 1), "")
        try:
            for number, line in enumerate(lines, 1):
                line = line.removesuffix("\n")
                if "\0" in line:
                    raise UnicodeError(f"line {number} has a NUL character")
                if len(line) > MAX_LINE_CHARACTERS:
                    limit = f"{MAX_LINE_CHARACTERS:,} characters"
                    raise self.error(number, f"the line is longer than the limit of {limit}")
                yield line
        except UnicodeError as error:
            raise FormatError(
                f"{self.name} is not {self.file.encoding.removesuffix('-sig')} text "
                f"({getattr(error, 'reason', error)}). Name its encoding with --encoding "
                "(encoding= in Python), for example cp1252 or utf-16."
            ) from None


@contextmanager
def open_source(path: PathLike | None, encoding: str | None = None) -> Iterator[Source]:
    """Open a file, or standard input for `None`."""
    if encoding is None or encoding.lower() in ("utf-8", "utf8", "utf_8"):
        encoding = "utf-8-sig"
    target = 0 if path is None else os.fspath(path)
    try:
        file = open(target, encoding=encoding, closefd=path is not None)  # noqa: SIM115
    except LookupError:
        raise ValueError(
            f"there is no text encoding called {encoding!r}; try utf-8, cp1252 or utf-16"
        ) from None
    with file:
        yield Source(file, "standard input" if path is None else str(target))
