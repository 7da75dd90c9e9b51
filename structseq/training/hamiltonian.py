"""Hamiltonian Monte Carlo (Duane et al. 1987): draws from a density exp(-loss).

The point moves as a ball would on the loss, after a random push. A move is kept with the
probability that corrects for its finite steps, so the draws have the right distribution.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from structseq.training.optimize import Function

_WARM_UP = 20  # moves that find the step size, and are dropped
_FIRST_STEP = 0.05
_LONGEST_STEP = 0.4  # moves cross the density already, and longer steps get stuck in its tails
_LEAPS = 8, 16  # in a move. Their number varies, lest every move end where it began
_WANTED_ACCEPTANCE = 0.8
_DRIFT = 0.01  # of the energy, for each weight, that a move away from the mode may have


class _Point(NamedTuple):
    x: np.ndarray
    loss: float
    gradient: np.ndarray


def hamiltonian_draws(
    function: Function, mode: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Draws without end. `function` gives the loss and its gradient, and should curve evenly."""
    point, step = _Point(mode, *function(mode)), _FIRST_STEP
    # The mode is far from where a density of many dimensions has its mass. On the way there the
    # steps' errors all have one sign, and would refuse every move, so only a wild one is refused.
    for _ in range(_WARM_UP // 4):
        proposal, drift = _move(function, point, step, rng)
        if drift < 1 + _DRIFT * len(mode):
            point = proposal
        else:
            step /= 4
    for number in range(_WARM_UP - _WARM_UP // 4):
        point, acceptance = _transition(function, point, step, rng)
        step *= np.exp(2 * (acceptance - _WANTED_ACCEPTANCE) / np.sqrt(1 + number / 2))
        step = min(step, _LONGEST_STEP)
    while True:
        point, _ = _transition(function, point, step, rng)
        yield point.x


def _transition(
    function: Function, point: _Point, step: float, rng: np.random.Generator
) -> tuple[_Point, float]:
    """The next point by Metropolis's rule, and the chance that it had of being a new one."""
    proposal, drift = _move(function, point, step, rng)
    acceptance = float(np.exp(-max(drift, 0)))
    return (proposal if rng.random() < acceptance else point), acceptance


def _move(
    function: Function, start: _Point, step: float, rng: np.random.Generator
) -> tuple[_Point, float]:
    """Where leapfrog steps lead after a push, and how far they raised the total energy."""
    step *= rng.uniform(0.5, 1.2)  # a short one gets out of places where the loss is steep
    momentum = rng.standard_normal(len(start.x))
    point, energy = start, start.loss + momentum @ momentum / 2
    for _ in range(rng.integers(*_LEAPS, endpoint=True)):
        momentum -= step / 2 * point.gradient
        x = point.x + step * momentum
        point = _Point(x, *function(x))
        if not np.isfinite(point.loss):
            return start, np.inf
        momentum -= step / 2 * point.gradient
    return point, float(point.loss + momentum @ momentum / 2 - energy)
