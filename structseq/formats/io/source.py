"""The lines of a file, with errors that say where."""

import gzip
import io
import os
import re
import select
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any, TextIO, TypeVar

from structseq._util.errors import FormatError, InputError
from structseq._util.files import PathLike
from structseq.formats.io.faults import report_fault
from structseq.formats.io.workbook import is_workbook, workbook_lines

MAX_LINE_CHARACTERS = 50_000_000

_BATCH_SIZE = 5_000
_CHUNK_CHARACTERS = 2**15
_PAUSE_SECONDS = 0.05
_START_BYTES = 512
_GZIP_MAGIC = b"\x1f\x8b"
_UNPACK = "Unpack it first: only gzip is read as it is."
_NOT_TEXT = {
    rb"PK\x03\x04": f"a ZIP archive, such as a model or a document, and not text. {_UNPACK}",
    rb"BZh[1-9]1AY&SY": f"compressed with bzip2. {_UNPACK}",
    rb"\xfd7zXZ\x00": f"compressed with xz. {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"compressed with Zstandard. {_UNPACK}",
    rb"\x1f\x8b": "compressed twice. Unpack it first.",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\x00 ][0 ]": f"an archive of files. {_UNPACK}",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save it as .xlsx or as CSV.",
    rb"PAR1\x15|ARROW1\x00": "a Parquet or Arrow file. Export it as JSON Lines or as CSV.",
    rb"%PDF-\d": "a PDF file, and not text.",
}
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x19]")
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*\sencoding=["'](?!(?i:utf))([\w-]+)["']""")

Item = TypeVar("Item")


class Source:
    """An open file, read once from start to end. Lines come without their line ends.

    Attributes:
        path: None for standard input. To read a file again, open its path again.
        is_workbook: The lines are the rows of a sheet, as quoted cells between tabs.
        interactive: Whoever writes the input may wait for an answer before writing more.
    """

    def __init__(self, lines: Iterable[str], name: str, path: str | None = None) -> None:
        self.name = name
        self.path = path
        self.is_workbook = False
        self.interactive = False
        self.pipe: int | None = None  # the file descriptor, if the lines come down a pipe
        self.is_all_peeked = False
        self._was_waiting = False
        self._unread = iter(lines)
        self._peeked: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return chain(self._peeked, self._unread)

    @property
    def is_folder(self) -> bool:
        return self.path is not None and os.path.isdir(self.path)

    @property
    def suffix(self) -> str:
        """The end of the file's name, in lower case: ".csv" for `log.CSV.gz`."""
        return os.path.splitext((self.path or "").lower().removesuffix(".gz"))[1]

    def peek(self) -> Iterator[str]:
        """The lines from the first on, kept so that iterating gives them again."""
        yield from self._peeked.copy()
        for line in self._unread:
            self._peeked.append(line)
            yield line
        self.is_all_peeked = True

    def is_waiting(self) -> bool:
        """Whether the writer of an interactive pipe has paused, now or at an earlier call."""
        if not self._was_waiting:
            self._was_waiting = not self._has_more(_PAUSE_SECONDS)
        return self._was_waiting

    def has_paused(self) -> bool:
        """Whether the writer of a pipe may now be waiting for an answer."""
        return self.interactive and not self._has_more()

    def batches(
        self, items: Iterable[Item], size: Callable[[Item], int], limit: int = _BATCH_SIZE
    ) -> Iterator[list[Item]]:
        """What is read from this file, in batches of bounded size.

        A batch ends early when the writer of a pipe may be waiting for an answer.
        """
        batch, total = [], 0
        for item in items:
            batch.append(item)
            total += 1 + size(item)
            if total >= limit or self.has_paused():
                yield batch
                batch, total = [], 0
        if batch:
            yield batch

    def error(self, line: int, problem: str) -> FormatError:
        return FormatError(f"{self.name}, line {line}: {problem}")

    def fault(self, line: int, problem: str, skipped: list[str] | None) -> None:
        report_fault(str(self.error(line, problem)), skipped)

    def _has_more(self, seconds: float = 0) -> bool:
        if self.pipe is None or os.name == "nt":  # Windows cannot ask a pipe
            return False
        readable, _, _ = select.select([self.pipe], [], [], seconds)
        return bool(readable)


@contextmanager
def open_source(path: PathLike | None, encoding: str | None = None) -> Iterator[Source]:
    """Open text, gzipped text or an .xlsx workbook. `None` is standard input."""
    path = None if path is None else os.fspath(path)
    name = "standard input" if path is None else path
    with ExitStack() as stack:
        raw = stack.enter_context(open(0 if path is None else path, "rb", closefd=path is not None))
        file: Any = raw
        if raw.peek(2).startswith(_GZIP_MAGIC):
            file = stack.enter_context(gzip.GzipFile(fileobj=raw))
        with _unpacking(name):
            start = file.peek(_START_BYTES)[:_START_BYTES]
            holds_workbook = raw.seekable() and is_workbook(file, start)
        if holds_workbook:
            source = Source(workbook_lines(file, name), name, path)
            source.is_workbook = True
        else:
            text = stack.enter_context(_as_text(file, start, name, encoding))
            # The writer of a pipe may be waiting for an answer, so that is read line by line.
            chunks = _lines(text, start, name, _CHUNK_CHARACTERS if raw.seekable() else 0)
            source = Source(chain.from_iterable(chunks), name, path)
        if not raw.seekable():
            source.pipe = raw.fileno()
        yield source


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"{name} is a damaged or incomplete gzip file ({error}).") from None


