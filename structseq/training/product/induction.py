"""Choosing the groups of an RBM-CRF: propose a change, and keep it if held-out labels gain."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from structseq.model.chain.model import ChainModel
from structseq.model.product.model import ProductModel, Sweeps
from structseq.training.corpus.survey import TrainingSet
from structseq.training.held_out import Sample, clearly_lower
from structseq.training.product.groups import Group, new_experts
from structseq.training.product.stages import Stages

_FIRST_WIDTH, _WIDENING, _MOST_WIDTH = 16, 4, 256
_SPANS = 3, 6, 10
_MOST_WEIGHTS = 500_000  # on the observations, in one group
_EASING = 5  # the factor by which a proposal lowers c2
_LEAST_GAIN = 0.01  # of the base's loss
_SWEEPS = Sweeps(n_chains=4, burn_in=10, n_sweeps=20)


class Structure(NamedTuple):
    """Some groups, and the penalty on their weights."""

    groups: tuple[Group, ...]
    c2: float

    def adding(self, group: Group) -> "Structure":
        return Structure((*self.groups, group), self.c2)

    def with_last(self, group: Group) -> "Structure":
        return Structure((*self.groups[:-1], group), self.c2)


class Proposal(NamedTuple):
    """A structure that was tried, and its held-out loss on a token."""

    structure: Structure
    loss: float
    kept: bool


class Induction:
    """A greedy search from a trained `base`. `proposals` lists all that it has tried.

    `advance` is told of each of them.
    """

    def __init__(
        self,
        base: ChainModel,
        data: TrainingSet,
        held_out: Sample,
        stages: Stages,
        min_count: int,
        seed: int,
        advance: Callable[[str], None],
    ) -> None:
        self._base, self._data, self._held_out = base, data, held_out
        self._stages, self._min_count, self._seed = stages, min_count, seed
        self._advance = advance
        self._exact_parts: dict[Structure, ProductModel] = {}
        self.structure = Structure((), stages.c2)
        self._losses = self._losses_of(self.structure)
        self._least_gain = _LEAST_GAIN * self._losses.sum()
        self.proposals = [Proposal(self.structure, held_out.per_token(self._losses), kept=True)]

    def run(self) -> Structure:
        """Exact groups come first, as they are trained first. Every step must gain, so it ends."""
        self._grow(Group(_FIRST_WIDTH, (0,), observation_offsets=(0,)))
        self._grow(Group(_FIRST_WIDTH, (0, 1)))
        spans = [span for span in _SPANS if span <= self._data.rows.batch.longest]
        while self._grow(*(Group(_FIRST_WIDTH, tuple(range(span))) for span in spans)):
            spans.remove(len(self.structure.groups[-1].offsets))
        return self.structure

    def _grow(self, *groups: Group) -> bool:
        """Add the best of some groups, if it helps. Vary it while it is small, then widen it."""
        if not self._try(*map(self.structure.adding, groups)):
            return False
        group = self.structure.groups[-1]
        if not group.observation_offsets:
            middle = group.offsets[len(group.offsets) // 2]
            self._try(self.structure.with_last(group._replace(observation_offsets=(middle,))))
        if self.structure.c2 == self._stages.c2 > 0:
            self._try(self.structure._replace(c2=self.structure.c2 / _EASING))
        while (group := self.structure.groups[-1]).n_features < _MOST_WIDTH:
            wider = group._replace(n_features=_WIDENING * group.n_features)
            if not self._try(self.structure.with_last(wider)):
                break
        return True

    def _try(self, *structures: Structure) -> bool:
        """Take on the best of some structures, if it is clearly better than the present one.

        They come simplest first, and each must be clearly better than those before. A window that
        is wider than a pattern learns its usual surroundings too, and misses it in rare ones.
        """
        tried = {each: self._losses_of(each) for each in structures if self._affordable(each)}
        for structure, losses in tried.items():
            if clearly_lower(losses, self._losses, by=self._least_gain):
                self.structure, self._losses = structure, losses
        for structure, losses in tried.items():
            loss = self._held_out.per_token(losses)
            self.proposals.append(Proposal(structure, loss, kept=structure == self.structure))
            self._advance(f"held-out loss {loss:.4f}")
        return self.structure in tried

    def _affordable(self, structure: Structure) -> bool:
        group, counts = structure.groups[-1], self._data.survey.counts
        n_rows = len(group.observation_offsets) * int((counts >= self._min_count).sum())
        return group.n_features * n_rows <= _MOST_WEIGHTS

    def _losses_of(self, structure: Structure) -> np.ndarray:
        """Train a structure as the final model will be trained, and score it."""
        data, space = self._data, self._base.space
        stages = replace(self._stages, c2=structure.c2)
        summed = tuple(
            each for each in structure.groups if each.sums_out(space.n_labels, space.reach)
        )
        sampled = tuple(each for each in structure.groups if each not in summed)
        exact = Structure(summed, structure.c2)
        if exact not in self._exact_parts:
            experts = new_experts(summed, data, self._min_count, space.reach)
            untrained = ProductModel(self._base, experts, self._seed)
            self._exact_parts[exact] = stages.train_exact(untrained, data).model
        model = self._exact_parts[exact]
        if sampled:
            experts = new_experts(sampled, data, self._min_count, space.reach)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # if it harms
                model = stages.train_sampled(model, experts, data).model
        posterior = replace(model, sweeps=_SWEEPS).posterior(
            self._held_out.rows, None, stages.n_jobs
        )
        return self._held_out.losses(posterior.marginals())
