"""The factors that are sampled beside a base model: label features, and further hidden chains."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq.data.labels import Targets
from structseq.data.rows import Rows
from structseq.model.layout import Layout
from structseq.model.scoring import Scorer
from structseq.model.spaces import TOKENS, HiddenStates
from structseq.model.terms import Shape, Terms, check_terms
from structseq.storage import Stored

if TYPE_CHECKING:
    from structseq._ext.portable import Expert as ExpertKernel

MAX_OFFSET = 10_000
LABELS = "labels"  # the name of a `FeatureExpert`'s first term
FEWER_FEATURES = "Use fewer label features or offsets."

_OUTSIDE = 2  # further labels, for the places before and after a sequence


@dataclass(frozen=True, eq=False)
class Expert(Stored):
    """A factor with hidden variables, which are independent of the others' given the labels."""

    n_labels: int
    terms: Terms

    @property
    def layout(self) -> Layout:
        raise NotImplementedError

    @property
    def weights(self) -> np.ndarray:
        """The terms' values, as the layout has them."""
        raise NotImplementedError

    @property
    def cost(self) -> int:
        """A rough count of the operations on a token in one sweep."""
        raise NotImplementedError

    def bind(
        self, rows: Rows, labels: np.ndarray, weights: np.ndarray, units: np.ndarray | None
    ) -> "Callable[[], ExpertKernel]":
        """A maker of kernels that read the current labels and weights from these arrays."""
        raise NotImplementedError

    def check(self, n_attributes: int) -> None:
        """Refuse a stored expert that the kernels could not use safely."""
        raise NotImplementedError

    def holding(self, terms: Terms) -> Self:
        return replace(self, terms=terms)


@dataclass(frozen=True, eq=False)
class FeatureExpert(Expert):
    """A group of label features. Every term has a column for each feature.

    The rows of the first term are the bias and then, for each offset, one for each label. Each
    further term holds the weights of the attributes at one of the `observation_offsets`.
    """

    offsets: tuple[int, ...]
    observation_offsets: tuple[int, ...]

    @staticmethod
    def shapes(
        n_features: int, n_labels: int, n_offsets: int, observation_offsets: tuple[int, ...]
    ) -> dict[str, Shape]:
        shapes = {LABELS: Shape(1 + n_offsets * (n_labels + _OUTSIDE), n_features)}
        for offset in observation_offsets:
            shapes[f"observations[{offset}]"] = Shape(1, n_features)
        return shapes

    @property
    def n_features(self) -> int:
        return self.terms[LABELS].n_columns

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.terms, self.n_features)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.layout.new_buffer(self.terms)

    @property
    def cost(self) -> int:
        return self.layout.padded * len(self.offsets) * (self.n_labels + 8)

    def label_weights(self) -> np.ndarray:
        """W, as (features, offsets, labels)."""
        without_bias = self.terms[LABELS].constants()[1:]
        by_offset = without_bias.reshape(len(self.offsets), self.n_labels + _OUTSIDE, -1)
        return by_offset[:, : self.n_labels].transpose(2, 0, 1)

    def bind(
        self, rows: Rows, labels: np.ndarray, weights: np.ndarray, units: np.ndarray | None
    ) -> "Callable[[], ExpertKernel]":
        layout = self.layout
        n_windows = rows.batch.longest + max(self.offsets) - min(self.offsets)
        check_memory(32 * n_windows * layout.padded, "The label features' windows", FEWER_FEATURES)
        return partial(
            layout.kernels.FeatureExpert,
            batch=rows.batch,
            labels=labels,
            n_labels=self.n_labels,
            n=self.n_features,
            offsets=np.array(self.offsets, np.int32),
            observation_offsets=np.array(self.observation_offsets, np.int32),
            tables=[layout.table(name, rows, units) for name in self.terms if name != LABELS],
            weights=weights,
        )

    def check(self, n_attributes: int) -> None:
        check_window(self.n_features, self.offsets, self.observation_offsets)
        shapes = self.shapes(
            self.n_features, self.n_labels, len(self.offsets), self.observation_offsets
        )
        check_terms(self.terms, shapes, n_attributes)
        if len(self.terms[LABELS].values) != shapes[LABELS].n_constants * self.n_features:
            raise ValueError("its label features lack weights")


@dataclass(frozen=True, eq=False)
class ChainExpert(Expert):
    """One hidden chain, with the terms of an HRF."""

    @cached_property
    def space(self) -> HiddenStates:
        return HiddenStates(self.n_labels, chains=(self.terms[TOKENS].n_columns,))

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.space, self.terms)

    @property
    def layout(self) -> Layout:
        return self.scorer.layout

    @property
    def weights(self) -> np.ndarray:
        return self.scorer.weights

    @property
    def cost(self) -> int:
        return self.layout.padded * 8 * (self.space.n_states + self.n_labels)

    def bind(
        self, rows: Rows, labels: np.ndarray, weights: np.ndarray, units: np.ndarray | None
    ) -> "Callable[[], ExpertKernel]":
        targets = Targets(labels, np.eye(self.n_labels, dtype=bool))
        problem = self.scorer.problem(rows, targets, units)._replace(weights=weights)
        return partial(self.layout.kernels.ChainExpert, problem)

    def check(self, n_attributes: int) -> None:
        self.space._check()
        check_terms(self.terms, self.space.shapes, n_attributes)


def check_window(n_features: Any, offsets: Any, observation_offsets: Any) -> None:
    """Check the size and the reach of a group of label features."""
    check_integer("n_features", n_features)
    _check_offsets("offsets", offsets)
    if not len(offsets):
        raise ValueError("offsets is empty. Give at least one, as in offsets=range(5).")
    _check_offsets("observation_offsets", observation_offsets)


def _check_offsets(name: str, offsets: Any) -> None:
    if not isinstance(offsets, list | tuple | range | np.ndarray):
        raise TypeError(f"{name} must be a list of integers, such as range(5), not {offsets!r:.40}")
    for offset in offsets:
        check_integer(f"each of {name}", offset, low=-MAX_OFFSET, high=MAX_OFFSET)
    if len(set(offsets)) < len(offsets):
        raise ValueError(f"{name}={offsets!r:.60} has a repeat. Give each offset once.")
