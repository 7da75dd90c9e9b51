"""A file, a pandas frame or a list as lines that can be looked at before they are read."""

import io
import os
import re
import select
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, TypeVar

from structseq._util.errors import FormatError, InputTypeError
from structseq._util.files import PathLike
from structseq.data.containers import is_frame
from structseq.formats.io import decoding, rows
from structseq.formats.io.parquet import is_parquet, parquet_records
from structseq.formats.io.workbook import is_workbook, workbook_rows

MAX_SEQUENCE_TOKENS = 2_000_000
DOCUMENT_MARK = "-DOCSTART-"
HEAD_ROWS = 300

_HEAD_LINES = 10_000
_HEAD_CHARACTERS = 1_000_000
_BATCH_SIZE = 5_000
_PAUSE_SECONDS = 0.05
_DESCRIPTORS = "/dev/stdin", "/dev/fd/"  # opening one again may share its position
_TWO_NUMBERS = re.compile(r"\s*[0-9]+\s+[0-9]+\s*")

Item = TypeVar("Item")


class Source:
    """Lines without their ends, to be read once from start to end.

    Attributes:
        path: None unless it is a file with a name.
        format: None for lines of text; "text" if each line is surely one whole text; and else
            "xlsx", "parquet", "frame" or "records", whose lines are `ParsedLine`s.
        header: The names of the columns, if they are known without detection.
        types: Those of the columns with known names, as `TypedRows` has them.
        is_sheet: The lines are rows of plain values. With lists in them they are JSON Lines.
        interactive: Whoever writes the input may wait for an answer before writing more.
        is_live: That answer is to each row of a table, and not to each sequence.
        pipe: The file descriptor, if the lines come down a pipe.
    """

    def __init__(self, lines: Iterable[str], name: str, path: str | None = None) -> None:
        self.name = name
        self.path = path
        self.format: str | None = None
        self.header: list[str] | None = None
        self.types: dict[str, str] = {}
        self.is_sheet = False
        self.interactive = False
        self.is_live = False
        self.pipe: int | None = None
        self._open_again: Callable[[], AbstractContextManager[Source]] | None = None
        self._was_waiting = False
        self._unread = iter(lines)
        self._peeked: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return chain(self._peeked, self._unread)

    def peek(self) -> Iterator[str]:
        """The lines from the first on, kept so that iterating gives them again."""
        yield from self._peeked.copy()
        for line in self._unread:
            self._peeked.append(line)
            yield line

    def chunks(self) -> Iterator[str]:
        """In place of iterating: the text with its line ends, some whole lines at a time."""
        return (line + "\n" for line in self)

    def text(self) -> str:
        return "".join(self.chunks())

    @property
    def can_reread(self) -> bool:
        return self._open_again is not None

    def reopen(self) -> AbstractContextManager["Source"]:
        """The same data from its start, if `can_reread`. Reading that leaves this as it is."""
        assert self._open_again is not None
        return self._open_again()

    @property
    def is_typed(self) -> bool:
        return self.format not in (None, "text")

    @property
    def is_folder(self) -> bool:
        return self.path is not None and os.path.isdir(self.path)

    @property
    def suffix(self) -> str:
        return suffix_of(self.path or "")

    def is_waiting(self) -> bool:
        """Whether the writer of an interactive pipe has paused, now or at an earlier call."""
        if not self._was_waiting:
            self._was_waiting = not self._has_more(_PAUSE_SECONDS)
        return self._was_waiting

    def has_paused(self) -> bool:
        """Whether the writer of a pipe may now be waiting for an answer."""
        return self.interactive and not self._has_more()

    def batches(
        self,
        items: Iterable[Item],
        size: Callable[[Item], int] | None = None,
        limit: int = _BATCH_SIZE,
    ) -> Iterator[list[Item]]:
        """What is read from this file, in batches of bounded size.

        A batch ends early when the writer of a pipe may be waiting for an answer.
        """
        items, batch, total = iter(items), [], 0
        if size is None and not self.interactive:
            yield from iter(lambda: list(islice(items, limit)), [])
            return
        for item in items:
            batch.append(item)
            total += 1 + (size(item) if size else 0)
            if total >= limit or self.has_paused():
                yield batch
                batch, total = [], 0
        if batch:
            yield batch

    def place(self, line: int) -> str:
        """Where a line is, as the user would look for it. Python counts from 0."""
        if self.format in (None, "xlsx"):
            return f"{self.name}, line {line}"
        index = max(0, line - 1 - self.is_sheet)  # the first line of a sheet is its header
        return f"{self.name}, {'item' if self.format in ('records', 'text') else 'row'} {index}"

    def error(self, line: int, problem: str) -> FormatError:
        return FormatError(f"{self.place(line)}: {problem}")

    def _has_more(self, seconds: float = 0) -> bool:
        if self.pipe is None or os.name == "nt":  # Windows cannot ask a pipe
            return False
        readable, _, _ = select.select([self.pipe], [], [], seconds)
        return bool(readable)


