"""CoNLL-U, the format of Universal Dependencies, and CoNLL-U Plus, which names its own columns."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

from structseq._ext.cells import PlainRows, extend_rows, replace_cells
from structseq._util.checks import suggest
from structseq._util.errors import FormatError
from structseq._util.text import printable
from structseq.formats.detect.columns import JOINER, as_tokens, join_columns
from structseq.formats.detect.dialect import MAX_COLUMNS, split_on_blanks
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import (
    BadRecord,
    Column,
    Format,
    Layout,
    Options,
    Record,
    Tagging,
    head,
    label_text,
)

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_PLUS_HEADER = re.compile(r"\s*#\s*global\.columns\s*=(.*\S.*)")
_UNSET = "_"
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
            return value or _UNSET
    return _UNSET


def _with_value(key: str, value: str, cell: str) -> str:
    pairs = [] if cell == _UNSET else cell.split("|")
    keys = [pair.partition("=")[0] for pair in pairs]
    lowered = [each.lower() for each in keys]
    place = lowered.index(key.lower()) if key.lower() in lowered else len(pairs)
    if value == _UNSET:
        del pairs[place : place + 1]
    else:
        key = keys[place] if place < len(keys) else key
        pairs[place : place + 1] = [f"{key}={value.replace('|', '%7C')}"]
    return "|".join(pairs) or _UNSET


class Conllu(Format):
    """The input is the form alone unless `columns` says so: the others give the label away."""

    name = "conllu"
    takes = ("columns", "label")

    def __init__(self, options: Options, labelled: bool = True) -> None:
        super().__init__(options, labelled)
        self._fields: Sequence[str] = FIELDS
        self._inputs = [[_Part(FIELDS.index("form"))]]
        self._output = [_Part(FIELDS.index("upos"))]

    def open(self, source: Source) -> None:
        self._fields = declared_columns(head(source)) or FIELDS
        label = self.options.label
        if label is None:
            label = "upos" if "upos" in self._fields else self._fields[-1]
        self._inputs = [self._locate(each, source) for each in self.options.columns or ["form"]]
        self._output = self._locate(label, source)
        for part in self._output:
            if any(part in each or _Part(part.position) in each for each in self._inputs):
                name = self._fields[part.position]
                raise FormatError(f"the column {name} cannot be both input and label")

    def describe(self) -> dict[str, str]:
        return {
            "input": ", ".join(map(self._name, self._inputs)),
            "label": self._name(self._output),
        }

    def layout(self) -> Layout:
        columns = list(map(self._name, self._inputs))
        return {"format": self.name, "columns": columns, "label": self._name(self._output)}

    def split(self, source: Source) -> Iterator[Record]:
        return self.blocks_or_passages(source, enumerate(source, 1))

    def parse(self, record: Record) -> None:
        if record.lines == [""]:
            return
        positions = list({part.position for part in chain(*self._inputs, self._output)})
        cells_of = partial(self._cells, record.lines)
        record.rows, record.irregular, columns = self._plain_rows.read(
            record.lines, positions, cells_of
        )
        record.tokens = as_tokens([_read(parts, columns) for parts in self._inputs])
        record.labels = _read(self._output, columns)
        first = self._output[0]
        if first.key is None and self._fields[first.position] not in _MAY_BE_EMPTY:
            pairs = zip(columns[first.position], record.labels, strict=True)
            record.labels = [None if cell == _UNSET else label for cell, label in pairs]

    @cached_property
    def _plain_rows(self) -> PlainRows:
        """The rows for which `_cells` would only split the line."""
        return PlainRows("\t", len(self._fields), " ", ("#",), numbered=self._fields[0] == "id")

    def _cells(self, lines: list[str], row: int) -> list[str] | None:
        """The cells of a word's line, or None for any other."""
        line, width, has_ids = lines[row], len(self._fields), self._fields[0] == "id"
        text = line.lstrip()
        if not text or (text[0] == "#" and (has_ids or line.count("\t") != width - 1)):
            return None
        try:
            cells = _split(line, width)
        except BadRecord as fault:
            raise BadRecord(fault.problem, row) from None
        if len(cells) != width:
            raise BadRecord(f"this row has {len(cells)} columns, and should have {width}", row)
        if has_ids and not _ID.fullmatch(cells[0]):
            raise BadRecord(f"{cells[0][:40]!r} is not a word's number", row)
        if has_ids and not cells[0].isdigit():  # a multiword range, 1-2, or an empty node, 1.1
            return None
        return cells

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        lines = []
        for number, (token, label) in enumerate(zip(tokens, labels, strict=True), 1):
            inputs = token if isinstance(token, list | tuple) else [token]
            if len(inputs) != 1:
                raise BadRecord(f"{token!r} has several columns, and only the form is written")
            if label == _UNSET:
                raise BadRecord("the label '_' would be read back as no label")
            cells = dict.fromkeys(FIELDS, _UNSET) | {"id": str(number), "form": inputs[0]}
            if label is not None:
                cells["upos"] = label_text(label)
            for cell in cells.values():
                if not isinstance(cell, str) or not cell or "\t" in cell or cell != cell.strip(" "):
                    raise BadRecord(f"{cell!r} cannot be a column")
            lines.append("\t".join(cells.values()))
        return lines

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        lines = record.lines.copy()
        for position in record.irregular:
            row = record.rows[position]
            lines[row] = "\t".join(_split(lines[row], len(self._fields)))
        values_of = {label: self._unjoin(printable(label)) for label in set(tagging.labels)}
        for number, part in enumerate(self._output):
            cell_of = {
                label: values[number] or _UNSET
                for label, values in values_of.items()
                if number < len(values)
            }
            part.write(lines, record.rows, list(map(cell_of.get, tagging.labels)))
        if tagging.confidences:
            confidences = [f"{confidence:.4f}" for confidence in tagging.confidences]
            if "misc" in self._fields:
                part = _Part(self._fields.index("misc"), "Confidence")
                part.write(lines, record.rows, confidences)
            else:
                extend_rows(lines, record.rows, ["\t" + each for each in confidences])
        if tagging.rank is None:
            return lines
        return [f"# rank = {tagging.rank}", f"# probability = {tagging.probability:.6g}", *lines]

    def _locate(self, column: Column, source: Source) -> list[_Part]:
        """The parts of a field such as `upos`, `misc.name` or `upos+feats`."""
        fields, parts = self._fields, []
        for text in str(column).split(JOINER):
            name, _, key = (text, "", "") if text.lower() in fields else text.partition(".")
            if re.fullmatch(r"-?[0-9]{1,9}", name) and -len(fields) <= int(name) < len(fields):
                parts.append(_Part(int(name) % len(fields), key or None))
            elif name.lower() in fields:
                parts.append(_Part(fields.index(name.lower()), key or None))
            else:
                raise FormatError(f"{source.name} has no column {name!r}. {suggest(name, fields)}")
        return parts

    def _name(self, parts: list[_Part]) -> str:
        names = [".".join(filter(None, (self._fields[part.position], part.key))) for part in parts]
        return JOINER.join(names)

    def _unjoin(self, label: str) -> list[str]:
        """A joined label's values. A `+` to spare is within XPOS, as in Korean, or in the last."""
        values = label.split(JOINER)
        names = [self._fields[part.position] for part in self._output]
        start = names.index("xpos") if "xpos" in names else len(names) - 1
        stop = start + len(values) - len(names) + 1
        if stop > start:
            values[start:stop] = [JOINER.join(values[start:stop])]
        return values


