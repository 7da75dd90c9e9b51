"""Exact training of a product whose experts are all summed out: L-BFGS on -log p."""

from typing import Any

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.model.product.model import ProductModel
from structseq.training.chain.likelihood import Half
from structseq.training.corpus.survey import TrainingSet
from structseq.training.optimize import Stopping, minimize
from structseq.training.product.weights import ProductWeights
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


def descend(
    weights: ProductWeights, data: TrainingSet, stopping: Stopping, n_jobs: int | None
) -> Trained[ProductModel]:
    """Minimise the loss, from the model's own weights."""
    objective = SummedObjective(weights, data, n_jobs)
    history: History = []

    def watch(_: np.ndarray, loss: float) -> None:
        history.append({"objective": loss})
        advance(f"loss {loss:,.2f}")

    with progress("Label features") as advance, one_blas_thread():
        start = weights.start() / objective.gains
        found = minimize(objective, start, None, stopping, watch=watch, n_jobs=n_jobs)
    return Trained(weights.model_at(found.x * objective.gains), history, found.value, found.reason)
