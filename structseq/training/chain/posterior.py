"""Draws of a model's weights from their posterior, and their calibration."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import minimize_scalar

from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.model.averaged import AveragedModel
from structseq.model.chain.model import ChainModel
from structseq.model.chain.terms import flat_values
from structseq.training.chain.langevin import langevin_draws
from structseq.training.corpus.survey import TrainingSet
from structseq.training.held_out import Sample, split
from structseq.training.objective import Loss, Objective

AnyModel = TypeVar("AnyModel")

_SPREADS = 0.125, 0.25, 0.5, 1.0
_LOG_TEMPERATURES = np.log([0.5, 8])
_TRIAL_DRAWS = 15
_FLOOR = 1e-9  # on held-out probabilities, which are exact here
_ROUNDING = 0.1  # small beside the spread of the draws, which is about 1


class Rescaling(NamedTuple):
    """A draw w becomes (mode + spread (w - mode)) / temperature."""

    spread: float = 1.0
    temperature: float = 1.0

    def apply(self, mode: ChainModel, draws: tuple[ChainModel, ...]) -> tuple[ChainModel, ...]:
        pull = (1 - self.spread) * flat_values(mode.terms)
        weights = (pull + self.spread * flat_values(draw.terms) for draw in draws)
        return tuple(mode.with_values(each / self.temperature) for each in weights)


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


def choose_calibration(
    train: Callable[[TrainingSet], ChainModel],
    data: TrainingSet,
    loss: Loss,
    seed: int,
    n_jobs: int | None,
) -> Rescaling:
    """Widen the spread, each time with its best temperature, while held-out sequences gain.

    Where the data leaves most weights open, a draw's are far larger than the mode's and mostly
    noise, which a few dozen draws cannot average away.
    """
    data, held_out = split(data, seed)
    mode = train(data)
    draws = posterior_draws(mode, data, loss, _TRIAL_DRAWS, seed, n_jobs)

    def held_out_loss(log_temperature: float, spread: float) -> float:
        average = AveragedModel(Rescaling(spread, np.exp(log_temperature)).apply(mode, draws))
        marginals = average.posterior(held_out.rows, None, n_jobs).marginals()
        return held_out.losses(marginals, floor=_FLOOR).sum()

    best, least = Rescaling(), np.inf
    for spread in _SPREADS:
        found = minimize_scalar(
            held_out_loss, bounds=_LOG_TEMPERATURES, args=(spread,), options={"xatol": 0.05}
        )
        if found.fun >= least:
            break
        best, least = Rescaling(spread, float(np.exp(found.x))), found.fun
    return best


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
