"""Moving a chain's weights on word vectors into the table, so that tagging needs no vectors.

A linear score of a mean of vectors is the mean of their scores. The chain that is left has, in
place of the vectors, one attribute for each column of its token scores, with a weight of 1 there.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from structseq.data.sequences import bounds_of
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.joined import JoinedExtraction, JoinedVectorizer
from structseq.encoding.vectorizer import ExtractingVectorizer, Extraction
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import TOKENS
from structseq.model.chain.terms import Term
from structseq.model.fitted import FittedChainTagger
from structseq.neural.vectors.extractions import FoldedVectors, WindowVectors

Fitted = TypeVar("Fitted", bound=FittedChainTagger)


def folded(fitted: Fitted) -> Fitted:
    """The tagger with its word vectors folded away, if it has any and that makes it smaller."""
    vectors = _only_numeric(fitted)
    if not isinstance(vectors, WindowVectors) or not _is_on_tokens_only(fitted.model):
        return fitted
    weights = _dense_weights(fitted.model)
    if 3 * weights.shape[1] > vectors.table.width:
        return fitted
    return _with_dense_block(fitted, vectors.folded(weights), np.eye(weights.shape[1]))


def unfolded(fitted: Fitted) -> Fitted:
    """The chain with its weights on the vectors again, to start a fit from. It cannot predict."""
    scores = _only_numeric(fitted)
    if not isinstance(scores, FoldedVectors):
        return fitted
    return _with_dense_block(fitted, scores, scores.weights @ _dense_weights(fitted.model))


def _only_numeric(fitted: FittedChainTagger) -> Extraction | None:
    extraction = fitted.extraction
    if isinstance(extraction, JoinedExtraction):
        return extraction.numeric[0] if len(extraction.numeric) == 1 else None
    return extraction


def _is_on_tokens_only(model: ChainModel) -> bool:
    def reads_vectors(term: Term) -> bool:
        return _stop_of_dense(term, model.n_dense) > term.indptr[term.n_constants]

    return [name for name, term in model.terms.items() if reads_vectors(term)] == [TOKENS]


def _stop_of_dense(term: Term, n_dense: int) -> int:
    return term.indptr[term.n_constants + min(n_dense, term.n_attributes)]


def _dense_weights(model: ChainModel) -> np.ndarray:
    term = model.terms[TOKENS]
    return term.matrix[term.n_constants : term.n_constants + model.n_dense].toarray()


def _with_dense_block(fitted: Fitted, extraction: Extraction, weights: np.ndarray) -> Fitted:
    model, vectorizer = fitted.model, fitted.vectorizer
    assert isinstance(vectorizer, ExtractingVectorizer)
    terms = {
        name: _spliced(term, model.n_dense, weights if name == TOKENS else weights[:, :0])
        for name, term in model.terms.items()
    }
    numbered = AttributeVectorizer(width=len(weights))
    if isinstance(vectorizer.extraction, JoinedExtraction):
        extraction = replace(vectorizer.extraction, numeric=(extraction,))
    inner = vectorizer.inner
    inner = replace(inner, numbered=numbered) if isinstance(inner, JoinedVectorizer) else numbered
    return replace(
        fitted,
        vectorizer=ExtractingVectorizer(extraction, inner),
        model=replace(model, terms=terms, n_dense=len(weights)),
    )


def _spliced(term: Term, n_dense: int, weights: np.ndarray) -> Term:
    """The term with these rows in place of those of its first `n_dense` attributes."""
    if not term.n_attributes:
        return term
    first, sizes = term.n_constants, np.diff(term.indptr)
    start, stop = term.indptr[first], _stop_of_dense(term, n_dense)
    rows, columns = np.nonzero(weights)
    new_sizes = np.bincount(rows, minlength=len(weights))
    return replace(
        term,
        indptr=bounds_of(np.r_[sizes[:first], new_sizes, sizes[first + n_dense :]]).astype(
            np.int32
        ),
        columns=np.r_[term.columns[:start], columns, term.columns[stop:]].astype(np.int32),
        values=np.r_[term.values[:start], weights[rows, columns], term.values[stop:]],
    )
