"""A chain times experts. Its marginals come from block Gibbs sampling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from structseq._util.checks import check_integer
from structseq.data.labels import Label, Targets
from structseq.data.rows import Rows
from structseq.engine.inference import Inference, check_possible
from structseq.model.chain_model import ChainModel
from structseq.model.experts import Expert
from structseq.model.scoring import Problem, Scorer
from structseq.model.terms import keeping, weighted_attributes
from structseq.storage import Stored

if TYPE_CHECKING:
    from structseq._ext.portable import GibbsBatch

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

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.base.classes

    def posterior(
        self,
        rows: Rows,
        fixed: Targets | None = None,
        n_jobs: int | None = None,
        sweeps: Sweeps = Sweeps(),
    ) -> "SampledPosterior":
        sweeps.check()
        scorer = self.base.scorer
        inference = gibbs_sampler(
            base=scorer,
            problem=scorer.problem(rows, fixed),
            rows=rows,
            experts=self.experts,
            weights=[expert.weights for expert in self.experts],
            n_sweeps=sweeps.n_chains * sweeps.n_sweeps,
            n_jobs=n_jobs,
        )
        return SampledPosterior(inference, len(self.classes), sweeps, self.seed)

    def weighted_attributes(self, n_attributes: int) -> np.ndarray:
        weighted = self.base.weighted_attributes(n_attributes)
        for expert in self.experts:
            weighted |= weighted_attributes(expert.terms, n_attributes)
        return weighted

    def keeping(self, kept: np.ndarray) -> Self:
        experts = tuple(expert.holding(keeping(expert.terms, kept)) for expert in self.experts)
        return replace(self, base=self.base.keeping(kept), experts=experts)

    def check(self, n_attributes: int) -> None:
        base, n_labels = self.base, len(self.classes)
        base.check(n_attributes)
        if base.normalisation == "local" or len(base.space.output_labels) != n_labels:
            raise ValueError("its base is of the wrong kind")
        for expert in self.experts:
            if expert.n_labels != n_labels:
                raise ValueError("its experts do not fit its labels")
            expert.check(n_attributes)


@dataclass(frozen=True)
class SampledPosterior:
    """Estimates for one batch."""

    inference: "Inference[GibbsBatch]"
    n_labels: int
    sweeps: Sweeps
    seed: int

    def best(self) -> np.ndarray:
        """Each token's likeliest label."""
        return self.marginals().argmax(axis=1)

    def marginals(self) -> np.ndarray:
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


def gibbs_sampler(
    base: Scorer,
    problem: Problem,
    rows: Rows,
    experts: Sequence[Expert],
    weights: Sequence[np.ndarray],
    n_sweeps: int,
    n_jobs: int | None,
    units: np.ndarray | None = None,
) -> "Inference[GibbsBatch]":
    """Kernels for a batch, which read each expert's `weights` from its buffer."""
    labels = np.zeros(rows.batch.n_tokens, np.int32)  # the threads share it, but no sequence
    dense_scores = base.dense_scores(rows)
    makers = [
        expert.bind(rows, labels, buffer, units)
        for expert, buffer in zip(experts, weights, strict=True)
    ]

    def new_kernel() -> "GibbsBatch":
        return base.layout.kernels.GibbsBatch(
            base=base.new_kernel(problem, dense_scores),
            experts=[make() for make in makers],
            labels=labels,
            n_labels=base.space.n_labels,
            longest=rows.batch.longest,
        )

    cost = n_sweeps * (base.cost(problem) + sum(expert.cost for expert in experts))
    return Inference(rows.batch, new_kernel, cost, n_jobs)
