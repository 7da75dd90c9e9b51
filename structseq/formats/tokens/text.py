"""Plain text to be tagged: a sentence or a reference a line, split on white space."""

from collections.abc import Sequence
from typing import Any

from structseq.formats.tokens.base import (
    BadRecord,
    Format,
    Options,
    Record,
    Tagging,
    rank_comment,
    split_words,
)
from structseq.formats.tokens.conll import predicted_columns
from structseq.formats.tokens.references import References


class PlainText(Format):
    """Its predictions are written as CoNLL columns."""

    name = "text"
    one_line_each = True

    def parse(self, record: Record) -> None:
        record.tokens = split_words(record.lines[0])
        record.labels = [None] * len(record.tokens)

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        raise BadRecord("plain text has no labels")

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        rows = map("\t".join, zip(record.tokens, *predicted_columns(tagging), strict=True))
        return [*rank_comment(tagging), *rows, ""]


class PlainReferences(PlainText):
    """Its predictions are written as tagged references."""

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        return References(Options()).annotate(record, tagging)
