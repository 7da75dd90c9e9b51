"""A descent that gives the figures of CRFsuite's log after each iteration."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq.model.chain_model import ChainModel
from structseq.training.objective import Loss, Objective
from structseq.training.optimize import Stopping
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

        def new_stage(objective: Objective) -> Stage:
            validation = None if self.held_out is None else Validation(objective, self.held_out)
            search = _LineSearch(objective)
            return Stage(search, partial(watch, search, validation))

        def watch(
            search: _LineSearch, validation: Validation | None, x: np.ndarray, loss: float
        ) -> None:
            history.append({"objective": loss})
            labels = None
            if validation is not None and self.held_out is not None:
                labels = validation.predict(x)
                history[-1]["validation"] = self.held_out.accuracy(labels)
            self.observe({"loss": loss, **search.finish(x)}, labels)

        with one_blas_thread():
            first = Objective(model, data, self.loss, self.n_jobs)
            objective, minimum = minimize_in_stages(first, new_stage, self.stopping)
        return Trained(objective.model_at(minimum.x), history, minimum.value, minimum.reason)


class _LineSearch:
    """Stands in for the objective, and notes the trials on the way from one point to the next."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._x, self._scratch = objective.start(), np.empty(len(objective))
        self._n_trials = -1  # the first call is at the start
        self._first_length = 0.0

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        self._n_trials += 1
        if self._n_trials == 1:
            self._first_length = self._norm(np.subtract, x, self._x)
        value, self._gradient = self._objective(x)
        return value, self._gradient

    def finish(self, x: np.ndarray) -> dict[str, float]:
        """The figures at the point that the search has accepted."""
        scales, step = self._objective.scales, 1.0
        if self._n_trials > 1:
            step = self._norm(np.subtract, x, self._x) / self._first_length
        figures: dict[str, float] = {
            "feature_norm": self._norm(np.multiply, self._objective.unmixed(x), scales),
            "error_norm": self._norm(np.divide, self._slope(x), scales),
            "active_features": int(np.count_nonzero(x)),
            "linesearch_trials": self._n_trials,
            "linesearch_step": step,
        }
        self._x[:], self._n_trials = x, 0
        return figures

    def _slope(self, x: np.ndarray) -> np.ndarray:
        """The gradient or, under an L1 penalty, the shortest subgradient."""
        gradient, l1 = self._gradient, self._objective.l1
        if l1 is None:
            return self._objective.unmixed_gradient(gradient)
        return gradient + np.where(x == 0, -np.clip(gradient, -l1, l1), np.copysign(l1, x))

    def _norm(self, operation: np.ufunc, a: np.ndarray, b: np.ndarray) -> float:
        return float(np.linalg.norm(operation(a, b, out=self._scratch)))
