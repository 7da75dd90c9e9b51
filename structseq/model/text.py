"""The tokens of raw text, as a tagger gets them."""

from operator import add
from typing import Any

from structseq.data.document import Document
from structseq.encoding.known import KnownSpans


def tokens_of(document: Document, known: KnownSpans | None) -> list[Any]:
    """What a tagger gets: bare words or, for `TextFeatures`, spaced ones with their marks."""
    words = document.words()
    if known is None:
        return words
    return list(zip(map(add, document.gaps(), words), known.marks(words), strict=True))
