"""Plain text to be tagged: a sentence or a reference a line, split on white space."""

from collections.abc import Sequence
from typing import Any

from structseq.formats.base import BadRecord, Format, Record, Tagging
from structseq.formats.conll import Conll


class PlainText(Format):
    """Its predictions are written as CoNLL columns."""

    name = "text"
    one_line_each = True

    def parse(self, record: Record) -> None:
        record.tokens = record.lines[0].split()
        record.labels = [None] * len(record.tokens)

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        raise BadRecord("plain text has no labels")

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        column = Record(record.line, record.tokens, rows=list(range(len(record.tokens))))
        return [*Conll().annotate(column, tagging), ""]
