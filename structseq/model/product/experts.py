"""The factors beside a base model: label features, layers above them, and further hidden chains."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq._util.errors import InputError, InputTypeError
from structseq.data.labels import Targets
from structseq.data.rows import Rows
from structseq.model.chain.layout import Layout
from structseq.model.chain.scoring import Scorer
from structseq.model.chain.spaces import TOKENS, HiddenStates
from structseq.model.chain.terms import Shape, Terms, check_terms
from structseq.storage import Stored

if TYPE_CHECKING:
    from structseq._ext.portable import Expert as ExpertKernel

    # Makes one thread's kernel, given that of the expert before it.
    Maker = Callable[[ExpertKernel | None], ExpertKernel]

MAX_OFFSET = 10_000
LABELS = "labels"  # the name of the first term of a group of features
FEWER_FEATURES = "Use fewer label features or offsets."
N_OUTSIDE = 2  # further labels, for the places before and after a sequence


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
    ) -> "Maker":
        """A maker of kernels that read the current labels and weights from these arrays."""
        raise NotImplementedError

    def check(self, n_attributes: int) -> None:
        """Refuse a stored expert that the kernels could not use safely."""
        raise NotImplementedError

    def with_terms(self, terms: Terms) -> Self:
        return replace(self, terms=terms)


@dataclass(frozen=True, eq=False)
class FeatureGroup(Expert):
    """A group of binary features. Every term has a column for each feature.

    The rows of the first term are the bias and then, for each offset, one for each input. Each
    further term holds the weights of the attributes at one of the `observation_offsets`.
    """

    offsets: tuple[int, ...]
    observation_offsets: tuple[int, ...]

    @staticmethod
    def shapes(
        n_features: int, n_inputs: int, n_offsets: int, observation_offsets: tuple[int, ...]
    ) -> dict[str, Shape]:
        shapes = {LABELS: Shape(1 + n_offsets * n_inputs, n_features)}
        for offset in observation_offsets:
            shapes[f"observations[{offset}]"] = Shape(1, n_features)
        return shapes

    @property
    def n_features(self) -> int:
        return self.terms[LABELS].n_columns

    @property
    def n_inputs(self) -> int:
        """The rows of weights at each offset."""
        raise NotImplementedError

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.terms, self.n_features)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.layout.new_buffer(self.terms)

    @property
    def cost(self) -> int:
        return self.layout.padded * len(self.offsets) * (self.n_inputs + 6)

    def check(self, n_attributes: int) -> None:
        check_window(self.n_features, self.offsets, self.observation_offsets)
        shapes = self.shapes(
            self.n_features, self.n_inputs, len(self.offsets), self.observation_offsets
        )
        check_terms(self.terms, shapes, n_attributes)
        if len(self.terms[LABELS].values) != shapes[LABELS].n_constants * self.n_features:
            raise InputError("its label features lack weights")

    def _arguments(
        self, rows: Rows, weights: np.ndarray, units: np.ndarray | None
    ) -> dict[str, Any]:
        """What the kernel of any group is made from."""
        layout = self.layout
        n_windows = rows.batch.longest + max(self.offsets) - min(self.offsets)
        check_memory(64 * n_windows * layout.padded, "The label features' windows", FEWER_FEATURES)
        return {
            "batch": rows.batch,
            "n": self.n_features,
            "offsets": np.array(self.offsets, np.int32),
            "observation_offsets": np.array(self.observation_offsets, np.int32),
            "tables": [layout.table(name, rows, units) for name in self.terms if name != LABELS],
            "weights": weights,
        }


@dataclass(frozen=True, eq=False)
class FeatureExpert(FeatureGroup):
    """Features of the labels, whose values are sampled."""

    _kernel: ClassVar[str] = "FeatureExpert"

    @property
    def n_inputs(self) -> int:
        return self.n_labels + N_OUTSIDE

    def label_weights(self) -> np.ndarray:
        """W, as (features, offsets, labels)."""
        without_bias = self.terms[LABELS].constants()[1:]
        by_offset = without_bias.reshape(len(self.offsets), self.n_inputs, -1)
        return by_offset[:, : self.n_labels].transpose(2, 0, 1)

    def bind(
        self, rows: Rows, labels: np.ndarray, weights: np.ndarray, units: np.ndarray | None
    ) -> "Maker":
        kind = getattr(self.layout.kernels, self._kernel)
        arguments = self._arguments(rows, weights, units)
        return lambda _: kind(labels=labels, n_labels=self.n_labels, **arguments)


@dataclass(frozen=True, eq=False)
class SummedExpert(FeatureExpert):
    """Features whose labels one edge of a chain tells, which are summed out into its scores."""

    _kernel = "SummedExpert"

    @property
    def cost(self) -> int:
        return self.layout.padded * self.n_labels ** len(self.offsets)

    @property
    def span(self) -> int:
        return max(self.offsets) - min(self.offsets) + 1


@dataclass(frozen=True, eq=False)
class CollapsedExpert(FeatureExpert):
    """Features of one label under a further layer, which are summed out when labels are drawn."""

    _kernel = "CollapsedExpert"

    def check(self, n_attributes: int) -> None:
        super().check(n_attributes)
        if len(self.offsets) > 1:
            raise InputError("its collapsed label features are too wide")


@dataclass(frozen=True, eq=False)
class UpperExpert(FeatureGroup):
    """Features of the `n_below` features of the expert before it."""

    n_below: int

    @property
    def n_inputs(self) -> int:
        return self.n_below

    @property
    def fan_in(self) -> int:
        """The features below that one of these reads."""
        return len(self.offsets) * self.n_below

    def bind(
        self, rows: Rows, labels: np.ndarray, weights: np.ndarray, units: np.ndarray | None
    ) -> "Maker":
        arguments = self._arguments(rows, weights, units)

        def make(below: "ExpertKernel | None") -> "ExpertKernel":
            assert below is not None
            return self.layout.kernels.UpperExpert(below=below, **arguments)

        return make

    def fits_above(self, below: Expert | None) -> bool:
        if isinstance(below, SummedExpert) or not isinstance(below, FeatureGroup):
            return False
        return below.n_features == self.n_below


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
    ) -> "Maker":
        targets = Targets(labels, np.eye(self.n_labels, dtype=bool))
        problem = self.scorer.problem(rows, targets, units)._replace(weights=weights)
        return lambda _: self.layout.kernels.ChainExpert(problem)

    def check(self, n_attributes: int) -> None:
        self.space._check()
        check_terms(self.terms, self.space.shapes, n_attributes)


def check_window(n_features: Any, offsets: Any, observation_offsets: Any) -> None:
    """Check the size and the reach of a group of label features."""
    check_integer("n_features", n_features)
    _check_offsets("offsets", offsets)
    if not len(offsets):
        raise InputError("offsets is empty. Give at least one, as in offsets=range(5).")
    _check_offsets("observation_offsets", observation_offsets)


def _check_offsets(name: str, offsets: Any) -> None:
    if not isinstance(offsets, list | tuple | range | np.ndarray):
        raise InputTypeError(
            f"{name} must be a list of integers, such as range(5), not {offsets!r:.40}"
        )
    for offset in offsets:
        check_integer(f"each of {name}", offset, low=-MAX_OFFSET, high=MAX_OFFSET)
    if len(set(offsets)) < len(offsets):
        raise InputError(f"{name}={offsets!r:.60} has a repeat. Give each offset once.")
