"""Langevin dynamics: draws from a density exp(-loss), by following its gradient under noise.

The point moves as a ball would on the loss, with friction and random pushes in balance. Steps are
split as in Leimkuhler and Matthews' BAOAB, whose positions are exact on a quadratic loss at any
stable step size. Metropolis's correction would remove the small bias that is left elsewhere, but
with 100,000 weights it refuses all steps that are long enough to get anywhere.
"""

from collections.abc import Iterator

import numpy as np

from structseq.training.optimize import Function

# Times are in units in which the loss curves by about 1 in most directions.
_BURN_IN, _BETWEEN_DRAWS = 12.0, 1.3
_FRICTION = 0.5
_LONGEST_STEP = 0.3
_LEAST_PACE = 0.025  # a shorter step counts as this long, which bounds the work
_POWER_ITERATIONS = 8
_MOST_SURPRISE = 3.0  # nats by which a step's loss may differ from what its gradients foretell
_BACKING_OFF, _RECOVERY = 0.8, 1.005  # factors on the step, after a surprise and after none


def langevin_draws(
    function: Function, mode: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Draws without end. `function` gives the loss and its gradient, and should curve evenly."""
    x, (loss, gradient) = mode, function(mode)
    # Steps are stable up to 2 / sqrt(curvature), and away from the mode the loss can be steeper.
    curvature = _steepest_curvature(function, mode, gradient, rng)
    step = full_step = 1 / np.sqrt(max(curvature, _LONGEST_STEP**-2))
    momentum, wait = rng.standard_normal(len(x)), _BURN_IN
    while True:
        kept, pushes = np.exp(-_FRICTION * step), rng.standard_normal(len(x), np.float32)
        before = momentum - step / 2 * gradient
        after = kept * before + np.sqrt(1 - kept**2) * pushes
        move = step / 2 * (before + after)
        new_loss, new_gradient = function(x + move)
        surprise = new_loss - loss - (gradient + new_gradient) @ move / 2  # 0 for a quadratic
        if abs(surprise) < _MOST_SURPRISE:  # false for NaN
            x, loss, gradient = x + move, new_loss, new_gradient
            momentum = after - step / 2 * gradient
            step = min(step * _RECOVERY, full_step)
        else:
            step *= _BACKING_OFF
        wait -= max(step, _LEAST_PACE)
        if wait <= 0:
            yield x
            wait = _BETWEEN_DRAWS


def _steepest_curvature(
    function: Function, x: np.ndarray, gradient: np.ndarray, rng: np.random.Generator
) -> float:
    """The Hessian's largest eigenvalue, by power iteration on differences of gradients."""
    nudge, product = 1e-3, rng.standard_normal(len(x))
    for _ in range(_POWER_ITERATIONS):
        direction = product / np.linalg.norm(product)
        product = (function(x + nudge * direction)[1] - gradient) / nudge
        if not product.any():
            break
    return float(np.linalg.norm(product))
