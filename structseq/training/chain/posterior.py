"""Draws of a model's weights from their posterior."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.model.chain.model import ChainModel
from structseq.training.chain.langevin import langevin_draws
from structseq.training.corpus.survey import TrainingSet
from structseq.training.held_out import Sample
from structseq.training.objective import Loss, Objective

AnyModel = TypeVar("AnyModel")

_ROUNDING = 0.1  # small beside the spread of the draws, which is about 1


def posterior_draws(
    model: ChainModel, data: TrainingSet, loss: Loss, n_draws: int, seed: int, n_jobs: int | None
) -> tuple[ChainModel, ...]:
    """Models whose weights have the density exp(-loss), by a chain that begins at `model`."""
    objective = Objective(model, data, loss, n_jobs)

    def with_l1(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(x)
        if objective.l1 is None:
            return value, gradient
        sizes = np.hypot(x, _ROUNDING)  # |x| without its corner, which has no gradient
        return value + objective.l1 @ sizes, gradient + objective.l1 * x / sizes

    draws, points = [], langevin_draws(with_l1, objective.start(), np.random.default_rng(seed))
    with progress("Posterior draws", n_draws) as advance, one_blas_thread():
        for x in islice(points, n_draws):
            draws.append(objective.model_at(x))
            advance()
    return tuple(draws)


def bootstrap_draws(
    train: Callable[[TrainingSet], AnyModel], data: TrainingSet, n_draws: int, seed: int
) -> tuple[AnyModel, ...]:
    """Fits to the sequences with random weights: the weighted likelihood bootstrap.

    It stands in for the posterior of a model whose likelihood cannot be computed.
    """
    rng, draws = np.random.default_rng(seed), []
    with progress("Posterior draws", n_draws) as advance:
        for _ in range(n_draws):
            weights = data.sample_weight * rng.exponential(size=len(data.sample_weight))
            survey = replace(data.survey, largest_weight=weights.max())
            draws.append(train(Sample(data.rows, data.targets, weights).as_training_set(survey)))
            advance()
    return tuple(draws)
