"""A dense block of attributes whose rows are looked up in tables, and never written out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from structseq.data.sequences import Ragged, bounds_of


class Lookup(NamedTuple):
    """Token t has the values `table[rows[t]]`."""

    table: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Lookups(Sequence[np.ndarray]):
    """A `(length, width)` array for each sequence, in which the parts stand side by side.

    Words repeat, so a product with this block is taken once for each row of a table.
    """

    batch: Ragged
    parts: tuple[Lookup, ...]

    @classmethod
    def of_matrix(cls, batch: Ragged, matrix: np.ndarray) -> "Lookups":
        """From a row for each token."""
        return cls(batch, (Lookup(matrix, np.arange(len(matrix))),))

    @classmethod
    def joined(cls, batch: Ragged, blocks: Sequence["Lookups"]) -> "Lookups":
        """The tokens of blocks that have the same parts, one after another."""
        parts = []
        for lookups in zip(*(block.parts for block in blocks), strict=True):
            tables, indices = zip(*lookups, strict=True)
            shifts = bounds_of(np.array(list(map(len, tables))))
            parts.append(Lookup(np.vstack(tables), np.hstack(list(map(np.add, indices, shifts)))))
        return cls(batch, tuple(parts))

    @property
    def width(self) -> int:
        return sum(table.shape[1] for table, _ in self.parts)

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, number: Any) -> Any:
        number = range(len(self))[number]
        return self.matrix(number, number + 1)

    def matrix(self, start: int, stop: int) -> np.ndarray:
        """The rows of the sequences from `start` up to `stop`."""
        tokens = slice(*self.batch.offsets[[start, stop]])
        return np.hstack([table[index[tokens]] for table, index in self.parts])

    def of_sequences(self, sequences: np.ndarray) -> "Lookups":
        """These sequences, with only the rows that they need."""
        tokens, parts = self.batch.tokens_of(sequences), []
        for table, index in self.parts:
            needed, places = np.unique(index[tokens], return_inverse=True)
            parts.append(Lookup(table[needed], places))
        return Lookups(Ragged(bounds_of(self.batch.lengths[sequences])), tuple(parts))

    def times(self, weights: np.ndarray) -> np.ndarray:
        """block @ weights."""
        terms = ((table @ rows).take(index, axis=0) for (table, index), rows in self._with(weights))
        product = next(terms)
        for term in terms:
            product += term
        return product

    def transposed_times(self, by_token: np.ndarray) -> np.ndarray:
        """block.T @ by_token."""
        summers = zip(self.parts, self._summers, strict=True)
        return np.vstack([table.T @ (summer @ by_token) for (table, _), summer in summers])

    def totals(self) -> np.ndarray:
        """For each column, the count of values that are not 0, their sizes' sum and squares'."""
        found = []
        for table, index in self.parts:
            uses, sizes = np.bincount(index, minlength=len(table)).astype(float), np.abs(table)
            found.append([uses @ (sizes > 0), uses @ sizes, uses @ np.square(sizes)])
        return np.hstack(found)

    def _with(self, weights: np.ndarray) -> Iterator[tuple[Lookup, np.ndarray]]:
        ends = np.cumsum([table.shape[1] for table, _ in self.parts])
        return zip(self.parts, np.split(weights, ends[:-1]), strict=True)

    @cached_property
    def _summers(self) -> list[Any]:
        return [summing_by(index, len(table)) for table, index in self.parts]


def summing_by(index: np.ndarray, n_rows: int, dtype: type = np.float64) -> Any:
    """The sparse matrix whose product with some rows adds up those that have the same index."""
    from scipy.sparse import csc_array

    ones: np.ndarray = np.ones(len(index), dtype)
    return csc_array((ones, index, np.arange(len(index) + 1)), (n_rows, len(index)))
