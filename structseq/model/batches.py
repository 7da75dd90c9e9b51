"""Tagging a large batch part by part, so that one thread encodes while another decodes.

With few states, encoding is half the work. A part's rows also stay in the cache, and the memory
that a call needs no longer grows with its batch.
"""

from typing import Any

from structseq.data.sequences import Ragged
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.extraction import ColumnExtraction
from structseq.encoding.vectorizer import ExtractingVectorizer, Sequences, Vectorizer

PART_TOKENS = 2**14
_MOST_STATES = 64  # with more, decoding is nearly all the work, and it has threads of its own


def cut_into_parts(X: Sequences, vectorizer: Vectorizer, n_states: int) -> list[list[Any]] | None:
    """Runs of whole sequences, of about equal size; None if X is better tagged whole."""
    if type(X) is not list or len(X) < 2 or n_states > _MOST_STATES or not _is_compiled(vectorizer):
        return None
    if set(map(type, X)) != {list}:
        return None
    batch = Ragged.of_lengths(list(map(len, X)))
    if batch.n_tokens < PART_TOKENS // 2:
        return None
    n_parts = 2 * (batch.n_tokens // (2 * PART_TOKENS) + 1)  # an even number shares out better
    return [X[start:stop] for start, stop in batch.blocks(batch.n_tokens // n_parts + 1)]


def _is_compiled(vectorizer: Vectorizer) -> bool:
    """Whether it names attributes, with code that threads may share."""
    if isinstance(vectorizer, ExtractingVectorizer):
        is_our_own = isinstance(vectorizer.extraction, ColumnExtraction)
        return is_our_own and _is_compiled(vectorizer.inner)
    return isinstance(vectorizer, AttributeVectorizer) and vectorizer.vocabulary is not None
