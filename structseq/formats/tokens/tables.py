"""Tables of a token a row: CoNLL columns, CSV, TSV, sheets and frames."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain, groupby, pairwise
from operator import itemgetter
from typing import Any

from structseq._ext.cells import extend_rows
from structseq._util.text import printable
from structseq.data.findings import BadRecord, Findings, WarningKind
from structseq.formats.io.cells import as_name, is_blank
from structseq.formats.io.columns import JOINER
from structseq.formats.io.source import MAX_SEQUENCE_TOKENS, Source, too_long
from structseq.formats.io.table import Table
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord, as_tokens
from structseq.schema import Column
from structseq.schema.dialect import BLANKS, TAB, Dialect
from structseq.schema.tokens import TokenSchema

EMPTY_TOKEN = WarningKind("Rows without a token", "Each is read as an empty token, with its label")
is_position = re.compile(r"-?[0-9]{1,9}").fullmatch

_IDS_REMEMBERED = 100_000
_LABELS_REMEMBERED = 10_000

Field = tuple[int, ...]  # the position of a column, or those of several whose cells are joined
Id = tuple[str, ...]
Run = tuple[Id, list[tuple[int, str]]]  # lines with one id, and their numbers


class TableReader(Reader):
    """It writes predictions as further columns."""

    takes = ("columns", "label", "separator", "sequence")

    def __init__(self, schema: TokenSchema, source: Source, findings: Findings) -> None:
        super().__init__(schema, source, findings)
        full_width = schema.width if schema.may_end_early else None
        self.table = Table(source, full_width=full_width, layout=schema.table)
        self._inputs = list(map(as_field, schema.columns or ()))
        self._label = () if schema.label is None else as_field(schema.label)
        self._document = tuple(map(int, schema.document))
        self._positions = list({*chain(*self._inputs), *self._label, *self._document})
        self._new_columns: list[str] = []  # the names of those that `annotate` adds
        self._writes_tabs = False

    @staticmethod
    def describe(schema: TokenSchema) -> dict[str, str]:
        assert schema.table is not None
        header, separator, facts = schema.header, schema.table.dialect.separator, {}
        if schema.format in ("conll", "csv", "tsv"):
            facts["separator"] = {TAB: "tab", BLANKS: "space"}.get(separator, separator)
        if header:
            facts["header"] = f"line {schema.table.header_line}"
        inputs = map(as_field, schema.columns or ())
        facts["input"] = ", ".join(describe_field(header, each) for each in inputs)
        if schema.label is not None:
            facts["label"] = describe_field(header, as_field(schema.label))
        ids = schema.sequence
        facts["sequences"] = f"by {describe_field(header, ids)}" if ids else "between blank lines"
        return facts

    def split(self) -> Iterator[TokenRecord]:
        table = self.table
        lines = table.lines()
        if table.header:
            for number, line in lines:
                if number == table.header_line:
                    yield TokenRecord(number, [self._extend(line, table.header, self._new_columns)])
                    break
                yield TokenRecord(number, [line])
        if not self.schema.sequence:
            yield from self.blocks_or_passages(lines)
        elif self.schema.is_interleaved:
            yield from self._gathered(runs_of_ids(table, lines, self.schema.sequence))
        else:
            yield from self._runs(runs_of_ids(table, lines, self.schema.sequence))

    def is_blank(self, line: str) -> bool:
        return self.table.is_blank(line)

    def parse(self, record: TokenRecord) -> None:
        if record.line <= self.table.header_line:
            return
        record.rows, record.irregular, columns = self.table.block(record.lines, self._positions)
        if record.content is not None:
            _sort_by_sequence(record, columns)
        inputs = [_join(columns, each) for each in self._inputs]
        record.tokens = as_tokens(inputs)
        labels: list[Any] = (
            _join(columns, self._label) if self._label else [None] * len(record.rows)
        )
        for position in record.irregular:
            self._check_word(record, position, inputs[0][position])
            if self._label and not labels[position].strip(" "):
                labels[position] = None
        record.labels = labels
        if self._document and record.rows:
            names = [columns[position][0] for position in self._document]
            record.document = None if all(map(is_blank, names)) else JOINER.join(names)

    def metadata(self, record: TokenRecord) -> dict[str, Any]:
        """Each id, and a list for each column that is neither input nor label."""
        used = {*chain(*self._inputs), *self._label}
        others = [position for position in range(self.table.width) if position not in used]
        if not others:
            return {}
        ids, names = {*self.schema.sequence, *self._document}, self.table.keys
        columns = self.table.block(record.lines, others).columns
        return {names[n]: columns[n][0] if n in ids else columns[n] for n in others}

    def prepare_to_annotate(self, labels: Sequence[Any], confidences: bool) -> None:
        self._new_columns = new_columns(self.table.names, confidences)
        self._writes_tabs = any(" " in str(label) for label in labels)

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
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
        return tagging.rank_comment() + lines

    def _extend(self, line: str, cells: list[str], added: list[str]) -> str:
        """A row with more cells. It keeps its own spacing, unless that would be read wrongly."""
        dialect = self.table.dialect
        if dialect.is_csv:
            is_whole = not self.source.is_typed and len(dialect.split(line)) == len(cells)
            if is_whole and added:
                return dialect.separator.join([line.rstrip(" "), dialect.join(added)])
            return dialect.join(cells + added)
        line = line.rstrip(" \t")
        has_spaces_only = " " in line.strip(" ") and TAB not in line and len(cells) > 1
        if dialect.quoted or "" in cells or (has_spaces_only and self._writes_tabs):
            return Dialect(TAB, dialect.quoted).join(cells + added)
        return (" " if has_spaces_only else TAB).join([line, *added])

    def _check_word(self, record: TokenRecord, position: int, word: str) -> None:
        row = record.rows[position]
        if not word:
            self.findings.add(EMPTY_TOKEN, self.source.place(record.line + row))
        # Two lone quotes that were meant as tokens swallow the rows between them.
        if "\n" in word.strip("\n") and not self.source.is_typed:
            raise BadRecord('a quoted token runs over several lines; a lone " is written """"', row)

    def _runs(self, runs: Iterator[Run]) -> Iterator[TokenRecord]:
        """A record for each run of rows with one id."""
        seen: set[Id] | None = set()
        for id, rows in runs:
            record = TokenRecord(rows[0][0], list(map(itemgetter(1), rows)))
            if seen is not None and id in seen:
                self._note_repeat(record, id)
                seen = None
            if seen is not None and len(seen) < _IDS_REMEMBERED:
                seen.add(id)
            yield record

    def _note_repeat(self, record: TokenRecord, id: Id) -> None:
        problem = f"the id {' '.join(id)[:40]!r} comes again after others"
        if len(record.lines) == 1 and not self.source.can_reread:
            raise self.source.error(
                record.line, f"{problem}. Sort the rows, or give them as a file."
            )
        self.findings.warn(
            f"{self.place(record)}: {problem}. The sequences seem to be numbered afresh there, so "
            "it starts a new one."
        )

    def _gathered(self, runs: Iterator[Run]) -> Iterator[TokenRecord]:
        """A record for each id; or one passage, in which the rows keep their order."""
        numbers, lines, by_id = list[int](), list[str](), dict[Id, list[int]]()
        for id, rows in runs:
            for number, line in rows:
                by_id.setdefault(id, []).append(len(lines))
                numbers.append(number)
                lines.append(line)
        sequences = list(by_id.values())
        if self.schema.order:
            cells = {row: each[0] for row, each in cells_of(self.table, lines, self.schema.order)}
            sequences = [in_order(rows, cells) for rows in sequences]
        if self.passage_lines and lines:
            yield TokenRecord(numbers[0], lines, content=sequences)
            return
        for each in sequences:
            yield TokenRecord(
                numbers[each[0]], [lines[n] for n in each], numbers=[numbers[n] for n in each]
            )