class TextSource(Source):
    """A file of text. What the base class holds as lines, this holds as chunks."""

    def __init__(
        self, chunks: Iterable[str], name: str, path: str | None, encoding: str | None
    ) -> None:
        super().__init__(chunks, name, path)
        self.encoding = encoding

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(lines for _, lines in self._split(self.undecoded_chunks()))

    def peek(self) -> Iterator[str]:
        for _, lines in self._split(super().peek(), is_checked=not self._declares_encoding):
            yield from lines

    def chunks(self) -> Iterator[str]:
        return (chunk for chunk, _ in self._split(self.undecoded_chunks()))

    def undecoded_chunks(self) -> Iterator[str]:
        """Chunks in which the bytes that are not UTF-8 stand as "surrogateescape" has them."""
        return super().__iter__()

    @cached_property
    def _declares_encoding(self) -> bool:
        """XML is decoded by its parser, so it can be looked at whatever its encoding."""
        return next(super().peek(), "").startswith("<?xml")

    def _split(
        self, chunks: Iterator[str], is_checked: bool = True
    ) -> Iterator[tuple[str, list[str]]]:
        n_before, limit = 0, decoding.MAX_LINE_CHARACTERS
        for chunk in chunks:
            if is_checked:
                decoding.check_decoded(chunk, self.name, n_before)
            lines = decoding.split_lines(chunk)
            for number, line in enumerate(lines if len(chunk) > limit else (), n_before + 1):
                if len(line) > limit:
                    problem = f"the line is longer than the limit of {limit:,} characters"
                    raise self.error(number, problem)
            n_before += len(lines)
            yield chunk, lines


@contextmanager
def open_source(data: Any, encoding: str | None = None) -> Iterator[Source]:
    """Open text, gzipped text, a workbook or a Parquet file; or a pandas frame, or a list.

    `None` is standard input.
    """
    if data is None or isinstance(data, str | os.PathLike):
        path = None if data is None else os.fspath(data)
        with ExitStack() as stack:
            file = stack.enter_context(
                open(0 if path is None else path, "rb", closefd=path is not None)
            )
            source = _of_file(file, path, encoding, stack)
            if path is not None and file.seekable() and not path.startswith(_DESCRIPTORS):
                source._open_again = partial(open_source, path, encoding)
            yield source
    else:
        data = data if is_frame(data) else _as_list(data)
        source = _in_memory(data)
        source._open_again = partial(open_source, data)
        yield source


def suffix_of(path: str) -> str:
    """The end of a file's name, in lower case: ".csv" for `log.CSV.gz`."""
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """All of a file, with its line ends as they are."""
    with open_source(path, encoding) as source:
        return source.text()