def _as_text(file: Any, start: bytes, name: str, encoding: str | None) -> TextIO:
    for magic, what in _NOT_TEXT.items():
        if re.match(magic, start):
            raise FormatError(f"{name} is {what}")
    if encoding is None and (declared := _DECLARED_ENCODING.match(start)):
        encoding = declared[1].decode()
    if encoding is None or encoding.lower() in ("utf-8", "utf8", "utf_8"):
        encoding = "utf-8-sig"
    try:
        return io.TextIOWrapper(file, encoding, newline="")
    except LookupError:
        raise InputError(
            f"there is no text encoding called {encoding!r}; try utf-8, cp1252 or utf-16"
        ) from None


def _lines(file: TextIO, start: bytes, name: str, n_characters: int) -> Iterator[list[str]]:
    """Lists of whole lines: so many characters at a time, and the rest of the last line."""
    n_before, previous = 0, ""
    try:
        with _unpacking(name):
            while chunk := file.read(n_characters) + file.readline(MAX_LINE_CHARACTERS + 2):
                # CRLF that was written once more in text mode ends in CR CR LF, which is one end.
                text = chunk.removeprefix("\r\n") if previous.endswith("\r") else chunk
                previous = chunk
                if "\r" in text:
                    text = text.replace("\r\r\n", "\r\n").replace("\r\n", "\n").replace("\r", "\n")
                lines = text.split("\n")
                if not lines[-1]:
                    lines.pop()
                if "\0" in text or len(text) > MAX_LINE_CHARACTERS:
                    _check_lines(lines, n_before + 1, name)
                n_before += len(lines)
                yield lines
    except UnicodeError as error:
        if _is_binary(start):
            raise FormatError(f"{name} is a binary file, and not text.") from None
        raise FormatError(
            f"{name} is not {file.encoding.removesuffix('-sig')} text "
            f"({getattr(error, 'reason', error)}). Name its encoding with --encoding, "
            "for example cp1252 or utf-16."
        ) from None


def _check_lines(lines: list[str], first_number: int, name: str) -> None:
    for number, line in enumerate(lines, first_number):
        if "\0" in line:
            raise UnicodeError(f"line {number} has a NUL character")
        if len(line) > MAX_LINE_CHARACTERS:
            raise FormatError(
                f"{name}, line {number}: the line is longer than the limit of "
                f"{MAX_LINE_CHARACTERS:,} characters"
            )


def _is_binary(start: bytes) -> bool:
    """Whether no encoding would help. UTF-16 and UTF-32 have control bytes, yet are text."""
    if start.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")):
        return False
    return bool(_CONTROL_BYTE.search(start)) or b"\0\0\0\0" in start
