"""CoNLL-U, the format of Universal Dependencies."""

import re
from collections.abc import Sequence
from typing import Any

from structseq._util.checks import suggest
from structseq.formats.base import BadRecord, Column, Format, Record, Tagging, label_text, pick
from structseq.formats.conll import split_on_blanks

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_UNSET = "_"


class Conllu(Format):
    """The input is the form alone unless `columns` says so: the others give the label away."""

    name = "conllu"
    has_columns = True

    def __init__(self, columns: Sequence[Column] | None = None, label: Column | None = None):
        super().__init__(columns, label)
        self._inputs = list(map(_locate, columns or ["form"]))
        self._output = _locate("upos" if label is None else label)
        if self._output in self._inputs:
            raise ValueError(f"the column {FIELDS[self._output]} cannot be both input and label")

    def parse(self, record: Record) -> None:
        for row, line in enumerate(record.lines):
            if line.lstrip().startswith("#"):
                continue
            cells = _split(line)
            if len(cells) != len(FIELDS):
                raise BadRecord(f"this row has {len(cells)} columns, and CoNLL-U has 10", row)
            if not _ID.fullmatch(cells[0]):
                raise BadRecord(f"{cells[0][:40]!r} is not a word's number", row)
            if cells[0].isdigit():  # neither a multiword range, 1-2, nor an empty node, 1.1
                label = cells[self._output]
                record.add(row, pick(cells, self._inputs), None if label == _UNSET else label)

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        lines = []
        for number, (token, label) in enumerate(zip(tokens, labels, strict=True), 1):
            inputs = token if isinstance(token, list | tuple) else [token]
            if len(inputs) != len(self._inputs):
                raise BadRecord(f"{token!r} needs columns= to name each of its parts")
            if label == _UNSET:
                raise BadRecord("the label '_' would be read back as no label")
            cells = [str(number)] + [_UNSET] * (len(FIELDS) - 1)
            cells[self._output] = _UNSET if label is None else label_text(label)
            for column, cell in zip(self._inputs, inputs, strict=True):
                cells[column] = cell
            for cell in cells:
                if not isinstance(cell, str) or not cell or "\t" in cell or cell != cell.strip(" "):
                    raise BadRecord(f"{cell!r} cannot be a column")
            lines.append("\t".join(cells))
        return lines

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        lines = record.lines.copy()
        for position, row in enumerate(record.rows):
            cells = _split(lines[row])
            cells[self._output] = str(tagging.labels[position])
            if tagging.confidences:
                kept = "" if cells[-1] == _UNSET else f"{cells[-1]}|"
                cells[-1] = f"{kept}Confidence={tagging.confidences[position]:.4f}"
            lines[row] = "\t".join(cells)
        if tagging.rank is None:
            return lines
        return [f"# rank = {tagging.rank}", f"# probability = {tagging.probability:.6g}", *lines]


def is_conllu_row(line: str) -> bool:
    cells = _split(line)
    return len(cells) == len(FIELDS) and bool(_ID.fullmatch(cells[0]))


def _split(line: str) -> list[str]:
    if "\t" not in line.strip():
        return split_on_blanks(line)
    cells = [cell.strip(" ") or _UNSET for cell in line.strip(" \t").split("\t")]
    return cells if len(cells) == len(FIELDS) else split_on_blanks(line)


def _locate(column: Column) -> int:
    if isinstance(column, int) and -len(FIELDS) <= column < len(FIELDS):
        return column % len(FIELDS)
    if str(column).lower() not in FIELDS:
        raise ValueError(f"CoNLL-U has no column {column!r}. {suggest(column, FIELDS)}")
    return FIELDS.index(str(column).lower())
