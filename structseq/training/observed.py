"""A descent that gives the figures of CRFsuite's log after each iteration."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from structseq import _ext
from structseq._util.parallel import one_blas_thread
from structseq.model.chain_model import ChainModel
from structseq.training.objective import Loss, Objective
from structseq.training.optimize import Step, Stopping, in_chunks
from structseq.training.refinement import Stage, minimize_in_stages
from structseq.training.survey import TrainingSet
from structseq.training.trainer import History, Trained
from structseq.training.validation import HeldOut, Validation

# It is given an iteration's figures by name, and the labels predicted for any held-out tokens.
Observer = Callable[[dict[str, float], np.ndarray | None], None]


@dataclass(frozen=True, kw_only=True)
class ObservedDescent:
    """It takes the steps of `Descent`. The held-out data changes nothing."""

    loss: Loss
    stopping: Stopping
    observe: Observer
    held_out: HeldOut | None = None
    n_jobs: int | None = None

    def train(self, model: ChainModel, data: TrainingSet) -> Trained[ChainModel]:
        history: History = []
        steps: deque[Step] = deque(maxlen=1)

        def new_stage(objective: Objective) -> Stage:
            validation = None if self.held_out is None else Validation(objective, self.held_out)
            return Stage(partial(watch, objective, validation), steps.append)

        def watch(
            objective: Objective, validation: Validation | None, x: np.ndarray, loss: float
        ) -> None:
            history.append({"objective": loss})
            labels = None
            if validation is not None and self.held_out is not None:
                labels = validation.predict(x)
                history[-1]["validation"] = self.held_out.accuracy(labels)
            self.observe({"loss": loss, **_figures(objective, x, steps.pop())}, labels)

        with one_blas_thread():
            first = Objective(model, data, self.loss, self.n_jobs)
            objective, minimum = minimize_in_stages(first, new_stage, self.stopping)
        return Trained(objective.model_at(minimum.x), history, minimum.value, minimum.reason)


def _figures(objective: Objective, x: np.ndarray, step: Step) -> dict[str, float]:
    vectors = objective.unmixed(x), objective.unmixed_gradient(step.gradient), objective.scales
    parts = in_chunks(_ext.kernels.measure, len(x), objective.n_jobs, *vectors, objective.l1)
    weight_squares, slope_squares, n_active = np.sum(parts, axis=0)
    return {
        "feature_norm": math.sqrt(weight_squares),
        "error_norm": math.sqrt(slope_squares),
        "active_features": int(n_active),
        "linesearch_trials": step.n_trials,
        "linesearch_step": step.length,
    }