def declared_columns(rows: list[str]) -> list[str] | None:
    """The names that the first line of a CoNLL-U Plus file gives, in lower case."""
    header = _PLUS_HEADER.match(rows[0]) if rows else None
    return header[1].lower().split() if header else None


def is_conllu_row(line: str) -> bool:
    if len(line) > MAX_COLUMNS:
        return False
    cells = _split(line, len(FIELDS))
    if len(cells) != len(FIELDS) or not _ID.fullmatch(cells[0]):
        return False
    # An address of ten words opens with a number too.
    parent = cells[FIELDS.index("head")]
    return "\t" in line or (_UNSET in cells and (parent == _UNSET or parent.isdigit()))


def _read(parts: list[_Part], columns: dict[int, list[str]]) -> list[str]:
    return join_columns([part.read(columns) for part in parts])


def _split(line: str, width: int) -> list[str]:
    cells = line.split("\t", width)
    if len(cells) == width and " " not in line and "" not in cells:
        return cells
    if line.count("\t") + line.count(" ") > MAX_COLUMNS:
        raise BadRecord(f"this row has more than the limit of {MAX_COLUMNS:,} columns")
    if len(cells) != width:
        cells = line.strip(" \t").split("\t")
    if len(cells) != width:
        return split_on_blanks(line)
    return [cell.strip(" ") or _UNSET for cell in cells]
