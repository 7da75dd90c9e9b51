"""The one reader of tables: columns between blanks or tabs, CSV, and sheets.

A table is some title lines, perhaps a header, and rows, among which there may be blank rows and
comments. What the columns mean is left to the caller.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import dropwhile, islice
from typing import Any, NamedTuple

from structseq._ext.cells import PlainRows
from structseq._util.errors import FormatError
from structseq.data.findings import BadRecord, Findings
from structseq.data.tags import are_chunk_tags, intended_tag, is_chunk_tag
from structseq.formats.detect.dialect import find_dialect
from structseq.formats.detect.headers import are_column_names, plain_name, role_of
from structseq.formats.io.columns import find_column
from structseq.formats.io.quotes import QuotedRows
from structseq.formats.io.rows import ParsedLine
from structseq.formats.io.source import DOCUMENT_MARK, Source, first_lines, most
from structseq.formats.options import Column
from structseq.schema.dialect import BLANKS, MAX_COLUMNS, TAB, TableLayout, split_on_blanks

# What a spreadsheet shows, and saves, in place of the result of a formula that failed.
ERROR_VALUES = frozenset(["#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"])

_BATCH_ROWS = 5_000
_MAX_TITLE_ROWS = 10
_MANY_SPACED_ROWS = 5
_METADATA = re.compile(r"#+ ?([\w.:-]+ ){1,3}=( |$)|# (newdoc|newpar|id|sent_id)\b")
_OPENS_WITH_NUMBER = re.compile(r"[-+]?[0-9]")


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
        sample: The cells of the first rows under the header.
        has_comments: Whether a line that opens with # and cannot be a row is passed over.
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
        self.has_comments = not exact and source.header is None
        self.warnings: list[str] = []
        lines = first_lines(source)
        self.dialect = (
            layout.dialect if layout else find_dialect(source, _likely_rows(lines), separator)
        )
        numbers, lines = self._whole_lines(lines)
        rows = [row for row in _likely_rows(lines) if not self.is_blank(row)]
        self._keeps_empty_cells = self.dialect.is_csv or source.is_typed
        self.width = (
            layout.width if layout else len(source.header or ()) or self._count_columns(rows)
        )

        filled = [cells for cells in map(self.dialect.filled, rows) if cells]
        self._may_end_early = False
        if full_width in (self.width, self.width + 1) and full_width in map(len, filled):
            self.width, self._may_end_early = full_width, True
        self._last_cells = {cells[-1] for cells in filled if len(cells) == self.width}
        self._ends_in_tags = most(filled, lambda cells: is_chunk_tag(cells[-1]))
        self._is_numbered = bool(filled) and all(cells[0].isdigit() for cells in filled[1:])
        is_ragged = not most(filled, lambda cells: len(cells) == self.width)
        self._may_be_sentences = is_ragged and self.dialect.separator == BLANKS
        self._n_spaced_rows = sum(TAB not in row and " " in row.strip() for row in rows)

        self._expected_names = set(map(plain_name, expected_header or ()))
        self.header: list[str] | None = None
        self.header_line = 0  # the title and the header end with this line
        if layout:
            self.header = None if layout.header is None else list(layout.header)
            self.header_line = layout.header_line
        elif source.header is None:
            self._find_header(numbers, lines, [name for name in names if isinstance(name, str)])
        else:
            self.header, self.header_line = source.header, int(source.is_sheet)
        under = lines[bisect_right(numbers, self.header_line) :]
        self.sample = list(self._readable_rows(under))
        self.has_blank_rows = self._has_blank_between_rows(under)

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

    def rows(self, findings: Findings | list[str] | None = None) -> Iterator[Row]:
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
        numbered = dropwhile(lambda each: each[0] <= self.header_line, self.lines())
        if self.source.interactive:
            batches = self.source.batches(numbered, lambda _: 0)
        else:
            batches = iter(lambda: list(islice(numbered, _BATCH_ROWS)), [])

        def cells_of(index: int) -> list[str] | None:
            try:
                return None if self.is_blank(lines[index]) else self.cells(lines[index])
            except BadRecord as fault:
                findings.fault(self.source.place(batch[index][0]), fault.problem)
                return None

        for batch in batches:
            lines = [line for _, line in batch]
            rows, _, columns = self._plain_rows.read(lines, positions, cells_of)
            yield [batch[row][0] for row in rows], columns

    def _rows(self, findings: Any) -> Iterator[tuple[int, str, list[str]]]:
        for number, line in self.lines():
            if number <= self.header_line or self.is_blank(line):
                continue
            try:
                cells = self.cells(line)
            except BadRecord as fault:
                if isinstance(findings, Findings):
                    findings.fault(self.source.place(number), fault.problem)
                else:
                    self.source.fault(number, fault.problem, findings)
                continue
            if cells is not None:
                yield number, line, cells

    def lines(self) -> Iterator[tuple[int, str]]:
        """Every row's raw line, and its number. A quoted cell may make one of several."""
        if self.source.is_typed or not self._may_have_quotes:
            return enumerate(self.source, 1)
        return iter(QuotedRows(self.source, self.source.chunks(), self.dialect, self.exact))

    def is_blank(self, line: str) -> bool:
        if self.exact and self.source.header is not None:  # a record without a text is one still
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
        if opening == "#" and self.has_comments and self._is_comment(line):
            return None
        cells = self._split(line)
        if self.source.is_typed and not self.exact:
            cells = [cell.strip(" \r\n") or cell for cell in cells]
        elif self.dialect.separator != BLANKS and " " in line and not self.exact:
            cells = [cell.strip(" ") or cell for cell in cells]
        if len(cells) != self.width or "" in cells:
            cells = self._fit(line, cells)
        return None if cells == self.header else cells  # files that were joined repeat it

    def _split(self, line: str) -> list[str]:
        return line.cells if isinstance(line, ParsedLine) else self.dialect.split(line)

    def block(self, lines: list[str], positions: list[int]) -> Block:
        """The rows among these lines, and some columns. A fault gives its index in `lines`."""

        def cells_of(index: int) -> list[str] | None:
            try:
                return None if self.is_blank(lines[index]) else self.cells(lines[index])
            except BadRecord as fault:
                raise BadRecord(fault.problem, index) from None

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
            problem += ". If each line is a sentence, put each token on a line, with its label"
        raise BadRecord(problem)

    def _split_otherwise(self, line: str) -> list[str] | None:
        """A row with spaces where the others have tabs, or the other way round."""
        if line.count(" ") > MAX_COLUMNS:
            return None
        words = split_on_blanks(line)
        if self.dialect.separator == TAB:
            # `New York` may have lost its label, so the last word must be known as one.
            is_labelled = self._n_spaced_rows >= _MANY_SPACED_ROWS or self._is_label(words[-1])
            if len(words) == self.width and is_labelled:
                self._n_spaced_rows += 1
                return words
            return None
        cells = [text for cell in line.split(TAB) if (text := cell.strip(" "))]
        if len(cells) == self.width:
            return cells
        if len(words) == self.width - 1 and line.startswith(" ") and self._is_label(words[-1]):
            return [" ", *words]  # the token is a space
        return None

    def _is_label(self, cell: str) -> bool:
        return cell in self._last_cells or is_chunk_tag(cell)

    def _is_comment(self, line: str) -> bool:
        """`#` and `#hashtag` are tokens too, so a comment is what cannot be a row."""
        line = line.lstrip(" \t")
        cells = self.dialect.filled(line)
        if self._is_numbered and self.width > 2:
            is_delimited = self.dialect.separator != BLANKS
            is_row = len(cells) == self.width and (is_delimited or self._is_label(cells[-1]))
            return not is_row or bool(_METADATA.match(line))
        if self.dialect.separator != BLANKS and self.dialect.separator in line:
            if len(cells) == 1:
                return " " in cells[0]
            if len(cells) == self.width or self._is_label(cells[-1] if cells else ""):
                return False
            return line.startswith("# ")
        words = split_on_blanks(line[:1000])
        if _METADATA.match(line):
            return len(words) != self.width or not self._is_label(words[-1])
        if len(words) == 1:
            return self.width > 1 and (line.startswith("###") or not line.strip("#-= \t"))
        if len(words) == self.width and self.dialect.separator == BLANKS:
            is_tag = is_chunk_tag(words[-1]) or intended_tag(words[-1]) is not None
            return words[0] == "#" and self._ends_in_tags and not is_tag
        return not (len(words) <= self.width + 1 and self._is_label(words[-1]))

    def _count_columns(self, rows: list[str]) -> int:
        """The usual number, not counting columns at the right that are always empty."""
        table = []
        for row in rows:
            try:
                table.append(self._split(row))
            except BadRecord:
                continue
        if not table:
            return 0
        if self.source.is_typed:
            return max(map(_width_in_use, table))
        n_cells, n_even = Counter(map(len, table)).most_common(1)[0]
        n_filled, n_even_filled = Counter(map(_count_filled, table)).most_common(1)[0]
        if n_even_filled >= n_even and not self._keeps_empty_cells:
            return n_filled
        return max(_width_in_use(cells) for cells in table if len(cells) == n_cells)

    def _find_header(self, numbers: list[int], lines: list[str], names: list[str]) -> None:
        """The header is the first full row. In CSV and sheets, a title may look like one."""
        rows = [index for index, line in enumerate(lines) if not self.is_blank(line)]
        is_first_full_row = True
        for index in rows[:_MAX_TITLE_ROWS]:
            number, line = numbers[index], lines[index]
            cells = [cell.strip() for cell in next(self._readable_rows([line]), [])]
            if not cells:
                continue
            under = list(self._readable_rows(lines[index + 1 :]))
            is_full = all(cells[1:])  # pandas leaves its index without a name
            if self._are_names(cells, under, names) or (
                is_full and is_first_full_row and self._is_unlike(number, cells, under)
            ):
                self.header, self.header_line = cells, number
                return
            if is_full:
                is_first_full_row = False
                if not self._keeps_empty_cells:
                    return

    def _are_names(self, cells: list[str], under: list[list[str]], names: list[str]) -> bool:
        """Whether a row has the names that were asked for, or usual ones that are not labels."""
        if names and set(map(plain_name, names)) <= set(map(plain_name, cells)):
            return True
        if len(cells) > 1 and set(map(plain_name, cells)) <= self._expected_names:
            return True
        if len(cells) == 1 and self.source.suffix in (".csv", ".tsv", ".xlsx"):
            return role_of(cells[0]) == "word"
        is_label = cells[-1] and any(row[-1] == cells[-1] and row != cells for row in under)
        return are_column_names(cells) and not is_label

    def _is_unlike(self, number: int, cells: list[str], under: list[list[str]]) -> bool:
        if not self._keeps_empty_cells and not any(map(role_of, cells)):
            return False  # in CoNLL columns, an odd first label is likelier than a header
        for name, column in zip(cells, zip(*under, strict=True), strict=False):
            if name and self._stands_out(name, column):
                self.warnings.append(
                    f"{self.source.name}, line {number} is taken for a header, as {name[:40]!r} "
                    "is unlike the rest of its column."
                )
                return True
        return False

    def _stands_out(self, name: str, column: Sequence[str]) -> bool:
        values = [value for value in column if value]
        if len(values) < 3 or is_chunk_tag(name) or intended_tag(name):
            return False
        if are_chunk_tags(values) and len(set(values)) > 1:
            return self.dialect.separator != BLANKS and name not in "_-"
        are_numbers = all(map(_OPENS_WITH_NUMBER.match, values))
        return are_numbers and self._keeps_empty_cells and not _OPENS_WITH_NUMBER.match(name)

    def _readable_rows(self, lines: list[str]) -> Iterator[list[str]]:
        for line in lines:
            try:
                if not self.is_blank(line) and (cells := self.cells(line)):
                    yield cells
            except BadRecord:
                continue

    def _has_blank_between_rows(self, lines: list[str]) -> bool:
        pattern = "".join(" " if self.is_blank(line) else "x" for line in lines)
        return " " in pattern.strip()

    def _whole_lines(self, first: list[str]) -> tuple[list[int], list[str]]:
        """The first lines as `lines` gives them, and their numbers."""
        numbered: Iterable[tuple[int, str]] = enumerate(first, 1)
        if self._may_have_quotes and not self.source.is_typed:
            numbered = QuotedRows(
                self.source, (f"{line}\n" for line in first), self.dialect, self.exact
            )
        numbers, lines = [], []
        with suppress(FormatError):  # they may stop inside a cell
            for number, line in numbered:
                numbers.append(number)
                lines.append(line)
        return numbers, lines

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


def _count_filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip(" "))


def _width_in_use(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip(" "):
        width -= 1
    return width
