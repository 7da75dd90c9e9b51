"""Trees that score rows of levels. Each leaf holds a score for every class."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from structseq._ext.trees import add_leaves
from structseq._util.errors import InputError
from structseq.storage import Stored


class Splits(NamedTuple):
    """A row goes right at a node if its level in `column` is from `low` to `high`.

    Trees are full: node n has the children 2n + 1 and 2n + 2. A node that should not split has
    a test that every row passes.
    """

    column: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class Forest(Stored):
    """The fields of each tree's `Splits`, as (trees, nodes), and its (trees, leaves, classes)."""

    column: np.ndarray
    low: np.ndarray
    high: np.ndarray
    leaves: np.ndarray

    @classmethod
    def of(cls, splits: list[Splits], leaves: list[np.ndarray]) -> Self:
        column, low, high = map(np.stack, zip(*splits, strict=True))
        return cls(column, low, high, np.stack(leaves))

    @classmethod
    def joined(cls, forests: list["Forest"], factor: float) -> Self:
        """The forest whose scores are the sum of theirs, times a factor."""
        fields = ((each.column, each.low, each.high, each.leaves) for each in forests)
        column, low, high, leaves = map(np.concatenate, zip(*fields, strict=True))
        return cls(column, low, high, (factor * leaves).astype(np.float32))

    def _check(self) -> None:
        n_trees, n_leaves, _ = self.leaves.shape
        shapes = {self.column.shape, self.low.shape, self.high.shape}
        if (
            shapes != {(n_trees, n_leaves - 1)}
            or n_leaves.bit_count() != 1
            or self.column.min() < 0
        ):
            raise InputError("the arrays of its trees do not fit together")

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        types = np.int32, np.uint8, np.uint8, np.float32
        arrays = self.column, self.low, self.high, self.leaves
        return tuple(map(np.ascontiguousarray, arrays, types))

    @cached_property
    def _width(self) -> int:
        return int(self.column.max()) + 1

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """The sum of the leaves that each row reaches: (rows, classes)."""
        if rows.shape[1] < self._width:
            raise InputError("the model is damaged: its trees test a column that it does not have")
        scores = np.zeros((len(rows), self.leaves.shape[2]), np.float32)
        column, low, high, leaves = self._arrays
        add_leaves(np.ascontiguousarray(rows), column, low, high, leaves, scores)
        return scores.astype(float)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Of each row."""
    p = scores - scores.max(axis=1, keepdims=True)
    np.exp(p, out=p)
    p /= p.sum(axis=1, keepdims=True)
    return p


def sigmoid(scores: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(scores, -60)))
