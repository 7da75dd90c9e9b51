"""Minimising f(x) + sum(l1 * |x|) through `scipy.optimize.minimize`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from structseq import _ext
from structseq._util.parallel import map_threads

Function = Callable[[np.ndarray], tuple[float, np.ndarray]]
Watcher = Callable[[np.ndarray, float], str | None]  # may give a reason to stop

OPTIMIZERS = ("lbfgs", "L-BFGS-B")
CONVERGED, MAX_ITER, STALLED = "converged", "max_iter", "line search"

_CHUNK = 2**16
_ARMIJO = 1e-4


class Stopping(NamedTuple):
    """CRFsuite's rule: a small gradient, or a fall of under `tol` of the loss in `period` steps."""

    max_iter: int
    tol: float = 1e-5
    period: int = 10
    epsilon: float = 1e-5
    memory: int = 10
    max_linesearch: int = 40


class Outcome(NamedTuple):
    x: np.ndarray
    value: float  # with the L1 penalty
    n_iter: int
    reason: str


def minimize(
    function: Function,
    x: np.ndarray,
    l1: np.ndarray | None,
    stopping: Stopping,
    optimizer: str = "lbfgs",
    watch: Watcher | None = None,
    n_jobs: int | None = None,
) -> Outcome:
    """`function` gives f and its gradient. `watch` sees the point and the loss after each step."""
    from scipy import optimize

    values: list[float] = []

    def after_step(x: np.ndarray, value: float) -> str | None:
        values.append(value)
        if watch and (reason := watch(x, value)):
            return reason
        if len(values) > stopping.period:
            fall = values[-1 - stopping.period] - value
            if fall < stopping.tol * abs(value):
                return CONVERGED
        return MAX_ITER if len(values) >= stopping.max_iter else None

    if optimizer == "L-BFGS-B":
        x, value, reason = _with_scipy(function, x, l1, stopping, after_step)
    else:
        options = {"l1": l1, "stopping": stopping, "after_step": after_step, "n_jobs": n_jobs}
        result = optimize.minimize(function, x, method=_lbfgs, options=options)
        x, value, reason = result.x, result.fun, result.message
    return Outcome(x, value, len(values), reason)


def in_chunks(kernel: Callable[..., Any], size: int, n_jobs: int | None, *arguments: Any) -> Any:
    """`kernel(start, stop, *arguments)` over a vector, cut in a way that ignores `n_jobs`."""
    if size <= _CHUNK:
        return [kernel(0, size, *arguments)]
    return map_threads(
        lambda start: kernel(start, min(start + _CHUNK, size), *arguments),
        range(0, size, _CHUNK),
        n_jobs,
    )


def _lbfgs(
    function: Function,
    x: np.ndarray,
    l1: np.ndarray | None,
    stopping: Stopping,
    after_step: Watcher,
    n_jobs: int | None,
    **unused: Any,
) -> Any:
    """L-BFGS, or OWL-QN (Andrew and Gao 2007) if there is an L1 penalty."""
    from scipy.optimize import OptimizeResult

    size, x, trial = len(x), x.copy(), np.empty(len(x))
    history, curvature = (
        _ext.kernels.History(size, stopping.memory, l1),
        _Curvature(stopping.memory),
    )
    value, gradient = _finite(*function(x))
    value += 0 if l1 is None else float((l1 * np.abs(x)).sum())
    before, reason = (x, gradient), None
    while True:
        arguments = curvature.slot, curvature.n_slots, x, gradient, *before
        products = np.sum(in_chunks(history.record, size, n_jobs, *arguments), axis=0)
        x_norm, slope_norm = np.sqrt(products[-1])
        if slope_norm <= stopping.epsilon * max(1.0, x_norm):
            reason = CONVERGED
        if reason:
            return OptimizeResult(x=x, fun=value, message=reason, success=reason == CONVERGED)
        in_chunks(history.steer, size, n_jobs, *curvature.direction(products[:-1], slope_norm))
        step = 1.0
        for _ in range(stopping.max_linesearch):
            predicted, penalty = np.sum(in_chunks(history.move, size, n_jobs, step, x, trial), 0)
            new_value, new_gradient = function(trial)
            change = new_value + penalty - value
            if predicted < 0 and change <= _ARMIJO * predicted and math.isfinite(change):
                break
            # To the lowest point of the parabola through what is known.
            lowest = predicted / (2 * (predicted - change)) if change > predicted else 0.5
            step *= min(max(lowest, 0.1), 0.5)
        else:
            return OptimizeResult(x=x, fun=value, message=STALLED, success=False)
        before, x, trial = (x, gradient), trial, x
        value, gradient = _finite(float(new_value + penalty), new_gradient)
        reason = after_step(x, value)


