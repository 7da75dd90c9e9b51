"""Sequences of tokens as the rows of one matrix, with a column for each attribute."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from structseq.data.lookups import Lookups
from structseq.data.sequences import Ragged, bounds_of, ranges

_BLOCK_CELLS = 2**17  # of a dense block that stays in the cache


class SparseRows(NamedTuple):
    """Token t has the attributes `ids[indptr[t]:indptr[t + 1]]`."""

    indptr: np.ndarray  # int64
    ids: np.ndarray  # int32
    values: np.ndarray | None  # one for each id; None if all are 1

    @classmethod
    def of_entries(
        cls, n_tokens: int, tokens: np.ndarray, ids: np.ndarray, values: np.ndarray
    ) -> "SparseRows":
        """From entries that come in the order of their tokens. Zeros are left out."""
        if not values.all():
            kept = values != 0
            tokens, ids, values = tokens[kept], ids[kept], values[kept]
        indptr = np.searchsorted(tokens, np.arange(n_tokens + 1)).astype(np.int64)
        return cls(indptr, ids.astype(np.int32), None if (values == 1).all() else values)

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> "SparseRows":
        tokens, ids = np.nonzero(matrix)
        return cls.of_entries(len(matrix), tokens, ids, matrix[tokens, ids])

    def of_tokens(self, tokens: np.ndarray) -> "SparseRows":
        """The rows of these tokens, in their order."""
        starts = self.indptr[tokens]
        sizes = self.indptr[tokens + 1] - starts
        places = ranges(starts, sizes)
        values = None if self.values is None else self.values[places]
        return SparseRows(bounds_of(sizes), self.ids[places], values)

    @classmethod
    def joined(cls, parts: Sequence["SparseRows"]) -> "SparseRows":
        """The rows of these, one after another."""
        indptr = bounds_of(np.concatenate([np.diff(part.indptr) for part in parts]))
        ids = np.concatenate([part.ids for part in parts])
        if all(part.values is None for part in parts):
            return cls(indptr, ids, None)
        return cls(indptr, ids, np.concatenate([part.entries()[2] for part in parts]))

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The token, the attribute and the value of each entry."""
        tokens = np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))
        return tokens, self.ids, np.ones(len(self.ids)) if self.values is None else self.values


@dataclass(eq=False)
class Rows:
    """A batch's attributes: `n_dense` columns in arrays, then the others in a sparse block.

    Either part may be missing. The arrays stay as they came, and are never copied whole.
    """

    batch: Ragged
    n_columns: int
    sparse: SparseRows | None = None  # its ids count from the first column, dense or not
    arrays: Sequence[np.ndarray] | None = None  # (length, n_dense) for each sequence
    n_dense: int = 0
    mentioned: SparseRows | None = None  # as `sparse`, with the attributes that were 0 or False

    @cached_property
    def all_sparse(self) -> SparseRows:
        """Every column in the sparse form, for the kernels that take no dense block."""
        if self.sparse and not self.n_dense:
            return self.sparse
        of_arrays = SparseRows.of_matrix(self.dense(0, len(self.batch)))
        if not self.sparse:
            return of_arrays
        both = zip(of_arrays.entries(), self.sparse.entries(), strict=True)
        tokens, ids, values = map(np.concatenate, both)
        order = np.argsort(tokens, kind="stable")
        return SparseRows.of_entries(self.batch.n_tokens, tokens[order], ids[order], values[order])

    def of_sequences(self, sequences: np.ndarray) -> "Rows":
        """The rows of these sequences, in their order."""
        tokens = self.batch.tokens_of(sequences)
        return Rows(
            batch=Ragged(bounds_of(self.batch.lengths[sequences])),
            n_columns=self.n_columns,
            sparse=None if self.sparse is None else self.sparse.of_tokens(tokens),
            arrays=self._arrays_of(sequences),
            n_dense=self.n_dense,
            mentioned=None if self.mentioned is None else self.mentioned.of_tokens(tokens),
        )

    def cut_at(self, tokens: np.ndarray) -> "Rows":
        """The same tokens, with a new sequence starting at each of these."""
        batch = Ragged(np.sort(np.concatenate([self.batch.offsets, tokens])))
        if isinstance(self.arrays, Lookups):
            return replace(self, batch=batch, arrays=replace(self.arrays, batch=batch))
        arrays = self.arrays and batch.split(np.concatenate(self.arrays))
        return replace(self, batch=batch, arrays=arrays)

    def dense(self, start: int, stop: int) -> np.ndarray:
        """The dense block of the sequences from `start` up to `stop`, as (tokens, n_dense)."""
        if isinstance(self.arrays, Lookups):
            return self.arrays.matrix(start, stop)
        some = (self.arrays or [])[start:stop]
        return np.concatenate([np.empty((0, self.n_dense)), *some], dtype=np.float64)

    def dense_times(self, weights: np.ndarray) -> np.ndarray:
        """The product of the dense block and a matrix."""
        if isinstance(self.arrays, Lookups):
            return self.arrays.times(weights)
        return np.concatenate([block @ weights for block in self.dense_blocks()])

    def _arrays_of(self, sequences: np.ndarray) -> Sequence[np.ndarray] | None:
        if isinstance(self.arrays, Lookups):
            return self.arrays.of_sequences(sequences)
        return None if self.arrays is None else [self.arrays[number] for number in sequences]

    def dense_blocks(self) -> Iterator[np.ndarray]:
        """The whole dense block, a few sequences at a time."""
        for start, stop in self.batch.blocks(_BLOCK_CELLS // self.n_dense + 1):
            yield self.dense(start, stop)


def concatenate(parts: Sequence[Rows]) -> Rows:
    """The sequences of batches that have the same columns, one after another."""
    if len(parts) == 1:
        return parts[0]
    batch = Ragged(bounds_of(np.concatenate([part.batch.lengths for part in parts])))
    joined = Rows(batch, parts[0].n_columns)
    if any(part.n_dense != parts[0].n_dense for part in parts):  # some were mostly zeros
        return replace(joined, sparse=SparseRows.joined([part.all_sparse for part in parts]))
    if blocks := [part.arrays for part in parts if isinstance(part.arrays, Lookups)]:
        joined = replace(joined, arrays=Lookups.joined(batch, blocks), n_dense=parts[0].n_dense)
    elif parts[0].n_dense:
        arrays = [array for part in parts for array in part.arrays or ()]
        joined = replace(joined, arrays=arrays, n_dense=parts[0].n_dense)
    if sparse := [part.sparse for part in parts if part.sparse]:
        joined.sparse = SparseRows.joined(sparse)
    if any(part.mentioned for part in parts):
        both = zip(parts, sparse, strict=True)
        joined.mentioned = SparseRows.joined([part.mentioned or own for part, own in both])
    return joined
