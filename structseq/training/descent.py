"""The trainer of chains whose loss is convex: one descent from the model's own weights."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.model.chain_model import ChainModel
from structseq.training.objective import Loss, Objective
from structseq.training.optimize import Stopping
from structseq.training.refinement import Stage, minimize_in_stages
from structseq.training.survey import TrainingSet
from structseq.training.trainer import History, Trained
from structseq.training.validation import HeldOut, Validation


class _Best(NamedTuple):
    model: ChainModel
    loss: float
    accuracy: float
    iteration: int


@dataclass(frozen=True, kw_only=True)
class Descent:
    """Minimises the loss by L-BFGS, or by OWL-QN under an L1 penalty.

    Any `held_out` data is scored after each iteration. With `patience` too, training stops after
    so many iterations below the best accuracy, and the best weights are kept.
    """

    loss: Loss
    stopping: Stopping
    optimizer: str = "lbfgs"
    held_out: HeldOut | None = None
    patience: int | None = None
    n_jobs: int | None = None
    title: str = "Training"  # of the progress bar

    def train(self, model: ChainModel, data: TrainingSet) -> Trained[ChainModel]:
        history: History = []
        best: _Best | None = None

        def new_stage(objective: Objective) -> Stage:
            validation = None if self.held_out is None else Validation(objective, self.held_out)
            return Stage(partial(watch, objective, validation))

        def watch(
            objective: Objective, validation: Validation | None, x: np.ndarray, loss: float
        ) -> str | None:
            nonlocal best
            history.append({"objective": loss})
            advance(f"loss {loss:,.2f}")
            if validation is None:
                return None
            accuracy = history[-1]["validation"] = validation(x)
            if self.patience is None:
                return None
            if best is None or accuracy >= best.accuracy:
                best = _Best(objective.model_at(x), loss, accuracy, len(history))
            return "validation" if len(history) - best.iteration == self.patience else None

        with progress(self.title) as advance, one_blas_thread():
            objective, minimum = minimize_in_stages(
                Objective(model, data, self.loss, self.n_jobs),
                new_stage,
                self.stopping,
                self.optimizer,
            )
        if best is None:
            return Trained(objective.model_at(minimum.x), history, minimum.value, minimum.reason)
        return Trained(best.model, history, best.loss, minimum.reason)