def _of_file(
    file: io.BufferedReader, path: str | None, encoding: str | None, stack: ExitStack
) -> Source:
    name, start = "standard input" if path is None else path, file.peek(5)[:5]
    if is_parquet(start, name) and file.seekable():
        return _of_records(parquet_records(file, name), "parquet", name, path)
    if start.startswith(b"PK") and file.seekable() and is_workbook(file):
        source = Source(map(rows.sheet_line, workbook_rows(file, name)), name, path)
        source.format, source.is_sheet = "xlsx", True
        return source
    content = decoding.unpacked(file, name) if start.startswith(b"\x1f\x8b") else file
    text = stack.enter_context(decoding.as_text(content, encoding))
    chunks = decoding.chunks(text, name, encoding, by_line=not file.seekable())
    source = TextSource(chunks, name, path, encoding)
    source.pipe = None if file.seekable() else file.fileno()
    return source


def _as_list(data: Any) -> list[Any]:
    if not isinstance(data, Iterable) or isinstance(data, bytes | dict | io.IOBase):
        raise InputTypeError(
            "the data must be a file's name, a pandas frame, or a list of records or of texts, "
            f"not {data!r:.60}"
        )
    return list(data)


def _in_memory(data: Any) -> Source:
    if is_frame(data):
        return _of_records(rows.frame_records(data), "frame", "the frame")
    others = (item for item in data if not isinstance(item, str))
    if any(rows.as_python(item) is not None for item in others):
        return _of_records(rows.listed_records(data), "records", "the list")
    texts = (str(item) if isinstance(item, str) else "" for item in data)  # a gap has no words
    source = Source(texts, "the list")
    source.format = "text"
    return source


def _of_records(records: rows.TypedRows, format: str, name: str, path: str | None = None) -> Source:
    source = Source(records.lines(), name, path)
    source.format, source.is_sheet = format, not records.is_nested
    source.header, source.types = list(records.types), records.types
    return source


def first_lines(source: Source) -> list[str]:
    """The start of a file, to judge its layout by. A very long line is cut short.

    If the writer of a pipe is waiting for an answer, it ends with the first sequence.
    """
    lines: list[str] = []
    n_rows, size = 0, 0
    for line in islice(source.peek(), _HEAD_LINES):
        if len(line) > _HEAD_CHARACTERS and not source.is_typed:
            line = line[:_HEAD_CHARACTERS]
        lines.append(line)
        if _is_row(line):
            n_rows += 1
            size += len(line)
        if n_rows == HEAD_ROWS or size >= _HEAD_CHARACTERS:
            break
        if source.interactive:
            may_wait = n_rows > 1 if source.is_live else _may_end_sequence(line, n_rows)
            if may_wait and source.is_waiting():
                break
    return lines


def start_of(source: Source) -> Source:
    """The first lines as a file of their own, which can be read without using this one up."""
    start = Source(first_lines(source), source.name)
    start.format, start.header, start.is_sheet = source.format, source.header, source.is_sheet
    return start


def head(source: Source) -> list[str]:
    """The first lines that are neither blank nor the mark of a new document."""
    return list(filter(_is_row, first_lines(source)))


def most(rows: Sequence[Item], test: Callable[[Item], object]) -> bool:
    """Whether at least half of the rows pass, so that a faulty row does not hide the layout."""
    return bool(rows) and 2 * sum(bool(test(row)) for row in rows) >= len(rows)


def too_long(source: Source, line: int) -> FormatError:
    return source.error(
        line,
        f"the sequence that starts here is longer than the limit of {MAX_SEQUENCE_TOKENS:,} "
        "tokens. Split it into shorter sequences.",
    )


def _is_row(line: str) -> bool:
    text = line.lstrip()
    return bool(text) and not text.startswith(DOCUMENT_MARK)


def _may_end_sequence(line: str, n_rows: int) -> bool:
    """Whether this line is the blank one after some rows, or could be a sequence by itself."""
    if not line.strip():
        return n_rows > 0
    if n_rows == 1 and _TWO_NUMBERS.fullmatch(line):  # perhaps the header of a SPiCe file
        return False
    if "\t" in line or line.startswith(("#", DOCUMENT_MARK, "<?")):
        return False
    return line.startswith("{") or " " in line.strip()
