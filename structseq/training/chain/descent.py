"""The trainer of chains whose loss is convex: one descent from the model's own weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.model.chain.model import ChainModel
from structseq.training.chain.observed import Observer, figures_of
from structseq.training.chain.refinement import Stage, minimize_in_stages
from structseq.training.chain.validation import EarlyStopping, HeldOut, Validation
from structseq.training.corpus.survey import TrainingSet
from structseq.training.objective import Loss, Objective
from structseq.training.optimize import Step, Stopping
from structseq.training.trainer import Trained


@dataclass(frozen=True, kw_only=True)
class Descent:
    """Minimises the loss by L-BFGS, or by OWL-QN under an L1 penalty.

    `held_out` and `patience` are as in `EarlyStopping`. `observe` is told of each iteration, in
    place of a progress bar.
    """

    loss: Loss
    stopping: Stopping
    optimizer: str = "lbfgs"
    held_out: HeldOut | None = None
    patience: int | None = None
    observe: Observer | None = None
    n_jobs: int | None = None
    title: str = "Training"  # of the progress bar

    def train(self, model: ChainModel, data: TrainingSet) -> Trained[ChainModel]:
        early_stopping = EarlyStopping(self.held_out, self.patience)
        with progress(self.title) as advance, one_blas_thread():
            objective, minimum = minimize_in_stages(
                Objective(model, data, self.loss, self.n_jobs),
                partial(self._new_stage, early_stopping, advance),
                self.stopping,
                self.optimizer,
            )
        if best := early_stopping.clearly_better():
            return Trained(best.model, early_stopping.history, best.loss, minimum.reason)
        model = objective.model_at(minimum.x)
        return Trained(model, early_stopping.history, minimum.value, minimum.reason)

    def _new_stage(
        self, early_stopping: EarlyStopping, advance: Callable[[str], None], objective: Objective
    ) -> Stage:
        validation = None if self.held_out is None else Validation(objective, self.held_out)
        steps: list[Step] = []  # the latest, until it has been observed

        def watch(x: np.ndarray, loss: float) -> str | None:
            predicted = None if validation is None else validation.predict(x)
            if self.observe is None:
                advance(f"loss {loss:,.2f}")
            else:
                self.observe({"loss": loss, **figures_of(objective, x, steps.pop())}, predicted)
            return early_stopping.add(loss, predicted, partial(objective.model_at, x))

        return Stage(watch, note_step=None if self.observe is None else steps.append)
