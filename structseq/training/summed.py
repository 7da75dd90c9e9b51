"""Exact training of a product whose experts are all summed out: L-BFGS on -log p."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.model.product import ProductModel
from structseq.training.likelihood import Half
from structseq.training.optimize import Stopping, minimize
from structseq.training.product_weights import ProductWeights
from structseq.training.survey import TrainingSet
from structseq.training.trainer import History, Trained


class SummedObjective:
    """Calling it gives the penalised loss and its gradient, for the weights `gains * x`."""

    def __init__(self, weights: ProductWeights, data: TrainingSet, n_jobs: int | None) -> None:
        self._weights, self._data, self._chain = weights, data, weights.bound.chain(n_jobs)
        # As in `Objective`: a gentle stand-in for the Hessian's diagonal evens out the curvature.
        curvature = 2 * weights.penalties + 0.2 * data.survey.mean_weight * weights.squares**0.25
        self.gains = 1 / np.sqrt(curvature)

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        data, weights, values = self._data, self._weights, self.gains * x
        weights.place(values)
        losses = np.empty(len(data.rows.batch))

        def add_loss(kernel: Any, start: int, stop: int) -> None:
            kernel.refresh()
            kernel.loss(start, stop, Half.BOTH, data.sample_weight, data.survey.rounder, losses)

        gradient = weights.collect(self._chain.accumulate(add_loss))
        shrinkage = weights.penalties * values
        loss = (losses * data.sample_weight).sum() + (shrinkage * values).sum()
        return float(loss), self.gains * (gradient + 2 * shrinkage)


@dataclass(frozen=True, kw_only=True)
class SummedDescent:
    """Learns the experts' weights from their present values, and the base's if given `base_c2`."""

    c2: float = 1.0
    base_c2: float | None = None
    stopping: Stopping = Stopping(max_iter=200, tol=1e-3)
    n_jobs: int | None = None

    def train(self, model: ProductModel, data: TrainingSet) -> Trained[ProductModel]:
        weights = ProductWeights(model, data, self.c2, self.base_c2)
        objective = SummedObjective(weights, data, self.n_jobs)
        history: History = []

        def watch(_: np.ndarray, loss: float) -> None:
            history.append({"objective": loss})
            advance(f"loss {loss:,.2f}")

        with progress("Label features") as advance, one_blas_thread():
            start = weights.start() / objective.gains
            found = minimize(objective, start, None, self.stopping, watch=watch, n_jobs=self.n_jobs)
        learnt = weights.model_at(found.x * objective.gains)
        return Trained(learnt, history, found.value, found.reason)
