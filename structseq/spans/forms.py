"""The form in which the tagger inside a span model takes its tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from structseq.data.document import Document
from structseq.encoding.extraction import ColumnBatch
from structseq.encoding.known import KnownSpans
from structseq.spans.terms import TermList
from structseq.spans.windows import Windows
from structseq.storage import Stored


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenForm(Stored):
    """By default, bare words.

    Attributes:
        known, terms: `TextFeatures` gets spaced words, with columns of marks from these lists.
        with_gaps: Otherwise, an encoder gets the gap before each word.
    """

    known: KnownSpans | None = None
    terms: TermList | None = None
    with_gaps: bool = False

    def inputs(self, windows: Windows) -> Iterable[list[Any]]:
        if self.known is not None:
            reader = windows.reader
            marks = [self.known.marks(reader.fields[0].stripped())]
            reader.fields[1:] = marks + (self.terms.marks(windows) if self.terms else [])
            return ColumnBatch(reader)
        if self.with_gaps:
            return [list(zip(each.words(), each.gaps(), strict=True)) for each in windows.documents]
        return [each.words() for each in windows.documents]

    def tokens(self, documents: Sequence[Document]) -> list[list[Any]]:
        """As `inputs`, in lists that any tagger can be trained on."""
        return list(self.inputs(Windows.of(documents)))
