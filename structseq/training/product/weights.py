"""The weights of a product while they are learnt: one vector, and the buffers that follow it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structseq.model.chain.layout import Layout
from structseq.model.chain.terms import Terms, flat_values, with_values
from structseq.model.product.experts import Expert, SummedExpert, UpperExpert
from structseq.model.product.model import BoundProduct, ProductModel
from structseq.training.corpus.survey import Survey, TrainingSet

if TYPE_CHECKING:
    from structseq._ext.portable import Expert as ExpertKernel
    from structseq._ext.portable import ModelBatch


class _Part(NamedTuple):
    """The base or an expert, as far as it is learnt."""

    number: int | None  # among the experts; None for the base
    terms: Terms
    layout: Layout
    buffer: np.ndarray
    c2: float
    step_factor: float = 1.0


class ProductWeights:
    """A vector of the weights that are learnt, in the units of their attributes.

    The base's are among them if `base_c2` is given, and the summed experts' unless `only_sampled`.
    """

    def __init__(
        self,
        model: ProductModel,
        data: TrainingSet,
        c2: float,
        base_c2: float | None,
        only_sampled: bool = False,
    ) -> None:
        base, survey = model.base, data.survey
        has_summed = any(isinstance(expert, SummedExpert) for expert in model.experts)
        self.model, self.trains_base = model, base_c2 is not None
        self.trains_chain = self.trains_base or (has_summed and not only_sampled)
        self._parts: list[_Part] = []
        if self.trains_chain:  # a buffer of our own, and no dense block with a gradient apart
            scorer = replace(base, terms=_in_units(base.terms, survey), n_dense=0).whole_scorer
            problem = scorer.problem(data.rows, data.targets, survey.units)
        else:
            scorer = base.whole_scorer
            problem = scorer.problem(data.rows, data.targets)
        if base_c2 is not None:
            self._parts.append(_Part(None, base.terms, scorer.layout, scorer.weights, base_c2))
        self._scorer = scorer

        buffers = []
        for number, expert in enumerate(model.experts):
            buffers.append(expert.layout.new_buffer(_in_units(expert.terms, survey)))
            if not (only_sampled and isinstance(expert, SummedExpert)):
                part = _Part(
                    number, expert.terms, expert.layout, buffers[-1], c2, _step_factor(expert)
                )
                self._parts.append(part)
        self.bound = BoundProduct(scorer, problem, data.rows, model.experts, buffers, survey.units)

        sizes = [len(part.layout.slots) for part in self._parts]
        self._slices = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        self._ones = [np.ones(size) for size in sizes]
        self.units = np.concatenate([survey.weight_units(part.terms) for part in self._parts])
        self.squares = np.concatenate([survey.weight_squares(part.terms) for part in self._parts])
        self.penalties = np.repeat([part.c2 for part in self._parts], sizes) / self.units**2
        self.step_factors = np.repeat([part.step_factor for part in self._parts], sizes)

    def start(self) -> np.ndarray:
        """The vector of the model's own weights."""
        return np.concatenate([flat_values(part.terms) for part in self._parts]) * self.units

    def place(self, values: np.ndarray) -> None:
        """Let the kernels see these weights."""
        for part, ones, own in zip(self._parts, self._ones, self._slices, strict=True):
            layout = part.layout
            layout.kernels.spread(0, len(ones), values[own], ones, layout.slots, part.buffer)
        if self.trains_base:
            self._scorer.weights[self._scorer.closed] = -np.inf

    def collect(
        self, chains: "Sequence[ModelBatch]", sampled: "Sequence[Sequence[ExpertKernel]]" = ()
    ) -> np.ndarray:
        """Add up, and clear, the gradients in each thread's chain and sampled experts."""
        total = np.empty(len(self.units))
        for part, ones, own in zip(self._parts, self._ones, self._slices, strict=True):
            if part.number is None:
                gradients = [chain.gradient for chain in chains]
            else:
                gradients = self._gradients_of(part.number, chains, sampled)
            part.layout.kernels.collect(
                0, len(ones), ones, part.layout.slots, gradients, total[own]
            )
        return total

    def model_at(self, values: np.ndarray) -> ProductModel:
        base, experts = self.model.base, list(self.model.experts)
        for part, own in zip(self._parts, self._slices, strict=True):
            some = values[own] / self.units[own]
            if part.number is None:
                base = base.with_values(some)
            else:
                experts[part.number] = experts[part.number].with_terms(
                    with_values(part.terms, some)
                )
        return replace(self.model, base=base, experts=tuple(experts))

    def _gradients_of(
        self, number: int, chains: Sequence, sampled: "Sequence[Sequence[ExpertKernel]]"
    ) -> list[np.ndarray]:
        is_summed = [isinstance(expert, SummedExpert) for expert in self.model.experts]
        place = is_summed[:number].count(is_summed[number])  # among those of its kind
        if is_summed[number]:
            return [chain.experts[place].gradient for chain in chains]
        return [experts[place].gradient for experts in sampled]


def _step_factor(expert: Expert) -> float:
    """An upper feature's many weights tend to step together, which would saturate it."""
    return expert.fan_in**-0.5 if isinstance(expert, UpperExpert) else 1.0


def _in_units(terms: Terms, survey: Survey) -> Terms:
    return with_values(terms, flat_values(terms) * survey.weight_units(terms))
