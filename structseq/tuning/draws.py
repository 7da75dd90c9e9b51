"""The calibration of draws from a posterior: how far they spread, and their temperature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from structseq.model.averaged import AveragedModel
from structseq.model.chain.model import ChainModel
from structseq.model.chain.terms import flat_values
from structseq.training.chain.posterior import posterior_draws
from structseq.training.corpus.survey import TrainingSet
from structseq.training.held_out import split
from structseq.training.objective import Loss

_SPREADS = 0.125, 0.25, 0.5, 1.0
_LOG_TEMPERATURES = np.log([0.5, 8])
_TRIAL_DRAWS = 15
_FLOOR = 1e-9  # on held-out probabilities, which are exact here


class Rescaling(NamedTuple):
    """A draw w becomes (mode + spread (w - mode)) / temperature."""

    spread: float = 1.0
    temperature: float = 1.0

    def apply(self, mode: ChainModel, draws: tuple[ChainModel, ...]) -> tuple[ChainModel, ...]:
        pull = (1 - self.spread) * flat_values(mode.terms)
        weights = (pull + self.spread * flat_values(draw.terms) for draw in draws)
        return tuple(mode.with_values(each / self.temperature) for each in weights)


def choose_rescaling(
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
