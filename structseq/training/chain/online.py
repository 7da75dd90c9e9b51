"""The trainer that passes over the sequences in random order, and learns from each in turn."""

import math
from dataclasses import dataclass

import numpy as np

from structseq._util.errors import InputError
from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.model.chain.model import ChainModel
from structseq.training.chain.learning import (
    SGD,
    LearnerState,
    Learning,
    UpdateRule,
    start_learning,
)
from structseq.training.chain.observed import Observer
from structseq.training.chain.validation import EarlyStopping, HeldOut
from structseq.training.corpus.survey import TrainingSet
from structseq.training.objective import Loss, Objective
from structseq.training.optimize import CONVERGED, MAX_ITER, Stopping
from structseq.training.trainer import History, Trained

_CALL_WORK = 2**27  # steps of a lattice between two chances of Ctrl-C


@dataclass(frozen=True, kw_only=True)
class Online:
    """An iteration is a pass, and its loss is the sum of each sequence's, just before its step.

    Training stops when that is below `epsilon` a sequence, or when `period` passes have not
    lowered its least value by the share `tol`. The last fields are as in `Descent`.
    """

    rule: UpdateRule
    stopping: Stopping
    seed: int
    margin: float = 0.0
    held_out: HeldOut | None = None
    patience: int | None = None
    observe: Observer | None = None
    n_jobs: int | None = None  # for the held-out data: learning is serial
    title: str = "Training"

    def train(self, model: ChainModel, data: TrainingSet) -> Trained[ChainModel]:
        learning = self._start(model, data, LearnerState.at_start(model, self.rule))
        rng = np.random.default_rng(self.seed)
        early_stopping = EarlyStopping(self.held_out, self.patience)
        history, reason = early_stopping.history, None

        def so_far() -> ChainModel:
            return model.with_values(learning.result())

        with progress(self.title) as advance, one_blas_thread():
            while reason is None and len(history) < self.stopping.max_iter:
                loss = _one_pass(learning, model, data, rng, len(history))
                predicted = None
                if self.held_out is not None:
                    predicted = so_far().posterior(self.held_out.rows, None, self.n_jobs).best()
                if self.observe is None:
                    advance(f"loss {loss:,.2f}")
                else:
                    self.observe({"loss": loss, "feature_norm": learning.norm()}, predicted)
                reason = early_stopping.add(loss, predicted, so_far)
                if reason is None and self._has_converged(history, data):
                    reason = CONVERGED
        final_loss: float | None
        if best := early_stopping.clearly_better():
            final, final_loss = best.model, best.loss
        else:
            final, final_loss = so_far(), history[-1]["objective"] if history else None
        if self.rule.name == SGD:  # the loss of these weights, which no pass has measured
            penalised = Loss(0, self.rule.c2, self.margin)
            objective = Objective(final, data, penalised, self.n_jobs)
            final_loss = objective.total(objective.start())
        return Trained(final, history, final_loss, reason or MAX_ITER)

    def resume(
        self, model: ChainModel, data: TrainingSet, memory: LearnerState
    ) -> tuple[Trained[ChainModel], LearnerState]:
        """One more pass, over new data."""
        learning = self._start(model, data, memory)
        rng = np.random.default_rng([self.seed, memory.n_steps])
        loss = _one_pass(learning, model, data, rng, n_passes=0)
        trained = Trained(
            model.with_values(learning.result()), [{"objective": loss}], loss, MAX_ITER
        )
        return trained, learning.memory()

    def _start(self, model: ChainModel, data: TrainingSet, memory: LearnerState) -> Learning:
        return start_learning(model, data, self.rule, self.margin, memory)

    def _has_converged(self, history: History, data: TrainingSet) -> bool:
        losses, stopping = [step["objective"] for step in history], self.stopping
        if losses[-1] < stopping.epsilon * len(data.rows.batch):
            return True
        if losses[-1] == 0 and not self.rule.averages:  # no pass can change anything more
            return True
        earlier, latest = losses[: -stopping.period], losses[-stopping.period :]
        return bool(earlier) and min(latest) >= (1 - stopping.tol) * min(earlier)


def _one_pass(
    learning: Learning,
    model: ChainModel,
    data: TrainingSet,
    rng: np.random.Generator,
    n_passes: int,
) -> float:
    batch = data.rows.batch
    order = rng.permutation(len(batch))
    n_calls = min(batch.n_tokens * model.space.n_states**2 // _CALL_WORK + 1, len(order))
    loss = sum(learning.learn(part, n_passes) for part in np.array_split(order, n_calls))
    loss += learning.penalty()
    if not math.isfinite(loss):
        raise InputError(f"the loss became {loss}. Scale the largest features or weights down.")
    return loss
