"""Draws of a model's weights from their posterior, and the choice of a prior."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.model.averaged import AveragedModel
from structseq.model.chain_model import ChainModel
from structseq.training.held_out import Sample, split
from structseq.training.langevin import langevin_draws
from structseq.training.objective import Loss, Objective
from structseq.training.survey import TrainingSet

AnyModel = TypeVar("AnyModel")

_TIGHTENING = 4  # the factor between the priors that are tried
_MOST_PRIORS = 4
_TRIAL_DRAWS = 15
_FLOOR = 1e-9  # on held-out probabilities, which are exact here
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


def choose_prior(
    train: Callable[[TrainingSet], ChainModel],
    data: TrainingSet,
    loss: Loss,
    seed: int,
    n_jobs: int | None,
) -> Loss:
    """Raise `c2` for as long as the average of some draws gains on held-out sequences.

    Where the data leaves most weights open, a draw's are far larger than the mode's, so the
    penalty that suits a single model is too weak a prior.
    """
    data, held_out = split(data, seed)
    model = train(data)
    totals: list[float] = []
    for rung in range(_MOST_PRIORS):
        trial = loss._replace(c2=loss.c2 * _TIGHTENING**rung)
        average = AveragedModel(posterior_draws(model, data, trial, _TRIAL_DRAWS, seed, n_jobs))
        marginals = average.posterior(held_out.rows, None, n_jobs).marginals()
        totals.append(held_out.losses(marginals, floor=_FLOOR).sum())
        if totals[-1] > min(totals):
            break
    return loss._replace(c2=loss.c2 * _TIGHTENING ** _lowest_point(totals))


def _lowest_point(values: list[float]) -> float:
    """The place of the least value, moved to the bottom of the parabola through its neighbours."""
    best = int(np.argmin(values))
    if best in (0, len(values) - 1):
        return best
    before, least, after = values[best - 1 : best + 2]
    return float(best + (before - after) / (2 * (before - 2 * least + after)))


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
