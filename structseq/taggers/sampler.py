"""Marginals by block Gibbs sampling, for a base model times experts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structseq._util.checks import check_integer
from structseq.data.labels import Targets
from structseq.engine.inference import Inference, check_possible
from structseq.taggers.experts import ChainExpert, Expert, FeatureExpert
from structseq.taggers.rows import Rows
from structseq.taggers.scoring import Problem, Scorer
from structseq.taggers.terms import Term


class Sweeps(NamedTuple):
    """Each chain begins with a draw from the base, drops `burn_in` sweeps and keeps `n_sweeps`."""

    n_chains: int = 8
    burn_in: int = 10
    n_sweeps: int = 30

    def check(self) -> "Sweeps":
        for name, value in self._asdict().items():
            check_integer(name, value, low=0 if name == "burn_in" else 1, high=10**9)
        return self


class Sampler(NamedTuple):
    experts: Sequence[Expert]
    seed: int

    def marginals(
        self, base: Scorer, rows: Rows, fixed: Targets | None, sweeps: Sweeps, n_jobs: int | None
    ) -> np.ndarray:
        n_kept = sweeps.check().n_chains * sweeps.n_sweeps
        out = np.zeros((rows.batch.n_tokens, base.structure.n_labels))
        log_z = np.zeros(len(rows.batch))
        inference = self.bind(base, base.problem(rows, fixed), rows, None, n_kept, n_jobs)
        inference.each_block(
            lambda kernel, *block: kernel.marginals(*block, self.seed, *sweeps, log_z, out)
        )
        check_possible(log_z)
        return out / n_kept

    def bind(
        self,
        base: Scorer,
        problem: Problem,
        rows: Rows,
        units: np.ndarray | None,
        n_sweeps: int,
        n_jobs: int | None,
    ) -> Inference:
        """Kernels for a batch. The threads share one array of labels, but no sequence."""
        labels, extra = np.zeros(rows.batch.n_tokens, np.int32), base.dense_scores(rows)
        makers = [expert.bind(rows, labels, units) for expert in self.experts]

        def new_kernel() -> Any:
            parts = base.new_kernel(problem, extra), [make() for make in makers]
            sizes = base.structure.n_labels, rows.batch.longest
            return base.layout.kernels.GibbsBatch(*parts, labels, *sizes)

        cost = n_sweeps * (base.cost(problem) + sum(expert.cost for expert in self.experts))
        return Inference(rows.batch, new_kernel, cost, n_jobs)

    def stored(self) -> list[Any]:
        return [self.seed, [[list(expert.terms), *expert.shape] for expert in self.experts]]

    @classmethod
    def restore(cls, stored: list[Any], n_labels: int, n_attributes: int) -> "Sampler":
        seed, experts = stored
        return cls(
            [
                (FeatureExpert if shape else ChainExpert).restore(  # type: ignore[attr-defined]
                    n_labels, n_attributes, [Term(*term) for term in terms], *shape
                )
                for terms, *shape in experts
            ],
            seed,
        )
