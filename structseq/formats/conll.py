"""CoNLL columns: a token a line, the label last, and a blank line after each sequence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from structseq._util.errors import FormatError
from structseq.formats.base import (
    HEAD_ROWS,
    BadRecord,
    Column,
    Format,
    Record,
    Tagging,
    head,
    label_text,
    pick,
    rank_comment,
)
from structseq.formats.source import Source

_DOCUMENT_MARK = "-DOCSTART-"


class Conll(Format):
    """With `labelled=False`, no column is a label."""

    name = "conll"
    has_columns = True

    def __init__(
        self,
        columns: Sequence[Column] | None = None,
        label: Column | None = None,
        labelled: bool = True,
    ):
        super().__init__(columns, label)
        self.labelled = labelled
        self.width = 0
        self.inputs: list[int] = []
        self.output: int | None = None
        self.first_written: list[str] = []

    def records(self, source: Source, skipped: list[str] | None = None) -> Iterator[Record]:
        if rows := head(source):
            self.width = count_columns(rows)
            self._choose_columns(source.name)
        return super().records(source, skipped)

    def parse(self, record: Record) -> None:
        for row, line in enumerate(record.lines):
            cells = split_on_blanks(line)
            if cells[0] == _DOCUMENT_MARK:
                continue
            if (found := len(cells)) != self.width:
                cells = _split_on_tabs(line)
                if "\t" not in line or len(cells) != self.width:
                    columns = "column" if found == 1 else "columns"
                    raise BadRecord(f"this row has {found} {columns}, others {self.width}", row)
            label = None if self.output is None else cells[self.output]
            record.add(row, pick(cells, self.inputs), label)

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        lines = []
        for token, label in zip(tokens, labels, strict=True):
            cells = [*(token if isinstance(token, list | tuple) else [token]), label_text(label)]
            for cell in cells:
                if not isinstance(cell, str) or _split_on_tabs(cell) != [cell] or not cell.strip():
                    raise BadRecord(f"{cell!r} cannot be a column")
            self.width = self.width or len(cells)
            if len(cells) != self.width or len(cells) < 2 or cells[0] == _DOCUMENT_MARK:
                raise BadRecord(f"{token!r} would not be read back as a token like the others")
            lines.append("\t".join(cells))
        self.first_written += lines[: HEAD_ROWS - len(self.first_written)]
        return lines

    def check_written(self) -> None:
        if self.first_written and count_columns(self.first_written) != self.width:
            raise BadRecord("the spaces in its tokens would be read as gaps between columns")

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        lines = record.lines.copy()
        for position, row in enumerate(record.rows):
            cells = [lines[row].rstrip(" \t"), str(tagging.labels[position])]
            if tagging.confidences:
                cells.append(f"{tagging.confidences[position]:.4f}")
            spaced = " " in cells[0].strip(" ") and "\t" not in cells[0]
            lines[row] = (" " if spaced else "\t").join(cells)
        return rank_comment(tagging) + lines

    def _choose_columns(self, name: str) -> None:
        def locate(column: Column) -> int:
            if not isinstance(column, int) or not -self.width <= column < self.width:
                raise FormatError(
                    f"{name} has no column {column!r}: they are numbered 0 to {self.width - 1}"
                )
            return column % self.width

        if self.labelled:
            self.output = locate(-1 if self.label is None else self.label)
        others = [column for column in range(self.width) if column != self.output]
        self.inputs = others if self.columns is None else list(map(locate, self.columns))
        if not others:
            raise FormatError(
                f"{name} has one column, so it has no labels. "
                "Put a tab or a space between each token and its label."
            )
        if self.output in self.inputs:
            raise FormatError(f"column {self.output} of {name} cannot be both input and label")


def count_columns(rows: list[str]) -> int:
    """The number of columns that most rows have.

    In a row with both tabs and spaces, the spaces may belong to a token: that reading is the
    weaker if there is one tab, as in "word tag<TAB>label", and else the stronger.
    """
    votes: dict[int, float] = defaultdict(float)
    for row in rows:
        votes[len(split_on_blanks(row))] += 1
        if "\t" in row and len(_split_on_tabs(row)) != len(split_on_blanks(row)):
            n_cells = len(_split_on_tabs(row))
            votes[n_cells] += 0.5 if n_cells < 3 else 1.5
    return max(votes, key=votes.__getitem__)


def split_on_blanks(line: str) -> list[str]:
    # Not `split()`: a no-break or ideographic space can be a token, or part of one.
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _split_on_tabs(line: str) -> list[str]:
    cells = [cell.strip(" ") for cell in line.split("\t")]
    return list(filter(None, cells))
