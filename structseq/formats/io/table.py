"""The one reader of tables: columns between blanks or tabs, CSV, and sheets.

A table is some title lines, perhaps a header, and rows, among which there may be blank rows and
comments. What the columns mean is left to the caller.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import dropwhile, groupby
from typing import Any, NamedTuple

from structseq._ext.cells import PlainRows
from structseq._util.errors import FormatError
from structseq.data.findings import BadRecord, Findings
from structseq.formats.detect.comments import RowShape, is_comment
from structseq.formats.detect.dialect import count_columns, find_dialect
from structseq.formats.detect.headers import find_header
from structseq.formats.io.columns import find_column
from structseq.formats.io.quotes import QuotedRows
from structseq.formats.io.rows import ParsedLine, cell_text
from structseq.formats.io.source import DOCUMENT_MARK, Source, first_lines, most
from structseq.schema import Column
from structseq.schema.dialect import BLANKS, MAX_COLUMNS, TAB, TableLayout, split_on_blanks

_MANY_SPACED_ROWS = 5  # among rows with tabs, for spaces to count as separators too
_BATCH_CELLS, _NARROW = 400_000, 80  # fewer columns do not make a batch longer


class Row(NamedTuple):
    """The number of a row's first line, and a cell for each column. An empty cell is ""."""

    line: int
    cells: list[Any]


class Block(NamedTuple):
    """The rows among some lines."""

    rows: list[int]  # their indices
    irregular: list[int]  # the places in `rows` of those that are not simply cells and separators
    columns: dict[int, list[str]]  # by position


