"""Tables of a token a row: CoNLL columns, CSV, TSV and sheets."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from structseq._ext.cells import extend_rows
from structseq._util.errors import FormatError
from structseq._util.text import printable
from structseq.formats.detect.columns import (
    Field,
    Roles,
    are_codes,
    as_column,
    as_tokens,
    cells_under,
    choose_roles,
    describe_field,
    join_columns,
    names_in,
)
from structseq.formats.detect.dialect import BLANKS, TAB, Dialect
from structseq.formats.io.source import Source
from structseq.formats.io.table import Table
from structseq.formats.tokens import base
from structseq.formats.tokens.base import (
    DOCUMENT_MARK,
    HEAD_ROWS,
    BadRecord,
    Format,
    Layout,
    Options,
    Record,
    Tagging,
    label_text,
    rank_comment,
    too_long,
)

_IDS_REMEMBERED = 100_000
_LABELS_REMEMBERED = 10_000


class Conll(Format):
    """Reads any table. It writes columns between tabs, and a blank line after each sequence."""

    name = "conll"
    takes = ("columns", "label", "separator", "sequence")

    def __init__(self, options: Options, labelled: bool = True) -> None:
        super().__init__(options, labelled)
        self.table: Table
        self.roles = Roles([(0,)], None)
        self._new_columns: list[str] = []  # the names of those that `annotate` adds
        self._writes_tabs = False
        self._written: list[list[list[str]]] = []  # the cells of the first sequences
        self._n_written_rows = 0

    def open(self, source: Source) -> None:
        self.use(open_table(source, self.options))
        if self.table.width:
            self.roles = choose_roles(self.table, self.options, self.labelled, self.warnings)

    def use(self, table: Table) -> None:
        """Read this table, in place of `open`. The caller then sets `roles`."""
        self.table = table
        self.warnings += table.warnings
        if table.source.is_workbook:
            self.name = "xlsx"
        elif table.dialect.is_csv:
            self.name = "csv"

    def describe(self) -> dict[str, str]:
        table, roles = self.table, self.roles
        facts = {}
        if not table.source.is_workbook:
            separator = table.dialect.separator
            facts["separator"] = {TAB: "tab", BLANKS: "space"}.get(separator, separator)
        if table.header:
            facts["header"] = f"line {table.header_line}"
        facts["input"] = ", ".join(describe_field(table, each) for each in roles.inputs)
        if roles.label:
            facts["label"] = describe_field(table, roles.label)
        if roles.sequence:
            facts["sequences"] = f"by {describe_field(table, tuple(roles.sequence))}"
        else:
            facts["sequences"] = "between blank lines"
        return facts

    def layout(self) -> Layout:
        table, roles = self.table, self.roles
        others = [position for each in roles.inputs[1:] for position in each]
        return {
            "format": self.name,
            "columns": list(map(as_column, roles.inputs)),
            "label": roles.label and as_column(roles.label),
            "width": table.width,
            "header": table.header,
            "sequence": roles.sequence,
            "has_codes": bool(others) and all(are_codes(cells_under(table, n)) for n in others),
        }

    def split(self, source: Source) -> Iterator[Record]:
        table = self.table
        lines = table.lines()
        if table.header:
            for number, line in lines:
                if number == table.header_line:
                    yield Record(number, [self._extend(line, table.header, self._new_columns)])
                    break
                yield Record(number, [line])
        if self.roles.sequence:
            yield from self._runs(source, lines)
        else:
            yield from self.blocks_or_passages(source, lines)

    def is_blank(self, line: str) -> bool:
        return self.table.is_blank(line)

    def parse(self, record: Record) -> None:
        if record.line <= self.table.header_line or record.lines == [""]:
            return
        positions = list({*chain(*self.roles.inputs), *(self.roles.label or ())})
        record.rows, record.irregular, columns = self.table.block(record.lines, positions)
        inputs = [_join(columns, each) for each in self.roles.inputs]
        if not all(inputs[0]):
            raise BadRecord("this row has no token", record.rows[inputs[0].index("")])
        if self.table.dialect.is_csv:
            _refuse_line_breaks(record, inputs[0])
        record.tokens = as_tokens(inputs)
        if self.roles.label is None:
            record.labels = [None] * len(record.rows)
        else:
            labels: list[Any] = _join(columns, self.roles.label).copy()
            for position in record.irregular:
                if not labels[position].strip(" "):
                    labels[position] = None
            record.labels = labels

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        rows = list(map(self._row, tokens, labels))
        self._remember(rows)
        return [TAB.join(cells) for cells in rows]

    def check_written(self) -> None:
        lines = [TAB.join(cells) for rows in self._written for cells in (*rows, [])]
        self._check_read_back(lines)

    def prepare_to_annotate(self, labels: Sequence[Any], confidences: bool) -> None:
        self._new_columns = ["predicted", "confidence"] if confidences else ["predicted"]
        self._writes_tabs = any(" " in str(label) for label in labels)

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        lines, dialect = record.lines.copy(), self.table.dialect
        added = predicted_columns(tagging)
        separator, irregular = dialect.separator, record.irregular
        if separator == BLANKS and (self.table.width == 1 or dialect.quoted or self._writes_tabs):
            separator = TAB
            if self.table.width > 1:  # its spaces must become tabs too
                irregular = range(len(record.rows))
        # For a plain row, `_extend` comes to this.
        quote = Dialect(separator, dialect.quoted).quote
        for column in added:
            endings = {cell: separator + quote(cell) for cell in set(column)}
            extend_rows(lines, record.rows, list(map(endings.__getitem__, column)))
        for position in irregular:
            line = record.lines[record.rows[position]]
            cells, more = self.table.cells(line) or [], [column[position] for column in added]
            lines[record.rows[position]] = self._extend(line, cells, more)
        return rank_comment(tagging) + lines

    def _extend(self, line: str, cells: list[str], added: list[str]) -> str:
        """A row with more cells. It keeps its own spacing, unless that would be read wrongly."""
        dialect = self.table.dialect
        if dialect.is_csv:
            return dialect.separator.join(map(dialect.quote, cells + added))
        line = line.rstrip(" \t")
        has_spaces_only = " " in line.strip(" ") and TAB not in line and len(cells) > 1
        if dialect.quoted or "" in cells or (has_spaces_only and self._writes_tabs):
            return TAB.join(map(Dialect(TAB, dialect.quoted).quote, cells + added))
        return (" " if has_spaces_only else TAB).join([line, *added])

    def _runs(self, source: Source, lines: Iterator[tuple[int, str]]) -> Iterator[Record]:
        """A record for each run of rows with one id. An empty id continues the run."""
        record, current = Record(0, []), [""] * len(self.roles.sequence)
        seen: set[tuple[str, ...]] | None = set()
        for number, line in lines:
            ids = [new or old for new, old in zip(self._ids(line), current, strict=True)]
            if ids != current:
                if record.lines:
                    yield record
                record, current = Record(number, []), ids
                if seen is not None and tuple(ids) in seen:
                    self.warnings.append(
                        f"{source.name}, line {number}: the id {' '.join(ids)[:40]!r} comes again "
                        "after others, and starts a new sequence. If the rows are out of order, "
                        "sort them."
                    )
                    seen = None
                if seen is not None and len(seen) < _IDS_REMEMBERED:
                    seen.add(tuple(ids))
            if len(record.lines) == base.MAX_SEQUENCE_TOKENS:
                raise too_long(source, record.line)
            record.line = record.line or number
            record.lines.append(line)
        if record.lines:
            yield record

    def _ids(self, line: str) -> list[str]:
        try:
            cells = None if self.table.is_blank(line) else self.table.cells(line)
        except BadRecord:  # `parse` will say so, for the sequence that the row seems to be in
            cells = self.table.dialect.filled(line)
        cells = cells or []
        return [cells[n].strip() if n < len(cells) else "" for n in self.roles.sequence]

    def _row(self, token: Any, label: Any) -> list[str]:
        cells = [*(token if isinstance(token, list | tuple) else [token]), label_text(label)]
        for cell in cells:
            is_text = isinstance(cell, str) and cell.strip()
            if not is_text or TAB in cell or cell != cell.strip(" "):
                raise BadRecord(f"{cell!r} cannot be a column")
        width = len(self._written[0][0]) if self._written else len(cells)
        if len(cells) != width or width < 2 or cells[0].startswith(DOCUMENT_MARK):
            raise BadRecord(f"{token!r} would not be read back as a token like the others")
        return cells

    def _remember(self, rows: list[list[str]]) -> None:
        if any(len(cells) != len(rows[0]) for cells in rows):
            raise BadRecord("its tokens differ in their number of columns")
        if rows and self._n_written_rows < HEAD_ROWS:
            self._written.append(rows)
            self._n_written_rows += len(rows)

    def _check_read_back(self, lines: list[str]) -> None:
        expected = [cells for rows in self._written for cells in rows]
        reader, source = type(self)(Options(self.name)), Source(lines, "the file")
        try:
            reader.open(source)
            found = [
                [*token, label] if isinstance(token, list) else [token, label]
                for record in reader.records(source)
                for token, label in zip(record.tokens, record.labels, strict=True)
            ]
        except FormatError as error:
            raise BadRecord(f"it would not be read back: {error}") from None
        if found != expected:
            raise BadRecord("its spaces, quotes or first row would be read back as something else")


class Csv(Conll):
    """It writes a header, and numbers the sequences in the first column."""

    name = "csv"
    one_line_each = True  # no blank row follows a sequence
    dialect = Dialect(",", quoted=True)

    def __init__(self, options: Options, labelled: bool = True) -> None:
        super().__init__(options, labelled)
        self._n_sequences = 0
        self._first_lines: list[str] = []

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        rows = list(map(self._row, tokens, labels))
        is_remembered = self._n_written_rows < HEAD_ROWS
        self._remember(rows)
        self._n_sequences += 1
        table = [[str(self._n_sequences), *cells] for cells in rows]
        if rows and self._n_sequences == 1:
            extra = [f"column{number}" for number in range(1, len(rows[0]) - 1)]
            table.insert(0, ["sequence", "token", *extra, "label"])
        lines = [self.dialect.separator.join(map(self.dialect.quote, cells)) for cells in table]
        if is_remembered:
            self._first_lines += lines
        return lines

    def check_written(self) -> None:
        self._check_read_back(self._first_lines)


class Tsv(Csv):
    name = "tsv"
    dialect = Dialect(TAB, quoted=True)


class Xlsx(Conll):
    name = "xlsx"

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        raise BadRecord("workbooks are read and not written; write csv")


def open_table(
    source: Source,
    options: Options,
    expected_header: list[str] | None = None,
    full_width: int | None = None,
) -> Table:
    """The table, with the separator that the options give or that their format implies."""
    if options.format == "xlsx" and not source.is_workbook:
        raise FormatError(f"{source.name} is not an .xlsx workbook")
    separator = options.separator or (TAB if options.format == "tsv" else None)
    table = Table(source, separator, names_in(options), expected_header, full_width)
    if options.format == "csv" and separator is None and table.dialect.separator == BLANKS:
        return Table(source, ",", names_in(options), expected_header, full_width)
    return table


def predicted_columns(tagging: Tagging) -> list[list[str]]:
    """The labels, which can neither be empty nor break their rows, and any confidences."""
    columns = [list(map(_label_cell, map(str, tagging.labels)))]
    if tagging.confidences:
        columns.append([f"{confidence:.4f}" for confidence in tagging.confidences])
    return columns


@lru_cache(_LABELS_REMEMBERED)
def _label_cell(label: str) -> str:
    return printable(label).strip(" ") or "_"


def _join(columns: dict[int, list[str]], positions: Field) -> list[str]:
    """Each row's value for a field."""
    return join_columns([columns[position] for position in positions])


def _refuse_line_breaks(record: Record, words: list[str]) -> None:
    # Two lone quotes that were meant as tokens swallow the rows between them.
    for position in record.irregular:
        if "\n" in words[position].strip("\n"):
            problem = 'a quoted token runs over several lines; a lone " is written """"'
            raise BadRecord(problem, record.rows[position])
