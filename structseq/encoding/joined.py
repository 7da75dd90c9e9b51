"""Several extractions at once: their arrays side by side, and then all their named attributes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from structseq._util.errors import InputError, InputTypeError
from structseq.data.rows import Rows, SparseRows
from structseq.encoding.extraction import ColumnBatch
from structseq.encoding.vectorizer import (
    RAW_SHAPE,
    Extraction,
    Sequences,
    Vectorized,
    Vectorizer,
    rereadable,
)
from structseq.storage import Stored


@dataclass(frozen=True, eq=False)
class SideBySide:
    """The same sequences twice: as `(length, width)` arrays, and as tokens of named attributes."""

    arrays: Sequences
    named: Sequences

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.arrays, self.named, strict=True)


@dataclass(frozen=True, eq=False)
class JoinedExtraction(Stored):
    """Extractions that give arrays, and others that give names. Either group may be empty."""

    numeric: tuple[Extraction, ...]
    named: tuple[Extraction, ...]

    @property
    def n_columns(self) -> int | None:
        """How many columns a token must have, if any of the parts says."""
        counts = (part.n_columns for part in self.numeric + self.named)
        return next(filter(None, counts), None)

    def extract(self, X: Sequences) -> Sequences:
        if not isinstance(X, ColumnBatch):  # which can be read many times
            X = rereadable(X, RAW_SHAPE)
        arrays = [part.extract(X) for part in self.numeric]
        named = [part.extract(X) for part in self.named]
        if not arrays:
            return _merged(named)
        if not named:
            return _stacked(arrays)
        return SideBySide(_stacked(arrays), _merged(named))


@dataclass(frozen=True, eq=False)
class JoinedVectorizer(Stored):
    """The vectorizer of a `SideBySide`. The arrays' columns come first, as `vector:0` and so on."""

    numbered: Vectorizer
    inner: Vectorizer  # of the named attributes

    @property
    def n_columns(self) -> int:
        return self.n_numbered + self.inner.n_columns

    @property
    def n_numbered(self) -> int:
        return self.numbered.n_columns

    def names(self, columns: Sequence[int] | None = None) -> list[str]:
        width = self.n_numbered
        if columns is None:
            columns = range(self.n_columns)
        names = iter(self.inner.names([each - width for each in columns if each >= width]) or ())
        return [f"vector:{each}" if each < width else next(names) for each in columns]

    def encode(self, X: Sequences) -> Rows:
        X = _checked(X)
        return _joined_rows(self.numbered.encode(X.arrays), self.inner.encode(X.named))

    def learn(self, X: Sequences) -> Vectorized:
        X = _checked(X)
        numbered, named = self.numbered.learn(X.arrays), self.inner.learn(X.named)
        vectorizer = JoinedVectorizer(numbered.vectorizer, named.vectorizer)
        return Vectorized(vectorizer, _joined_rows(numbered.rows, named.rows))

    def select_attributes(self, kept: np.ndarray) -> Vectorizer:
        return replace(self, inner=self.inner.select_attributes(kept[self.n_numbered :]))


def _checked(X: Sequences) -> SideBySide:
    if not isinstance(X, SideBySide):
        raise InputTypeError("this model needs features that give both arrays and named attributes")
    return X


def _stacked(outputs: list[Sequences]) -> Sequences:
    if len(outputs) == 1:
        return outputs[0]
    return [np.hstack(arrays) for arrays in zip(*outputs, strict=True)]


def _merged(outputs: list[Sequences]) -> Sequences:
    if len(outputs) == 1:
        return outputs[0]
    return (
        [_merged_token(token) for token in zip(*sequence, strict=True)]
        for sequence in zip(*outputs, strict=True)
    )


def _merged_token(parts: tuple[Any, ...]) -> Any:
    """A name that two extractions give is one fact, and counts once."""
    if not any(isinstance(part, Mapping) for part in parts):
        return list(dict.fromkeys(chain.from_iterable(parts)))
    merged: dict[Any, Any] = {}
    for part in parts:
        merged.update(part if isinstance(part, Mapping) else dict.fromkeys(part, True))
    return merged


def _joined_rows(numbered: Rows, named: Rows) -> Rows:
    if not np.array_equal(numbered.batch.offsets, named.batch.offsets):
        raise InputError("the extractors in features disagree on the number of tokens")
    batch, width = named.batch, numbered.n_columns
    arrays = numbered.arrays
    if arrays is None:  # narrow or mostly zeros, but beside names they are always the dense block
        tokens, ids, values = numbered.all_sparse.entries()
        matrix = np.zeros((batch.n_tokens, width))
        matrix[tokens, ids] = values
        arrays = batch.split(matrix)
    entries = named.all_sparse
    shifted = SparseRows(entries.indptr, entries.ids + np.int32(width), entries.values)
    return Rows(batch, width + named.n_columns, shifted, arrays, n_dense=width)
