"""A term of a model: a sparse matrix of weights, with a row for each attribute."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from structseq._util.checks import check_memory
from structseq._util.errors import InputError
from structseq.storage import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BYTES_A_WEIGHT = 110  # the optimiser's vectors and two threads' gradients
SHRINK = "Use fewer edge_features, a higher min_count, all_pairs=False or fewer states."


class Shape(NamedTuple):
    """A term's rows that belong to no attribute, and its columns."""

    n_constants: int
    n_columns: int


@dataclass(frozen=True, eq=False)
class Term(Stored):
    """Row r has the weights `values[indptr[r]:indptr[r + 1]]`, in the `columns` at those places.

    The first `n_constants` rows need no attribute: a bias, for one. Then comes a row for every
    attribute or, if the term reads none, for none. A weight that a term lacks is 0 for good.
    """

    indptr: np.ndarray  # int32
    columns: np.ndarray  # int32, rising within a row
    values: np.ndarray
    n_columns: int
    n_constants: int

    @classmethod
    def of_keys(cls, keys: np.ndarray, n_rows: int, shape: Shape) -> Self:
        """A term with a weight of 0 at each of the rising `keys`."""
        rows, columns = np.divmod(keys, shape.n_columns)
        indptr = np.searchsorted(rows, np.arange(n_rows + 1))
        return cls(
            indptr=indptr.astype(np.int32),
            columns=columns.astype(np.int32),
            values=np.zeros(len(keys)),
            n_columns=shape.n_columns,
            n_constants=shape.n_constants,
        )

    @classmethod
    def of_constants(cls, mask: np.ndarray) -> Self:
        """A term that reads no attribute, with a weight of 0 wherever the 2-D mask is true."""
        return cls.of_keys(np.flatnonzero(mask), len(mask), Shape(*mask.shape))

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def n_attributes(self) -> int:
        return self.n_rows - self.n_constants

    @property
    def rows(self) -> np.ndarray:
        """The row of each weight."""
        return np.repeat(np.arange(self.n_rows), np.diff(self.indptr))

    @property
    def keys(self) -> np.ndarray:
        """The place of each weight in the full matrix: row * n_columns + column."""
        return self.rows * self.n_columns + self.columns

    @property
    def matrix(self) -> "csr_array":
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns, self.indptr), (self.n_rows, self.n_columns))

    def constants(self) -> np.ndarray:
        """The constant rows, as an array of (n_constants, n_columns)."""
        bounds = self.indptr[: self.n_constants + 1]
        rows = np.repeat(np.arange(self.n_constants), np.diff(bounds))
        array = np.zeros((self.n_constants, self.n_columns))
        array[rows, self.columns[: len(rows)]] = self.values[: len(rows)]
        return array

    def at(self, row: int, column: int) -> float:
        """One entry of the full matrix."""
        here = slice(self.indptr[row], self.indptr[row + 1])
        return float(self.values[here][self.columns[here] == column].sum())

    def with_values(self, values: np.ndarray) -> Self:
        return replace(self, values=values)

    def plus_row(self, row: int, added: np.ndarray) -> Self:
        """The term with these numbers added to one row, which gains any weights that it needs."""
        start, stop = self.indptr[row : row + 2]
        columns = np.union1d(self.columns[start:stop], np.flatnonzero(added)).astype(np.int32)
        sums = added.copy()
        sums[self.columns[start:stop]] += self.values[start:stop]
        indptr = self.indptr.copy()
        indptr[row + 1 :] += len(columns) - (stop - start)
        return replace(
            self,
            indptr=indptr,
            columns=np.concatenate([self.columns[:start], columns, self.columns[stop:]]),
            values=np.concatenate([self.values[:start], sums[columns], self.values[stop:]]),
        )

    def without_zeros(self) -> Self:
        kept = self.values != 0
        n_before = np.concatenate([[0], np.cumsum(kept)]).astype(np.int32)
        return replace(
            self, indptr=n_before[self.indptr], columns=self.columns[kept], values=self.values[kept]
        )

    def select_attributes(self, kept: np.ndarray) -> Self:
        """The term with rows only for the attributes that this mask marks."""
        if not self.n_attributes:
            return self
        rows = np.concatenate([np.ones(self.n_constants, bool), kept])
        sizes = np.diff(self.indptr)
        weights = np.repeat(rows, sizes)
        indptr = np.concatenate([[0], np.cumsum(sizes[rows])]).astype(np.int32)
        return replace(
            self, indptr=indptr, columns=self.columns[weights], values=self.values[weights]
        )

    def check(self, shape: Shape, n_attributes: int) -> None:
        """Refuse a stored term of another shape, or with an index that is out of range."""
        if (
            Shape(self.n_constants, self.n_columns) != shape
            or self.n_attributes not in (0, n_attributes)
            or (self.indptr.dtype, self.columns.dtype) != (np.int32, np.int32)
            or self.values.dtype != np.float64
            or (self.indptr.ndim, self.values.ndim) != (1, 1)
            or self.columns.shape != self.values.shape
        ):
            raise InputError("its weights have the wrong shape")
        ends = self.indptr[0], self.indptr[-1]
        if ends != (0, len(self.values)) or (self.indptr[1:] < self.indptr[:-1]).any():
            raise InputError("the rows of its weights are out of order")
        if not ((self.columns >= 0) & (self.columns < self.n_columns)).all():
            raise InputError("some of its weights are in no column")
        if not np.isfinite(self.values).all():
            raise InputError("some of its weights are not finite")


Terms = Mapping[str, Term]  # by name; a flat vector of their weights follows this order


def flat_values(terms: Terms) -> np.ndarray:
    return np.concatenate([term.values for term in terms.values()])


def with_values(terms: Terms, values: np.ndarray) -> Terms:
    """The inverse of `flat_values`."""
    ends = np.cumsum([len(term.values) for term in terms.values()])
    parts = np.split(values, ends[:-1])
    return {name: terms[name].with_values(part) for name, part in zip(terms, parts, strict=True)}


def select_attributes(terms: Terms, kept: np.ndarray) -> Terms:
    return {name: term.select_attributes(kept) for name, term in terms.items()}


def weighted_attributes(terms: Terms, n_attributes: int) -> np.ndarray:
    """A mask of the attributes that have a weight other than 0."""
    weighted = np.zeros(n_attributes, bool)
    for term in terms.values():
        attributes = term.rows[term.values != 0] - term.n_constants
        weighted[attributes[attributes >= 0]] = True
    return weighted


def check_terms(terms: Terms, shapes: Mapping[str, Shape], n_attributes: int) -> None:
    """Refuse stored terms that the kernels, which check no index, could not use safely."""
    if list(terms) != list(shapes):
        raise InputError(f"its weights are not those of {', '.join(shapes)}")
    for name, term in terms.items():
        term.check(shapes[name], n_attributes)


def check_size(n_weights: float, remedy: str = SHRINK) -> None:
    """Refuse a model that cannot be trained in this machine's memory, or indexed by the kernel."""
    check_memory(BYTES_A_WEIGHT * n_weights, f"Training {n_weights:,} weights", remedy)
    if n_weights >= 2**31:
        raise InputError(f"{n_weights:,} weights are more than the limit of 2**31. {remedy}")