def in_order(rows: list[int], cells: Mapping[int, str]) -> list[int]:
    """The rows by their cells, if those are consecutive numbers. Others may be words' codes."""
    numbers = {row: int(cells[row]) for row in rows if row in cells and is_position(cells[row])}
    positions = sorted(numbers.values())
    if len(numbers) < sum(row in cells for row in rows):
        return rows
    if any(after != before + 1 for before, after in pairwise(positions)):
        return rows
    return sorted(rows, key=lambda row: numbers.get(row, 0))


def runs_of_ids(table: Table, lines: Iterator[tuple[int, str]], positions: Field) -> Iterator[Run]:
    """Each run of lines with one id. An empty cell goes on with the id above it."""
    source, current, run = table.source, ("",) * len(positions), list[tuple[int, str]]()
    for batch in source.batches(lines):
        start = 0
        written = cells_of(table, list(map(itemgetter(1), batch)), positions)
        for cells, same in groupby(written, itemgetter(1)):
            pairs = zip(map(as_name, cells), current, strict=True)
            if (id := tuple(old if is_blank(new) else new for new, old in pairs)) != current:
                stop = next(same)[0]
                if run := run + batch[start:stop]:
                    yield current, run
                current, run, start = id, [], stop
        run += batch[start:]
        if len(run) > MAX_SEQUENCE_TOKENS:
            raise too_long(source, run[0][0])
    if run:
        yield current, run


