"""A term of a model: a sparse matrix of weights, and the choice of which weights it has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structseq._util.checks import check_memory
from structseq.taggers import sparse

_BYTES_A_WEIGHT = 200  # the optimiser's vectors and the threads' gradients
_SHRINK = "Use fewer edge_features, a higher min_count, all_pairs=False or fewer states."


class Term(NamedTuple):
    """Compressed rows: `n_constants` that every token has, then one for each attribute."""

    indptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    n_columns: int
    n_constants: int

    @classmethod
    def of(cls, matrix: Any, n_constants: int) -> Term:
        matrix = sparse.csr_array(matrix)
        matrix.sum_duplicates()
        indices = (each.astype(np.int32, copy=False) for each in (matrix.indptr, matrix.indices))
        values = matrix.data.astype(np.float64, copy=False)
        return cls(*indices, values, int(matrix.shape[1]), n_constants)  # type: ignore[call-arg]

    @property
    def matrix(self) -> sparse.csr_array:
        shape = len(self.indptr) - 1, self.n_columns
        return sparse.csr_array((self.values, self.columns, self.indptr), shape)

    @property
    def rows(self) -> np.ndarray:
        """The row of each weight."""
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))

    @property
    def keys(self) -> np.ndarray:
        """The place of each weight in the full matrix, in rising order."""
        return self.rows * self.n_columns + self.columns

    def holding(self, values: np.ndarray) -> Term:
        return self._replace(values=values)

    def tied(self, tie: sparse.csr_array | None) -> Term:
        """The term in which each column gives its weight to the columns in its row of `tie`."""
        return self if tie is None else Term.of(self.matrix @ tie, self.n_constants)

    def check(self, n_constants: int, n_columns: int, n_attributes: int) -> None:
        """Refuse a stored term of another shape, or with an index that is out of range."""
        n_rows = len(self.indptr) - 1 - n_constants
        types = self.indptr.dtype, self.columns.dtype, self.values.dtype
        shapes = self.indptr.ndim, self.values.ndim, self.columns.shape
        if (
            (self.n_constants, self.n_columns) != (n_constants, n_columns)
            or n_rows not in (0, n_attributes)
            or types != (np.int32, np.int32, np.float64)
            or shapes != (1, 1, self.values.shape)
        ):
            raise ValueError("its weights have the wrong shape")
        ends = self.indptr[0], self.indptr[-1]
        if ends != (0, len(self.values)) or (self.indptr[1:] < self.indptr[:-1]).any():
            raise ValueError("the rows of its weights are out of order")
        if not ((self.columns >= 0) & (self.columns < n_columns)).all():
            raise ValueError("some of its weights are in no column")
        if not np.isfinite(self.values).all():
            raise ValueError("some of its weights are not finite")

    def without_zeros(self) -> Term:
        matrix = self.matrix.copy()
        matrix.eliminate_zeros()
        return Term.of(matrix, self.n_constants)


def with_values(terms: Sequence[Term], values: np.ndarray) -> list[Term]:
    """The terms, holding one flat vector of weights between them."""
    ends = np.cumsum([len(term.values) for term in terms])
    return list(map(Term.holding, terms, np.split(values, ends[:-1])))


def check_size(n_weights: float, remedy: str = _SHRINK) -> None:
    """Refuse a model that cannot be trained in this machine's memory, or indexed by the kernel."""
    check_memory(_BYTES_A_WEIGHT * n_weights, f"Training {n_weights:,} weights", remedy)
    if n_weights >= 2**31:
        raise ValueError(f"{n_weights:,} weights are more than the limit of 2**31. {remedy}")
