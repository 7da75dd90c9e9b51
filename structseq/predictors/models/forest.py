"""Trees that score rows of levels. Each leaf holds a score for every class."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array, csr_array

from structseq.storage import Stored

_BLOCK_CELLS = 2**16  # of (rows, trees), so that a block stays in the cache


class Tests(NamedTuple):
    """A row goes right at a node if its level in `column` is from `low` to `high`.

    Trees are full: node n has the children 2n + 1 and 2n + 2. A node that should not split has
    a test that every row passes.
    """

    column: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class Forest(Stored):
    """The fields of each tree's `Tests`, as (trees, nodes), and its (trees, leaves, classes)."""

    column: np.ndarray
    low: np.ndarray
    high: np.ndarray
    leaves: np.ndarray

    @classmethod
    def of(cls, tests: list[Tests], leaves: list[np.ndarray]) -> Self:
        column, low, high = map(np.stack, zip(*tests, strict=True))
        return cls(column, low, high, np.stack(leaves))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """The sum of the leaves that each row reaches: (rows, classes)."""
        n_trees, n_leaves, n_classes = self.leaves.shape
        tests = Tests(self.column, self.low, self.high)
        leaves = self.leaves.reshape(-1, n_classes)
        scores = np.empty((len(rows), n_classes))
        n_rows = max(1, _BLOCK_CELLS // n_trees)
        for first in range(0, len(rows), n_rows):
            reached = reach(tests, rows[first : first + n_rows]) + n_leaves * np.arange(n_trees)
            scores[first : first + n_rows] = indicators(reached, len(leaves)) @ leaves
        return scores


def reach(tests: Tests, rows: np.ndarray) -> np.ndarray:
    """The leaf at which each row arrives in each tree: (rows, trees)."""
    column, low, high = map(np.atleast_2d, tests)
    n_trees, n_nodes = column.shape
    tree_starts = n_nodes * np.arange(n_trees)
    row_starts = rows.shape[1] * np.arange(len(rows))[:, None]
    nodes = np.zeros((len(rows), n_trees), np.intp)
    for _ in range(n_nodes.bit_length()):
        places = nodes + tree_starts
        levels = rows.take(row_starts + column.take(places))
        goes_right = (low.take(places) <= levels) & (levels <= high.take(places))
        nodes = 2 * nodes + 1 + goes_right
    return nodes - n_nodes


def indicators(places: np.ndarray, width: int) -> csr_array | csc_array:
    """A matrix of `width` columns with ones, in each row, at that row of `places`."""
    n_rows, per_row = places.shape
    ones = np.ones(places.size, np.float32)
    row_starts = per_row * np.arange(n_rows + 1, dtype=places.dtype)
    return csr_array((ones, places.ravel(), row_starts), shape=(n_rows, width))