def as_field(column: Column) -> Field:
    """The positions that a schema writes as 1, or as "1+2"."""
    return tuple(map(int, str(column).split(JOINER)))


def as_column(positions: Field) -> Column:
    return positions[0] if len(positions) == 1 else JOINER.join(map(str, positions))


def describe_field(header: Sequence[str] | None, positions: Field) -> str:
    numbers = f"column {as_column(positions)}"
    if not header:
        return numbers
    return f"{numbers} ({JOINER.join(header[position] for position in positions)})"


def join_columns(columns: list[list[str]]) -> list[str]:
    """Each row's value for a field that has these columns."""
    if len(columns) == 1:
        return columns[0]
    return list(map(JOINER.join, zip(*columns, strict=True)))


def new_columns(header: Sequence[str], confidences: bool) -> list[str]:
    """Names for the columns of predictions, which differ from those that the table has."""
    names = ["predicted", "confidence"] if confidences else ["predicted"]
    return [unused_name(name, header) for name in names]


def unused_name(name: str, taken: Sequence[str]) -> str:
    candidates = chain([name], (f"{name}_{n}" for n in range(2, len(taken) + 2)))
    return next(each for each in candidates if each not in taken)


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
    return join_columns([columns[position] for position in positions])


def cells_of(table: Table, lines: list[str], positions: Field) -> list[tuple[int, Id]]:
    """The index of each row among the lines, and its cells under these columns."""
    try:
        rows, _, columns = table.block(lines, list(positions))
    except BadRecord:  # `parse` will say so, for the sequence that the row seems to be in
        if len(lines) > 1:
            each = (cells_of(table, [line], positions) for line in lines)
            return [(index, found[0][1]) for index, found in enumerate(each) if found]
        cells = table.dialect.filled(lines[0])
        return [(0, tuple(cells[n] if n < len(cells) else "" for n in positions))]
    return list(zip(rows, zip(*map(columns.__getitem__, positions), strict=True), strict=True))


def _sort_by_sequence(passage: TokenRecord, columns: dict[int, list[str]]) -> None:
    """Put each sequence's tokens together. The content of the passage is each one's lines."""
    tokens = {row: position for position, row in enumerate(passage.rows)}
    sequences = [[tokens[row] for row in rows if row in tokens] for rows in passage.content]
    order, irregular = list(chain.from_iterable(sequences)), set(passage.irregular)
    passage.starts = [0, *accumulate(map(len, filter(None, sequences)))][:-1]
    passage.irregular = [new for new, old in enumerate(order) if old in irregular]
    reordered: list[list[Any]] = [passage.rows, *columns.values()]
    for column in reordered:
        column[:] = map(column.__getitem__, order)
