"""CoNLL-U, the format of Universal Dependencies, and CoNLL-U Plus, which names its own columns."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from structseq._ext.cells import PlainRows, replace_cells
from structseq._util.text import printable
from structseq.data.findings import BadRecord, Findings
from structseq.formats.io.columns import JOINER, join_columns
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord, as_tokens
from structseq.schema import Column
from structseq.schema.dialect import check_width, split_on_blanks
from structseq.schema.tokens import TokenSchema

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
UNSET = "_"
ID = re.compile(r"[0-9]+([-.][0-9]+)?")
DECLARATION = re.compile(r"\s*#\s*global\.columns\s*=(.*\S.*)")

_METADATA = re.compile(r"# *([^=]*\S) *= *(.*)")
_MAY_BE_EMPTY = ("feats", "misc")  # to have no features is a value, and not a missing one


class _Part(NamedTuple):
    """A column, or one key among the `key=value|key=value` of its cell."""

    position: int
    key: str | None = None

    def read(self, columns: dict[int, list[str]]) -> list[str]:
        column = columns[self.position]
        if self.key is None:
            return column
        return [_value_under(self.key, cell) for cell in column]

    def write(self, lines: list[str], rows: list[int], values: Sequence[str | None]) -> None:
        """Put a value in each of these rows, unless it is None."""
        if self.key is not None:
            cells = [lines[row].split("\t")[self.position] for row in rows]
            values = [
                None if value is None else _with_value(self.key, value, cell)
                for value, cell in zip(values, cells, strict=True)
            ]
        replace_cells(lines, rows, self.position, list(values))


def _value_under(key: str, cell: str) -> str:
    for pair in cell.split("|"):
        name, _, value = pair.partition("=")
        if name.lower() == key.lower():
            return value or UNSET
    return UNSET


def _with_value(key: str, value: str, cell: str) -> str:
    pairs = [] if cell == UNSET else cell.split("|")
    keys = [pair.partition("=")[0] for pair in pairs]
    lowered = [each.lower() for each in keys]
    place = lowered.index(key.lower()) if key.lower() in lowered else len(pairs)
    if value == UNSET:
        del pairs[place : place + 1]
    else:
        key = keys[place] if place < len(keys) else key
        pairs[place : place + 1] = [f"{key}={value.replace('|', '%7C')}"]
    return "|".join(pairs) or UNSET


class Conllu(Reader):
    """Predictions take the place of the labels. A column that the file lacks is declared."""

    takes = ("columns", "label")

    def __init__(self, schema: TokenSchema, source: Source, findings: Findings) -> None:
        super().__init__(schema, source, findings)
        self._width = len(schema.names)
        self._names = list(schema.names)  # and then those of any columns that are added
        self._inputs = list(map(self._locate, schema.columns or ()))
        self._output = self._locate(str(schema.label))
        self._confidence: _Part | None = None
        # The rows for which `_cells` would only split the line.
        self._has_ids = schema.names[0] == "id"
        self._plain_rows = PlainRows("\t", self._width, " ", ("#",), numbered=self._has_ids)

    def split(self) -> Iterator[TokenRecord]:
        lines = enumerate(self.source, 1)
        if self.schema.is_declared:  # `opening` writes that line
            next(line for _, line in lines if DECLARATION.match(line))
        return self.blocks_or_passages(lines)

    def parse(self, record: TokenRecord) -> None:
        parts = chain(*self._inputs, self._output)
        positions = list({part.position for part in parts if part.position < self._width})
        cells_of = partial(self._cells, record.lines)
        record.rows, record.irregular, columns = self._plain_rows.read(
            record.lines, positions, cells_of
        )
        record.tokens = as_tokens([_read(parts, columns) for parts in self._inputs])
        if any(part.position >= self._width for part in self._output):
            record.labels = [None] * len(record.rows)
            return
        record.labels = _read(self._output, columns)
        first = self._output[0]
        is_missing_if_unset = first.key is None and self._names[first.position] not in _MAY_BE_EMPTY
        if is_missing_if_unset and UNSET in columns[first.position]:
            pairs = zip(columns[first.position], record.labels, strict=True)
            record.labels = [None if cell == UNSET else label for cell, label in pairs]

    def metadata(self, record: TokenRecord) -> dict[str, Any]:
        comments = map(_METADATA.match, record.lines[: record.row_of(0)])
        return {match[1]: match[2] for match in comments if match}

    def prepare_to_annotate(self, labels: Sequence[Any], confidences: bool) -> None:
        if confidences:
            (self._confidence,) = self._locate(
                "misc.Confidence" if "misc" in self._names else "confidence"
            )

    def opening(self) -> list[str]:
        if not self.schema.is_declared and len(self._names) == self._width:
            return []
        return [f"# global.columns = {' '.join(self._names).upper()}"]

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        lines = record.lines.copy()
        for row in map(record.rows.__getitem__, record.irregular):
            lines[row] = "\t".join(self._split(lines[row]))
        if padding := f"\t{UNSET}" * (len(self._names) - self._width):
            lines = [line + padding if self._is_row(line) else line for line in lines]
        values_of = {label: self._unjoin(printable(label)) for label in set(tagging.labels)}
        for number, part in enumerate(self._output):
            cell_of = {
                label: values[number] or UNSET
                for label, values in values_of.items()
                if number < len(values)
            }
            part.write(lines, record.rows, list(map(cell_of.get, tagging.labels)))
            if self._names[part.position] == "feats":
                cells = (lines[row].split("\t")[part.position] for row in record.rows)
                replace_cells(lines, record.rows, part.position, list(map(_sorted_features, cells)))
        if self._confidence and tagging.confidences:
            confidences = [f"{confidence:.4f}" for confidence in tagging.confidences]
            self._confidence.write(lines, record.rows, confidences)
        if tagging.rank is None:
            return lines
        return [f"# rank = {tagging.rank}", f"# probability = {tagging.probability:.6g}", *lines]

    def _is_row(self, line: str) -> bool:
        text = line.lstrip()
        may_open_with_mark = not self._has_ids and line.count("\t") == self._width - 1
        return bool(text) and (text[0] != "#" or may_open_with_mark)

    def _cells(self, lines: list[str], row: int) -> list[str] | None:
        """The cells of a word's line, or None for any other."""
        if not self._is_row(lines[row]):
            return None
        try:
            cells = self._split(lines[row])
        except BadRecord as fault:
            raise BadRecord(fault.problem, row) from None
        is_too_long = len(cells) > self._width and not self.schema.has_further_columns
        if len(cells) < self._width or is_too_long:
            problem = f"this row has {len(cells)} columns, and should have {self._width}"
            raise BadRecord(problem, row)
        if not self._has_ids:
            return cells
        if not ID.fullmatch(cells[0]):
            raise BadRecord(f"{cells[0][:40]!r} is not a word's number", row)
        return cells if cells[0].isdigit() else None  # a multiword range, or an empty node

    def _split(self, line: str) -> list[str]:
        return split_row(line, self._width, self.schema.has_further_columns)

    def _locate(self, column: Column) -> list[_Part]:
        """The parts of a field such as `upos`, `misc.name` or `upos+feats`."""
        parts = []
        for text in str(column).split(JOINER):
            name, _, key = (text, "", "") if text in self._names else text.partition(".")
            if name not in self._names:
                self._names.append(name)
            parts.append(_Part(self._names.index(name), key or None))
        return parts

    def _unjoin(self, label: str) -> list[str]:
        """A joined label's values. A `+` to spare is within XPOS, as in Korean, or in the last."""
        values = label.split(JOINER)
        names = [self._names[part.position] for part in self._output]
        start = names.index("xpos") if "xpos" in names else len(names) - 1
        stop = start + len(values) - len(names) + 1
        if stop > start:
            values[start:stop] = [JOINER.join(values[start:stop])]
        return values


def _read(parts: list[_Part], columns: dict[int, list[str]]) -> list[str]:
    return join_columns([part.read(columns) for part in parts])


def _sorted_features(cell: str) -> str:
    return "|".join(sorted(cell.split("|"), key=lambda pair: pair.partition("=")[0].lower()))


def split_row(line: str, width: int, may_go_on: bool = False) -> list[str]:
    """The cells between tabs or, if those are not as many as they should be, between blanks."""
    check_width(line, " \t")
    cells = line.split("\t")
    if len(cells) != width:
        cells = line.strip(" \t").split("\t")
    if len(cells) != width and not (may_go_on and len(cells) > width):
        return split_on_blanks(line)
    return [cell.strip(" ") or UNSET for cell in cells]
