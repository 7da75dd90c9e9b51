"""A chain times experts. Its marginals are exact if all are summed out, and else sampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from structseq._util.checks import check_integer
from structseq._util.errors import InputError
from structseq.data.labels import Label, Targets
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.engine.inference import Inference, check_possible
from structseq.model.chain.model import ChainModel, ChainPosterior, log_likelihood
from structseq.model.chain.scoring import Problem, Scorer
from structseq.model.chain.spaces import LabelStates, StateSpace
from structseq.model.chain.terms import select_attributes, weighted_attributes
from structseq.model.product.experts import Expert, SummedExpert, UpperExpert
from structseq.storage import Stored

if TYPE_CHECKING:
    from structseq._ext.portable import GibbsBatch, ModelBatch

_MOST_SWEEPS = 10**9


@dataclass(frozen=True)
class Sweeps(Stored):
    """Each chain begins with a draw from the base, drops `burn_in` sweeps and keeps `n_sweeps`."""

    n_chains: int = 8
    burn_in: int = 10
    n_sweeps: int = 30

    def check(self) -> None:
        check_integer("n_chains", self.n_chains, high=_MOST_SWEEPS)
        check_integer("burn_in", self.burn_in, low=0, high=_MOST_SWEEPS)
        check_integer("n_sweeps", self.n_sweeps, high=_MOST_SWEEPS)


@dataclass(frozen=True, eq=False)
class ProductModel(Stored):
    """p(y | x) is proportional to the base's times each expert's score, summed over its variables.

    Sampling always starts from `seed`, so the same input always gets the same answer.
    """

    base: ChainModel
    experts: tuple[Expert, ...]
    seed: int
    sweeps: Sweeps = Sweeps()

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.base.classes

    @property
    def space(self) -> StateSpace:
        return self.base.space

    @property
    def is_exact(self) -> bool:
        """Whether nothing is left to sample."""
        return all(isinstance(expert, SummedExpert) for expert in self.experts)

    def posterior(
        self, rows: Rows, fixed: Targets | None = None, n_jobs: int | None = None
    ) -> "ChainPosterior | SampledPosterior":
        sweeps = self.sweeps
        sweeps.check()
        if self.is_exact:
            return self._exact_posterior(rows, fixed, n_jobs)
        sampler = self._bind(rows, fixed).sampler(sweeps.n_chains * sweeps.n_sweeps, n_jobs)
        return SampledPosterior(sampler, len(self.classes), sweeps, self.seed)

    def log_likelihood(self, rows: Rows, targets: Targets, n_jobs: int | None = None) -> np.ndarray:
        """log p(y | x) of each sequence, in a model that is exact."""
        if not self.is_exact:
            raise InputError("this model must be sampled, so its likelihood is not known")
        return log_likelihood(self._exact_posterior, rows, targets, n_jobs)

    def _exact_posterior(
        self, rows: Rows, fixed: Targets | None, n_jobs: int | None
    ) -> ChainPosterior:
        return ChainPosterior(self.base.space, self._bind(rows, fixed).chain(n_jobs))

    def _bind(self, rows: Rows, fixed: Targets | None) -> "BoundProduct":
        scorer, weights = self.base.whole_scorer, [expert.weights for expert in self.experts]
        return BoundProduct(scorer, scorer.problem(rows, fixed), rows, self.experts, weights)

    def weighted_attributes(self, n_attributes: int) -> np.ndarray:
        weighted = self.base.weighted_attributes(n_attributes)
        for expert in self.experts:
            weighted |= weighted_attributes(expert.terms, n_attributes)
        return weighted

    def select_attributes(self, kept: np.ndarray) -> Self:
        experts = tuple(
            expert.with_terms(select_attributes(expert.terms, kept)) for expert in self.experts
        )
        return replace(self, base=self.base.select_attributes(kept), experts=experts)

    def check(self, n_attributes: int) -> None:
        base, n_labels = self.base, len(self.classes)
        base.check(n_attributes)
        if base.normalisation == "local":
            raise InputError("its base is of the wrong kind")
        for before, expert in zip((None, *self.experts), self.experts, strict=False):
            if expert.n_labels != n_labels:
                raise InputError("its experts do not fit its labels")
            expert.check(n_attributes)
            if isinstance(expert, SummedExpert) and expert.span > base.space.reach:
                raise InputError("its summed label features are too wide for its base")
            if isinstance(expert, UpperExpert) and not expert.fits_above(before):
                raise InputError("its layers of features do not fit each other")


@dataclass(frozen=True)
class SampledPosterior:
    """Estimates for one batch."""

    inference: "Inference[GibbsBatch]"
    n_labels: int
    sweeps: Sweeps
    seed: int

    @property
    def batch(self) -> Ragged:
        return self.inference.batch

    def best(self) -> np.ndarray:
        """Each token's likeliest label."""
        return self.marginals().argmax(axis=1)

    def marginals(self) -> np.ndarray:
        return self._marginals.copy()

    @cached_property
    def _marginals(self) -> np.ndarray:
        """The labels and their confidences both come from these, so they are sampled once."""
        batch, sweeps = self.inference.batch, self.sweeps
        totals, log_z = np.zeros((batch.n_tokens, self.n_labels)), np.zeros(len(batch))

        def sample(kernel: "GibbsBatch", start: int, stop: int) -> None:
            kernel.marginals(
                start,
                stop,
                seed=self.seed,
                n_chains=sweeps.n_chains,
                burn_in=sweeps.burn_in,
                n_sweeps=sweeps.n_sweeps,
                log_z=log_z,
                out=totals,
            )

        self.inference.each_block(sample)
        check_possible(log_z)
        return totals / (sweeps.n_chains * sweeps.n_sweeps)