class _Curvature:
    """The small matrices of L-BFGS's compact form (Byrd, Nocedal and Schnabel 1994).

    With R the upper triangle of S'Y, D its diagonal, and q = inv(R) S'g:
        H g = gamma g + S inv(R)' ((D + gamma Y'Y) q - gamma Y'g) - gamma Y q
    """

    def __init__(self, memory: int) -> None:
        self.sy, self.yy = np.zeros((2, memory, memory))
        self.order: list[int] = []  # the slots in use, oldest first
        self.slot, self.n_slots, self.gamma = 0, 1, 0.0

    def direction(self, products: np.ndarray, slope_norm: float) -> tuple[float, np.ndarray]:
        """-H g, as multiples of g and of the rows. `products` are theirs with the new y and g."""
        (sy, sg), (yy, yg), slot, n = products[::2].T, products[1::2].T, self.slot, self.n_slots
        order = self.order = [each for each in self.order if each != slot]
        if sy[slot] > 1e-10 * yy[slot] > 0:
            self.sy[:n, slot] = sy
            self.yy[:n, slot] = self.yy[slot, :n] = yy
            self.gamma = sy[slot] / yy[slot]
            order.append(slot)
            self.slot = (slot + 1) % len(self.sy)
            self.n_slots = max(n, self.slot + 1)
        else:  # the first step, or one along which the loss does not curve upwards
            self.gamma = 2 * self.gamma or 1 / slope_norm
        factors, gamma = np.zeros((n, 2), np.float32), self.gamma
        if order:
            pairs = np.ix_(order, order)
            inverse = np.linalg.inv(np.triu(self.sy[pairs]))
            q = inverse @ sg[order]
            middle = self.sy.diagonal()[order] * q + gamma * (self.yy[pairs] @ q - yg[order])
            factors[order, 0], factors[order, 1] = -middle @ inverse, gamma * q
        return -gamma, factors.ravel()


def _with_scipy(
    function: Function, x: np.ndarray, l1: Any, stopping: Stopping, after_step: Watcher
) -> tuple[np.ndarray, float, str]:
    """SciPy's L-BFGS-B. Under an L1 penalty it works on x = plus - minus, both at least 0."""
    from scipy import optimize

    size, reasons = len(x), []

    def joined(z: np.ndarray) -> np.ndarray:
        return z if l1 is None else z[:size] - z[size:]

    def smooth(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = _finite(*function(joined(z)))  # or it would report success
        if l1 is None:
            return value, gradient
        return value + l1 @ (z[:size] + z[size:]), np.concatenate([l1 + gradient, l1 - gradient])

    def callback(intermediate_result: Any) -> None:
        if reason := after_step(joined(intermediate_result.x), float(intermediate_result.fun)):
            reasons.append(reason)
            raise StopIteration

    result = optimize.minimize(
        smooth,
        x if l1 is None else np.maximum(np.concatenate([x, -x]), 0),
        jac=True,
        method="L-BFGS-B",
        bounds=None if l1 is None else optimize.Bounds(0, np.inf),
        callback=callback,
        options={
            "maxcor": stopping.memory,
            "maxiter": 2**31 - 1,
            "maxfun": 2**31 - 1,
            "maxls": stopping.max_linesearch,
            "ftol": 0,
            "gtol": stopping.epsilon,
        },
    )
    reason = reasons[0] if reasons else CONVERGED if result.success else STALLED
    return joined(result.x), float(result.fun), reason


def _finite(value: float, gradient: np.ndarray) -> tuple[float, np.ndarray]:
    if not math.isfinite(value):
        raise FloatingPointError(f"the loss became {value}. Use a larger c2.")
    return value, gradient
