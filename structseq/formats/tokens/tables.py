"""Tables of a token a row: CoNLL columns, CSV, TSV, sheets and frames."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any

from structseq._ext.cells import extend_rows
from structseq.data.findings import BadRecord, Findings, WarningKind
from structseq.formats.io.cells import is_blank
from structseq.formats.io.columns import JOINER, Field, as_field, describe_field, join_columns
from structseq.formats.io.source import Source
from structseq.formats.io.table import Table
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord, as_tokens
from structseq.formats.tokens.sequence_ids import Id, Run, cells_of, in_order, runs_of_ids
from structseq.schema.dialect import BLANKS, TAB, Dialect
from structseq.schema.tokens import TokenSchema

EMPTY_TOKEN = WarningKind("Rows without a token", "Each is read as an empty token, with its label")

_IDS_REMEMBERED = 100_000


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
        names = ["predicted", "confidence"] if confidences else ["predicted"]
        self._new_columns = [unused_name(name, self.table.names) for name in names]
        self._writes_tabs = any(" " in str(label) for label in labels)

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        lines, dialect = record.lines.copy(), self.table.dialect
        added = tagging.columns()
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
            self.findings.add(EMPTY_TOKEN, self.place(record, row))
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


def unused_name(name: str, taken: Sequence[str]) -> str:
    """A name for a new column, which differs from those that the table has."""
    candidates = chain([name], (f"{name}_{n}" for n in range(2, len(taken) + 2)))
    return next(each for each in candidates if each not in taken)


def _join(columns: dict[int, list[str]], positions: Field) -> list[str]:
    return join_columns([columns[position] for position in positions])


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
