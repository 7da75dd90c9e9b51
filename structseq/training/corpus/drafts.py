"""A piece of a corpus, encoded before the rest has been seen, and made a shard afterwards."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from structseq._ext.attributes import Vocabulary, column_totals, names_at
from structseq.data.labels import Entry, Label, Labellings, Targets, encode_labels, flatten
from structseq.data.lookups import Lookups
from structseq.data.rows import Rows, SparseRows
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.vectorizer import ExtractingVectorizer, Vectorizer
from structseq.training.corpus.pieces import Piece, PieceStart
from structseq.training.corpus.shards import Shard


class Names(NamedTuple):
    """Attributes' names, as `Vocabulary.arrays` gives them."""

    text: np.ndarray
    ends: np.ndarray

    def at(self, places: np.ndarray) -> "Names":
        """Those at some places, in that order."""
        return Names(*names_at(self.text, self.ends, places))

    def between(self, start: int, stop: int) -> "Names":
        first, last = (self.ends[place - 1] if place else 0 for place in (start, stop))
        return Names(self.text[first:last], self.ends[start:stop] - first)


class PieceCounts(NamedTuple):
    """What the survey needs to know of one piece."""

    origin: PieceStart
    n_sequences: int
    n_tokens: int
    empty: np.ndarray  # the numbers of the sequences that have no token
    entries: list[Entry]  # the distinct entries of y, in order of first appearance
    totals: np.ndarray  # (3, columns): occurrences, absolute values, squares. One row if all ones
    n_dense: int
    names: Names | None = None  # of the last columns, if the piece has a vocabulary of its own
    form: Vectorizer | None = None  # what encoded its attributes, without the names

    @property
    def all_ones(self) -> bool:
        return len(self.totals) == 1

    @property
    def n_numbered(self) -> int:
        """How many columns come before the named ones."""
        return self.totals.shape[1] - (0 if self.names is None else len(self.names.ends))


class Draft(NamedTuple):
    """Token t has the label `tally.entries[codes[t]]`."""

    rows: Rows
    codes: np.ndarray
    tally: PieceCounts


def draft_of(rows: Rows, y: Labellings, origin: PieceStart) -> Draft:
    flat = flatten(y, rows.batch)
    entries = list(dict.fromkeys(flat))
    code = {entry: number for number, entry in enumerate(entries)}
    tally = PieceCounts(
        origin=origin,
        n_sequences=len(rows.batch),
        n_tokens=rows.batch.n_tokens,
        empty=np.flatnonzero(rows.batch.lengths == 0),
        entries=entries,
        totals=_totals(rows),
        n_dense=rows.n_dense,
    )
    return Draft(rows, np.fromiter(map(code.__getitem__, flat), np.int32, len(flat)), tally)


def draft_alone(piece: Piece, blank: Vectorizer) -> Draft:
    """Encode a piece with a vocabulary of its own, given a vectorizer that knows no name."""
    with piece.origin.numbering():
        vectorizer, rows = blank.learn(piece.X)
        draft = draft_of(rows, piece.y, piece.origin)
    vocabulary = innermost(vectorizer).vocabulary
    tally = draft.tally._replace(
        names=None if vocabulary is None else Names(*vocabulary.arrays()),
        form=without_names(
            vectorizer.inner if isinstance(vectorizer, ExtractingVectorizer) else vectorizer
        ),
    )
    return draft._replace(tally=tally)


def finish(
    draft: Draft,
    classes: Sequence[Label],
    sample_weight: np.ndarray | None,
    vocabulary: Vocabulary | None = None,
) -> Shard:
    """The shard, in the labels and any vocabulary of the whole corpus."""
    rows, tally = draft.rows, draft.tally
    if vocabulary is not None and tally.names is not None:
        rows = _renumbered(rows, tally.n_numbered, tally.names, vocabulary)
    of_entries = encode_labels(tally.entries, classes)
    targets = Targets(of_entries.codes[draft.codes], of_entries.allowed)
    if sample_weight is None:
        weights = np.ones(tally.n_sequences)
    else:
        weights = sample_weight[tally.origin.first :][: tally.n_sequences]
    return Shard(rows, targets, weights, tally.origin)


def innermost(vectorizer: Any) -> AttributeVectorizer:
    """The part of a vectorizer that holds its vocabulary."""
    return (
        vectorizer if isinstance(vectorizer, AttributeVectorizer) else innermost(vectorizer.inner)
    )


def with_vocabulary(vectorizer: Any, vocabulary: Vocabulary) -> Vectorizer:
    """The vectorizer with other names, if its columns have any."""
    if not isinstance(vectorizer, AttributeVectorizer):
        return replace(vectorizer, inner=with_vocabulary(vectorizer.inner, vocabulary))
    return vectorizer if vectorizer.vocabulary is None else AttributeVectorizer(vocabulary)


def without_names(vectorizer: Vectorizer) -> Vectorizer:
    return with_vocabulary(vectorizer, Vocabulary())


def _totals(rows: Rows) -> np.ndarray:
    if rows.sparse is None:
        totals = np.zeros((3, rows.n_columns))
    else:
        totals = column_totals(rows.sparse.ids, rows.sparse.values, rows.n_columns)
    if not rows.n_dense:
        return totals[:1] if rows.all_sparse.values is None else totals
    totals = totals.copy()  # its three rows may be one
    of_dense = totals[:, : rows.n_dense]
    if isinstance(rows.arrays, Lookups):
        of_dense += rows.arrays.totals()
        return totals
    for block in rows.dense_blocks():
        sizes = np.abs(block)
        of_dense += (sizes > 0).sum(axis=0), sizes.sum(axis=0), np.square(sizes).sum(axis=0)
    return totals


def _renumbered(rows: Rows, n_numbered: int, names: Names, vocabulary: Vocabulary) -> Rows:
    """The rows in another vocabulary's columns, without the attributes that it lacks."""
    numbers = vocabulary.numbers(*names, grow=False)
    named = np.where(numbers < 0, numbers, numbers + np.int32(n_numbered))
    columns = np.concatenate([np.arange(n_numbered, dtype=np.int32), named])

    def moved(entries: SparseRows | None) -> SparseRows | None:
        if entries is None:
            return None
        ids = columns.take(entries.ids)
        lacking = np.flatnonzero(ids < 0)
        if not len(lacking):
            return entries._replace(ids=ids)
        values = None if entries.values is None else np.delete(entries.values, lacking)
        indptr = entries.indptr - np.searchsorted(lacking, entries.indptr)
        return SparseRows(indptr, np.delete(ids, lacking), values)

    n_columns = n_numbered + len(vocabulary)
    return replace(
        rows, n_columns=n_columns, sparse=moved(rows.sparse), mentioned=moved(rows.mentioned)
    )
