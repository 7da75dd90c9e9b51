"""Training a product in stages: first what is exact, and then what must be sampled.

Contrastive divergence cannot be trusted with everything at once. A sweep that begins at the true
labels hardly leaves them once wide features know their patterns, so nothing asks the exact part to
read the observations, and its weights decay. Prediction begins from that part, and is then lost.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq.model.chain.terms import flat_values, with_values
from structseq.model.product.experts import Expert, SummedExpert
from structseq.model.product.model import ProductModel, Sweeps
from structseq.training.corpus.survey import TrainingSet
from structseq.training.held_out import Sample, clearly_lower, shuffled_sequences
from structseq.training.optimize import Stopping
from structseq.training.product.contrastive import ContrastiveDivergence
from structseq.training.product.first_weights import at_random
from structseq.training.product.summed import descend
from structseq.training.product.weights import ProductWeights
from structseq.training.trainer import History, Trained

_UPDATES = 3000  # when the epochs are left to us
_LEAST_EPOCHS = 15
_WARM_UP_UPDATES = 500
_MOST_BATCHES = 200  # in an epoch of the warm-up
_DESCENT_WORK = 3e9  # operations of L-BFGS, within these numbers of iterations:
_LEAST_ITERATIONS, _MOST_ITERATIONS = 10, 200
_WATCHED_TOKENS = 2000
_WATCHED_SWEEPS = Sweeps(n_chains=4, burn_in=10, n_sweeps=10)
_HARMLESS = 0.02  # nats a token, which so few sweeps may cost by themselves


class _Checkpoint(NamedTuple):
    model: ProductModel
    losses: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Stages:
    """Learns a product's experts from a random start, on a base that is already trained.

    With `base_c2`, the base goes on learning. The sampled stages are watched on any `held_out`
    data, or else on some of the training data. The model will predict with `sweeps`.
    """

    c2: float = 1.0
    base_c2: float | None = None
    cd_steps: int = ContrastiveDivergence.cd_steps
    epochs: int | None = None
    batch_size: int = ContrastiveDivergence.batch_size
    learning_rate: float = ContrastiveDivergence.learning_rate
    held_out: Sample | None = None
    sweeps: Sweeps = field(default_factory=Sweeps)
    n_jobs: int | None = None

    def train(self, model: ProductModel, data: TrainingSet) -> Trained[ProductModel]:
        summed = [expert for expert in model.experts if isinstance(expert, SummedExpert)]
        sampled = [expert for expert in model.experts if not isinstance(expert, SummedExpert)]
        if sampled:
            check_complete(data)
        trained = self.train_exact(replace(model, experts=tuple(summed)), data)
        if not sampled:
            return trained
        trained = self.train_sampled(trained.model, sampled, data)
        learnt = dict(zip([*summed, *sampled], trained.model.experts, strict=True))
        in_order = tuple(learnt[expert] for expert in model.experts)
        return replace(trained, model=replace(trained.model, experts=in_order))

    def train_exact(self, model: ProductModel, data: TrainingSet) -> Trained[ProductModel]:
        """Learn experts that are all summed out, by their exact gradient."""
        if not model.experts:
            return Trained(model)
        rng = np.random.default_rng(model.seed)
        model = replace(model, experts=tuple(at_random(e, data, rng) for e in model.experts))
        # Small random weights lie on a plateau, which noisy steps leave far sooner than L-BFGS.
        batch_size = max(self.batch_size, len(data.rows.batch) // _MOST_BATCHES)
        warm_up = self._contrastive(data, batch_size, _WARM_UP_UPDATES)
        weights = ProductWeights(model, data, self.c2, self.base_c2)
        *_, model = warm_up.checkpoints(weights, data, rng)

        work = data.survey.n_tokens * sum(expert.cost for expert in model.experts)
        max_iter = int(np.clip(_DESCENT_WORK // work, _LEAST_ITERATIONS, _MOST_ITERATIONS))
        weights = ProductWeights(model, data, self.c2, self.base_c2)
        return descend(weights, data, Stopping(max_iter, tol=1e-4), self.n_jobs)

    def train_sampled(
        self, exact: ProductModel, experts: Sequence[Expert], data: TrainingSet
    ) -> Trained[ProductModel]:
        """Add experts that are sampled, and learn them while the `exact` part stands still."""
        rng = np.random.default_rng(exact.seed + 1)
        watched = self.held_out or _some_of(data, rng)
        n_updates = _UPDATES if self.base_c2 is None else _UPDATES // 2  # then there are two runs
        contrastive = self._contrastive(data, self.batch_size, n_updates)
        history: History = []

        def judge(model: ProductModel, sweeps: Sweeps = _WATCHED_SWEEPS) -> _Checkpoint:
            posterior = replace(model, sweeps=sweeps).posterior(watched.rows, None, self.n_jobs)
            losses = watched.losses(posterior.marginals())
            history.append({"objective": watched.per_token(losses)})
            return _Checkpoint(model, losses)

        def is_worse(checkpoint: _Checkpoint, other: _Checkpoint) -> bool:
            excess = watched.per_token(checkpoint.losses - other.losses)
            return excess > _HARMLESS and clearly_lower(other.losses, checkpoint.losses)

        before = judge(exact)
        start = _with_experts(exact, (at_random(expert, data, rng) for expert in experts))
        weights = ProductWeights(start, data, self.c2, base_c2=None, only_sampled=True)
        checkpoints = list(map(judge, contrastive.checkpoints(weights, data, rng)))
        best = min(checkpoints, key=lambda checkpoint: checkpoint.losses.sum())
        if not is_worse(checkpoints[-1], best):
            best = checkpoints[-1]  # whose steps were the smallest

        if self.base_c2 is not None:
            weights = ProductWeights(best.model, data, self.c2, self.base_c2)
            for joint in map(judge, contrastive.checkpoints(weights, data, rng)):
                if is_worse(joint, best):
                    break
            else:
                best = joint

        if is_worse(best, before):  # or the few sweeps that watch it are too few for it
            best = judge(best.model, self.sweeps)
        if is_worse(best, before):
            warnings.warn(
                "the sampled label features made the model worse: its loss on a token rose from "
                f"{watched.per_token(before.losses):.3g} to {watched.per_token(best.losses):.3g}. "
                "Their weights are left at 0. Raise c2, cd_steps or n_sweeps, or lower "
                "learning_rate.",
                stacklevel=2,
            )
            return Trained(_with_experts(exact, map(_at_zero, experts)), history)
        return Trained(best.model, history)

    def _contrastive(
        self, data: TrainingSet, batch_size: int, n_updates: int
    ) -> ContrastiveDivergence:
        n_batches = -(-len(data.rows.batch) // batch_size)
        return ContrastiveDivergence(
            epochs=self.epochs or max(_LEAST_EPOCHS, n_updates // n_batches),
            cd_steps=self.cd_steps,
            batch_size=batch_size,
            learning_rate=self.learning_rate,
            n_jobs=self.n_jobs,
        )


def check_complete(data: TrainingSet) -> None:
    if not data.targets.complete:
        token = int(np.argmax(data.targets.codes >= len(data.survey.classes)))
        raise InputError(
            f"{data.rows.batch.locate(token)} needs exactly one label, known to the model: "
            "contrastive divergence starts from the true labels. For partial labels use a CRF, an "
            "HRF, or groups that span one or two labels."
        )


def _some_of(data: TrainingSet, rng: np.random.Generator) -> Sample:
    order = shuffled_sequences(data, rng)
    n_tokens = np.cumsum(data.rows.batch.lengths[order])
    return Sample.of(data, order[: np.searchsorted(n_tokens, _WATCHED_TOKENS) + 1])


def _with_experts(model: ProductModel, more: Iterable[Expert]) -> ProductModel:
    return replace(model, experts=(*model.experts, *more))


def _at_zero(expert: Expert) -> Expert:
    return expert.with_terms(with_values(expert.terms, np.zeros_like(flat_values(expert.terms))))