class Table:
    """A file as a table. Its layout is judged from the first rows, and `rows` then streams.

    Args:
        separator: "tab", "space" or one character. By default, found from the file.
        names: The columns that the caller will ask for. A row with their names is the header.
        expected_header: That of a like file. A row with only names from it is the header too.
        full_width: If any row has so many cells, a row with one fewer has an empty last cell.
        layout: What was found of this file before, to be followed in place of finding it.
        exact: The cells are texts: their spaces stay, and no row is a comment.

    Attributes:
        header: The columns' names, or None.
        warnings: What was assumed, and may be wrong.
    """

    def __init__(
        self,
        source: Source,
        separator: str | None = None,
        names: Iterable[Column | None] = (),
        expected_header: Sequence[str] | None = None,
        full_width: int | None = None,
        *,
        layout: TableLayout | None = None,
        exact: bool = False,
    ) -> None:
        self.source = source
        self.exact = exact
        self._has_comments = not exact and source.header is None
        self.warnings: list[str] = []
        lines = first_lines(source)
        self.dialect = (
            layout.dialect if layout else find_dialect(source, _likely_rows(lines), separator)
        )
        self._first_lines = self._whole_lines(lines)
        lines = [line for _, line in self._first_lines]
        rows = [row for row in _likely_rows(lines) if not self.is_blank(row)]
        self._keeps_empty_cells = self.dialect.is_csv or source.is_typed
        self.width = layout.width if layout else len(source.header or ())
        self.width = self.width or count_columns(source, self.dialect, list(self._split_all(rows)))

        filled = [cells for cells in map(self.dialect.filled, rows) if cells]
        self._may_end_early = False
        if full_width in (self.width, self.width + 1) and full_width in map(len, filled):
            self.width, self._may_end_early = full_width, True
        self._shape = RowShape.of(filled, self.dialect, self.width)
        is_ragged = not most(filled, lambda cells: len(cells) == self.width)
        self._may_be_sentences = is_ragged and self.dialect.separator == BLANKS
        self._n_spaced_rows = sum(TAB not in row and " " in row.strip() for row in rows)

        self.header: list[str] | None = None
        self.header_line = 0  # the title and the header end with this line
        if layout:
            self.header = None if layout.header is None else list(layout.header)
            self.header_line = layout.header_line
        elif source.header is not None:
            self.header, self.header_line = source.header, int(source.is_sheet)
        else:
            asked, rows_read = [name for name in names if isinstance(name, str)], self._first_rows
            if found := find_header(source, self.dialect, rows_read, asked, expected_header or ()):
                self.header, self.header_line = found.names, found.line
                self.warnings += filter(None, [found.doubt])

    @cached_property
    def sample(self) -> list[list[str]]:
        """The cells of the first rows under the header."""
        rows = (cells for line, cells in self._first_rows if line > self.header_line)
        return [cells for cells in rows if cells != self.header]

    @cached_property
    def has_blank_rows(self) -> bool:
        """Whether a blank row stands between two of the first rows."""
        lines = (line for number, line in self._first_lines if number > self.header_line)
        return sum(not is_blank for is_blank, _ in groupby(lines, self.is_blank)) > 1

    def column(self, column: Column) -> int:
        """The position of a column, given by its number or by its name in the header."""
        return find_column(column, self.names, self.source.name)

    @property
    def layout(self) -> TableLayout:
        header = None if self.header is None else tuple(self.header)
        return TableLayout(self.dialect, self.width, header, self.header_line)

    @property
    def names(self) -> list[str]:
        """The header, or for want of one a "" for each column."""
        return self.header or [""] * self.width

    @property
    def keys(self) -> list[str]:
        """Each column's name, or for want of one its number."""
        return [name or str(position) for position, name in enumerate(self.names)]

    def rows(self, findings: Findings | None = None) -> Iterator[Row]:
        """The rows under the header, as text. A faulty one goes to `findings`, which may raise."""
        return (Row(number, cells) for number, _, cells in self._rows(findings))

    def values(self, findings: Findings | None = None) -> Iterator[Row]:
        """The same rows with the types that their cells have, if any. An empty cell is None."""
        for number, line, cells in self._rows(findings):
            given = line.values if isinstance(line, ParsedLine) else ()
            values: list[Any] = [cell or None for cell in cells]
            for position, value in enumerate(given[: self.width]):
                if not isinstance(value, str):
                    values[position] = value
            yield Row(number, values)

    def batches(
        self, positions: list[int], findings: Findings
    ) -> Iterator[tuple[list[int], dict[int, list[str]]]]:
        """The line numbers of many rows at a time, and these columns. It is quicker than `rows`.

        A batch ends early when the writer of a pipe may be waiting for an answer.
        """

        def report(numbers: list[int], fault: BadRecord) -> None:
            findings.fault(self.source.place(numbers[fault.row]), fault.problem)

        numbered = dropwhile(lambda each: each[0] <= self.header_line, self.lines())
        n_rows = max(1, _BATCH_CELLS // max(self.width, _NARROW))
        for batch in self.source.batches(numbered, limit=n_rows):
            numbers, lines = map(list, zip(*batch, strict=True))
            rows, _, columns = self.block(lines, positions, partial(report, numbers))
            yield list(map(numbers.__getitem__, rows)), columns

    def _rows(self, findings: Findings | None) -> Iterator[tuple[int, str, list[str]]]:
        findings = findings or Findings()
        for number, line in self.lines():
            if number <= self.header_line or self.is_blank(line):
                continue
            try:
                cells = self.cells(line)
            except BadRecord as fault:
                findings.fault(self.source.place(number), fault.problem)
                continue
            if cells is not None:
                yield number, line, cells

    def lines(self) -> Iterator[tuple[int, str]]:
        """Every row's raw line, and its number. A quoted cell may make one of several."""
        if self.source.is_typed or not self._may_have_quotes:
            return enumerate(self.source, 1)
        return iter(QuotedRows(self.source, self.source.chunks(), self.dialect, self.exact))

    def is_blank(self, line: str) -> bool:
        if line[:1].isalnum() or line[1:2].isalnum():  # as nearly every row does
            return False
        if self.exact and (self.source.header is not None or line == '""'):  # an empty text
            return False
        if not self.dialect.quoted:
            return not line or line.isspace()
        if self.dialect.is_csv:
            line = line.replace('""' + self.dialect.separator, "").removesuffix('""')
            line = line.replace(self.dialect.separator, "")
        else:
            line = line.replace('""\t', "").removesuffix('""')
        return not line or line.isspace()

    def cells(self, line: str) -> list[str] | None:
        """The cells of a line that is not blank, or None if it is no row but a remark."""
        opening = line.lstrip(" \t")[:1]
        if opening == "-" and _is_document_mark(line) and not self.exact:
            return None
        if opening == "#" and self._has_comments and is_comment(line, self._shape):
            return None
        cells = self._split(line)
        if self.source.is_typed and not self.exact:
            cells = [cell.strip(" \r\n") or cell for cell in cells]
        elif self.dialect.separator != BLANKS and " " in line and not self.exact:
            cells = [cell.strip(" ") or cell for cell in cells]
        if len(cells) != self.width or "" in cells:
            cells = self._fit(line, cells)
        # Files that were joined repeat their header.
        is_header = cells == self.header and self.width > 1 and self.source.header is None
        return None if is_header else cells

    def _split(self, line: str) -> list[str]:
        if isinstance(line, ParsedLine):
            return list(line.cells or map(cell_text, line.values))
        return self.dialect.split(line)

    def block(
        self,
        lines: list[str],
        positions: list[int],
        report: Callable[[BadRecord], None] | None = None,
    ) -> Block:
        """The rows among these lines, and some columns. A fault gives its index in `lines`."""

        def cells_of(index: int) -> list[str] | None:
            try:
                return None if self.is_blank(lines[index]) else self.cells(lines[index])
            except BadRecord as fault:
                if report is None:
                    raise BadRecord(fault.problem, index) from None
                report(BadRecord(fault.problem, index))
                return None

        return Block(*self._plain_rows.read(lines, positions, cells_of))

    @cached_property
    def _plain_rows(self) -> PlainRows:
        """The rows for which `cells` would only split the line."""
        separator = self.dialect.separator
        doubtful = '\t"' if self.dialect.quoted else "\t"
        openings = ["#", DOCUMENT_MARK]
        if self.header:
            openings.append(separator.join(self.header))
        return PlainRows(separator, self.width, doubtful, tuple(openings))

    def _fit(self, line: str, cells: list[str]) -> list[str]:
        """The cells of a row that has empty ones, too many or too few."""
        filled = [text for cell in cells if (text := cell.strip(" "))]
        if len(filled) == self.width and not self._keeps_empty_cells:
            return filled  # several tabs in a row, to align the columns
        if len(cells) >= self.width and not "".join(cells[self.width :]).strip():
            return cells[: self.width]
        if len(cells) < self.width and self.source.is_typed:
            return cells + [""] * (self.width - len(cells))
        if not self._keeps_empty_cells and (mended := self._split_otherwise(line)):
            return mended
        if len(cells) == self.width - 1 and self._may_end_early:
            return [*cells, ""]
        found = len(cells) if self._keeps_empty_cells else len(filled)
        noun = "column" if found == 1 else "columns"
        problem = f"this row has {found} {noun}, others {self.width}"
        if self._may_be_sentences:
            problem += (
                ". If each line is a sentence, put each token on a line, with its label. If it is "
                "a sequence of symbols to predict, give --format=symbols"
            )
        raise BadRecord(problem)

    def _split_otherwise(self, line: str) -> list[str] | None:
        """A row with spaces where the others have tabs, or the other way round."""
        if line.count(" ") > MAX_COLUMNS:
            return None
        words = split_on_blanks(line)
        ends_in_label = bool(words) and self._shape.is_label(words[-1])
        if self.dialect.separator == TAB:
            # `New York` may have lost its label, so the last word must be known as one.
            is_labelled = ends_in_label or self._n_spaced_rows >= _MANY_SPACED_ROWS
            if len(words) == self.width and is_labelled:
                self._n_spaced_rows += 1
                return words
            return None
        cells = [text for cell in line.split(TAB) if (text := cell.strip(" "))]
        if len(cells) == self.width:
            return cells
        if len(words) == self.width - 1 and line.startswith(" ") and ends_in_label:
            return [" ", *words]  # the token is a space
        return None

    def _split_all(self, lines: list[str]) -> Iterator[list[str]]:
        for line in lines:
            with suppress(BadRecord):
                yield self._split(line)

    @cached_property
    def _first_rows(self) -> list[Row]:
        """Those that can be read."""
        rows = []
        for number, line in self._first_lines:
            with suppress(BadRecord):
                if not self.is_blank(line) and (cells := self.cells(line)):
                    rows.append(Row(number, cells))
        return rows

    def _whole_lines(self, first: list[str]) -> list[tuple[int, str]]:
        """The first lines as `lines` gives them."""
        if self.source.is_typed or not self._may_have_quotes:
            return list(enumerate(first, 1))
        numbered: list[tuple[int, str]] = []
        with suppress(FormatError):  # they may stop inside a cell
            chunks = (line + "\n" for line in first)
            numbered += QuotedRows(self.source, chunks, self.dialect, self.exact)
        return numbered

    @property
    def _may_have_quotes(self) -> bool:
        if self.dialect.separator == TAB:
            return self.dialect.quoted or not self.source.can_reread
        return self.dialect.is_csv


def _likely_rows(lines: list[str]) -> list[str]:
    """The lines that are surely rows; or, if all open with `#`, those."""
    rows = [line for line in lines if line.strip() and not _is_document_mark(line)]
    return [row for row in rows if not row.lstrip().startswith("#")] or rows


def _is_document_mark(line: str) -> bool:
    return line.lstrip(" \t").startswith(DOCUMENT_MARK)
