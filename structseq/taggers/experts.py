"""The factors that are sampled beside a base model: label features, and further hidden chains."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq.data.labels import Targets
from structseq.storage import Storable
from structseq.taggers.layout import Layout
from structseq.taggers.rows import Rows
from structseq.taggers.scoring import Scorer
from structseq.taggers.structure import Structure
from structseq.taggers.support import new_term
from structseq.taggers.terms import Term, check_size

MAX_OFFSET = 10_000
_FEWER = "Use fewer label features or offsets."


class LabelFeatures(Storable):
    """A group of binary hidden features, repeated at every position t.

    A feature's input is
        b + sum_k W_k[y_{t + offsets[k]}] + sum_k theta_k . x_{t + observation_offsets[k]}.
    Windows overhang the ends of a sequence, where they read a learnt padding label.
    """

    def __init__(
        self,
        n_features: int = 10,
        offsets: Collection[int] = range(5),
        observation_offsets: Collection[int] | None = None,
    ) -> None:
        self.n_features = n_features
        self.offsets = offsets
        self.observation_offsets = observation_offsets

    def _check_parameters(self) -> None:
        check_integer("n_features", self.n_features)
        _check_offsets("offsets", self.offsets)
        if not len(self.offsets):
            raise ValueError("offsets is empty. Give at least one, as in offsets=range(5).")
        if self.observation_offsets is not None:
            _check_offsets("observation_offsets", self.observation_offsets)

    def _new_expert(self, n_labels: int, rows: Rows, wanted: np.ndarray) -> "FeatureExpert":
        n, seen = (
            int(self.n_features),
            () if self.observation_offsets is None else self.observation_offsets,
        )
        n_rows = 1 + len(self.offsets) * (n_labels + 2)
        check_size(n * (n_rows + len(seen) * int(wanted.sum())), _FEWER)
        terms = [Term.of(np.ones((n_rows, n)), n_rows)]
        terms += [new_term(rows, np.zeros((1, n), bool), wanted) for _ in seen]
        return FeatureExpert(n_labels, [*map(int, self.offsets)], [*map(int, seen)], terms)


class FeatureExpert:
    """The weights of a group of label features: those of the labels, then of each observation."""

    def __init__(
        self, n_labels: int, offsets: list[int], observed: list[int], terms: Sequence[Term]
    ) -> None:
        self.n_labels, self.offsets, self.observed, self.terms = n_labels, offsets, observed, terms
        self.layout = Layout(terms, terms[0].n_columns)
        self.weights = self.layout.new_buffer()
        self.weights[self.layout.slots] = np.concatenate([term.values for term in terms])

    @classmethod
    def restore(cls, n_labels: int, n_attributes: int, terms: list[Term], *shape: Any) -> Any:
        offsets, observed = shape
        LabelFeatures(n := terms[0].n_columns, offsets, observed)._check_parameters()
        constants = [1 + len(offsets) * (n_labels + 2)] + [1] * len(observed)
        for term, n_constants in zip(terms, constants, strict=True):
            term.check(n_constants, n, n_attributes)
        if len(terms[0].values) != constants[0] * n:
            raise ValueError("its label features lack weights")
        return cls(n_labels, offsets, observed, terms)

    @property
    def shape(self) -> list[Any]:
        return [self.offsets, self.observed]

    @property
    def cost(self) -> int:
        return self.layout.padded * len(self.offsets) * (self.n_labels + 8)

    @property
    def label_weights(self) -> np.ndarray:
        """W, as (features, offsets, labels)."""
        rows = self.terms[0].matrix[1:].toarray().reshape(len(self.offsets), self.n_labels + 2, -1)
        return rows[:, :-2].transpose(2, 0, 1)

    def holding(self, terms: Sequence[Term]) -> "FeatureExpert":
        return FeatureExpert(self.n_labels, self.offsets, self.observed, terms)

    def bind(self, rows: Rows, labels: np.ndarray, units: np.ndarray | None) -> Callable[[], Any]:
        """A maker of kernels that read their labels from this array."""
        n_windows = rows.batch.longest + max(self.offsets) - min(self.offsets)
        check_memory(32 * n_windows * self.layout.padded, "The label features' windows", _FEWER)
        tables = [self.layout.table(term, rows, units) for term in range(1, len(self.terms))]
        offsets = (np.array(each, np.int32) for each in self.shape)
        sizes = self.n_labels, self.layout.block
        kernel = self.layout.kernels.FeatureExpert
        return partial(kernel, rows.batch, labels, *sizes, *offsets, tables, self.weights)


class ChainExpert:
    """The weights of one hidden chain."""

    def __init__(self, n_labels: int, terms: Sequence[Term]) -> None:
        self.n_labels, self.terms = n_labels, terms
        self.scorer = Scorer(Structure(n_labels, chains=(terms[0].n_columns,)), terms)
        self.layout, self.weights = self.scorer.layout, self.scorer.weights
        self.shape: list[Any] = []
        self.cost = self.layout.padded * 8 * (self.layout.block + n_labels)

    @classmethod
    def restore(cls, n_labels: int, n_attributes: int, terms: list[Term]) -> Any:
        Structure(n_labels, chains=(terms[0].n_columns,)).check(terms, n_labels, n_attributes)
        return cls(n_labels, terms)

    def holding(self, terms: Sequence[Term]) -> "ChainExpert":
        return ChainExpert(self.n_labels, terms)

    def bind(self, rows: Rows, labels: np.ndarray, units: np.ndarray | None) -> Callable[[], Any]:
        """A maker of kernels that read their labels from this array."""
        targets = Targets(labels, np.eye(self.n_labels, dtype=bool))
        return partial(self.layout.kernels.ChainExpert, self.scorer.problem(rows, targets, units))


Expert = FeatureExpert | ChainExpert


def _check_offsets(name: str, offsets: Any) -> None:
    if not isinstance(offsets, list | tuple | range | np.ndarray):
        raise TypeError(f"{name} must be a list of integers, such as range(5), not {offsets!r:.40}")
    for offset in offsets:
        check_integer(f"each of {name}", offset, low=-MAX_OFFSET, high=MAX_OFFSET)
    if len(set(offsets)) < len(offsets):
        raise ValueError(f"{name}={offsets!r:.60} has a repeat. Give each offset once.")