class BoundProduct:
    """A base and experts, bound to a batch. The kernels read each expert's `weights` in place."""

    def __init__(
        self,
        base: Scorer,
        problem: Problem,
        rows: Rows,
        experts: Sequence[Expert],
        weights: Sequence[np.ndarray],
        units: np.ndarray | None = None,
    ) -> None:
        self._base, self._problem, self._dense_scores = base, problem, base.dense_scores(rows)
        self._labels = np.zeros(rows.batch.n_tokens, np.int32)  # threads share it, but no sequence
        self._summed: list[Callable[..., Any]] = []
        self._sampled: list[Callable[..., Any]] = []
        self._chain_cost = self._sweep_cost = base.cost(problem)
        for expert, buffer in zip(experts, weights, strict=True):
            make = expert.bind(rows, self._labels, buffer, units)
            if isinstance(expert, SummedExpert):
                self._summed.append(make)
                self._chain_cost += expert.cost
            else:
                self._sampled.append(make)
                self._sweep_cost += expert.cost

    def chain(self, n_jobs: int | None) -> "Inference[ModelBatch]":
        """The base and the summed experts, which are one chain."""
        return Inference(self._problem.batch, self._new_chain, self._chain_cost, n_jobs)

    def sampler(self, n_sweeps: int, n_jobs: int | None) -> "Inference[GibbsBatch]":
        cost = self._chain_cost + n_sweeps * self._sweep_cost
        return Inference(self._problem.batch, self._new_sampler, cost, n_jobs)

    def _new_chain(self) -> "ModelBatch":
        if not self._summed:
            return self._base.new_kernel(self._problem, self._dense_scores)
        space = self._base.space
        assert isinstance(space, LabelStates)
        kind = partial(
            self._base.layout.kernels.SummedBatch,
            experts=[make(None) for make in self._summed],
            state_labels=space.output_labels.astype(np.int32),
            labels_before=space.labels_before.astype(np.int32),
        )
        return self._base.new_kernel_of(kind, self._problem, self._dense_scores)

    def _new_sampler(self) -> "GibbsBatch":
        experts, latest = [], None
        for make in self._sampled:
            latest = make(latest)
            experts.append(latest)
        return self._base.layout.kernels.GibbsBatch(
            base=self._new_chain(),
            experts=experts,
            labels=self._labels,
            n_labels=self._base.space.n_labels,
            output_labels=self._base.space.output_labels.astype(np.int32),
            longest=self._problem.batch.longest,
        )
