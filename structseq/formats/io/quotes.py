"""Rows with quoted cells, which may run over several lines."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from structseq.data.findings import BadRecord
from structseq.formats.io.decoding import MAX_LINE_CHARACTERS, split_lines
from structseq.formats.io.rows import ParsedLine
from structseq.formats.io.source import Source
from structseq.schema.dialect import MAX_COLUMNS, TAB, Dialect

MAX_CELL_LINES = 100_000

# Between tabs: cells without quotes, and cells that spreadsheets and pandas would have quoted.
_CELL = r'(?:"[^",;\t\n]*+(?:""|[,;\t\n])(?:[^"]|"")*+"|[^"\t\n]*+)'
_ONLY_NEEDED_QUOTES = re.compile(rf"(?:{_CELL}\t)*+{_CELL}")
_MAX_TABBED_CELL_LINES = 1_000


class QuotedRows:
    """Iterating gives each row's raw line and its number. One with quotes is a `ParsedLine`.

    Between tabs, if the dialect has no quotes, the first row with one decides. That is for pipes,
    whose earlier rows read the same either way.
    """

    def __init__(
        self, source: Source, chunks: Iterable[str], dialect: Dialect, exact: bool
    ) -> None:
        self._source, self._dialect, self._exact = source, dialect, exact
        self._chunks = iter(chunks)
        self._pending = deque[str]()  # lines of a chunk, with their ends
        self._number = 1
        self._quoted: bool | None = dialect.quoted or None

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return chain.from_iterable(self._groups())

    def _groups(self) -> Iterator[Iterable[tuple[int, str]]]:
        for chunk in self._chunks:
            if '"' not in chunk or self._quoted is False:
                yield self._numbered(split_lines(chunk))
                continue
            if self._dialect.is_csv and (rows := self._one_line_each(chunk)):
                yield self._numbered(rows)
                continue
            self._pending += _lines_with_ends(chunk)
            while self._pending:
                line = self._pending.popleft()
                is_comment = line.startswith("# ") and not self._exact
                if '"' not in line or self._quoted is False or is_comment:
                    yield self._numbered([line.rstrip("\r\n")])
                else:
                    yield self._csv_row(line) if self._dialect.is_csv else self._tabbed_row(line)

    def _one_line_each(self, chunk: str) -> list[str] | None:
        """The rows of a chunk of CSV, at once, unless one is faulty or has several lines."""
        if len(chunk) >= MAX_COLUMNS:  # a row may be too wide
            return None
        lines = split_lines(chunk)
        try:
            rows = list(self._dialect.reader(lines, self._exact))
        except csv.Error:
            return None
        if len(rows) != len(lines):
            return None
        pairs = zip(lines, rows, strict=True)
        return [ParsedLine(line, cells) if '"' in line else line for line, cells in pairs]

    def _csv_row(self, line: str) -> Iterable[tuple[int, str]]:
        taken: list[str] = []

        def take() -> Iterator[str]:
            size = 0
            for each in chain([line], islice(self._following(), MAX_CELL_LINES)):
                if (size := size + len(each)) > MAX_LINE_CHARACTERS:
                    break
                taken.append(each)
                yield each
            raise self._source.error(
                self._number, 'a quote opens here and is not closed. A lone " is written """".'
            )

        try:
            cells = self._dialect.unquote(take(), self._exact)
        except BadRecord:  # splitting it says so again, when the caller can skip it
            cells = None
        return self._joined(taken, cells)

    def _tabbed_row(self, line: str) -> Iterable[tuple[int, str]]:
        taken, are_wrapped = take_quoted_row(line, self._following())
        if self._quoted and not are_wrapped and not self._dialect.quoted:
            raise self._source.error(
                self._number,
                "a quote is text here, and wrapped a cell in an earlier row. Save the input and "
                "name its file, so that all its rows are judged together.",
            )
        self._quoted = self._quoted or are_wrapped
        if are_wrapped:
            return self._joined(taken, Dialect(TAB, quoted=True).unquote(taken, self._exact))
        return self._numbered([each.rstrip("\r\n") for each in taken])

    def _following(self) -> Iterator[str]:
        while self._pending or (chunk := next(self._chunks, "")):
            if not self._pending:
                self._pending += _lines_with_ends(chunk)
            yield self._pending.popleft()

    def _numbered(self, lines: list[str]) -> Iterable[tuple[int, str]]:
        first, self._number = self._number, self._number + len(lines)
        return enumerate(lines, first)

    def _joined(self, lines: list[str], cells: list[str] | None) -> Iterable[tuple[int, str]]:
        first, self._number = self._number, self._number + len(lines)
        raw = "".join(lines).rstrip("\r\n")
        return [(first, raw if cells is None else ParsedLine(raw, cells))]


def take_quoted_row(line: str, following: Iterator[str]) -> tuple[list[str], bool]:
    """The lines of a row between tabs that has a quote, and whether its quotes wrap cells.

    Spreadsheets and pandas quote only the cells that need it. In CoNLL, a quote is text.
    """
    lines, n_quotes = [line], line.count('"')
    if n_quotes % 2 and '"' not in line.rstrip("\r\n").split(TAB)[:-1]:  # not a token of its own
        is_open = _ONLY_NEEDED_QUOTES.fullmatch(line.rstrip("\r\n") + '\n"')
        while is_open and n_quotes % 2 and len(lines) < _MAX_TABBED_CELL_LINES:
            if (more := next(following, None)) is None:
                break
            lines.append(more)
            n_quotes += more.count('"')
        # If each line is a whole row, the quotes are those of `"Good` and `morning"`.
        if len({each.count(TAB) for each in lines if TAB in each or each.strip()}) == 1:
            return lines, False
    row = "\n".join(each.rstrip("\r\n") for each in lines)
    return lines, bool(_ONLY_NEEDED_QUOTES.fullmatch(row))


def _lines_with_ends(chunk: str) -> Iterable[str]:
    return io.StringIO(chunk.replace("\r\r\n", "\r\n"), newline="")
