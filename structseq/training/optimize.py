"""Minimising f(x) + sum(l1 * |x|) through `scipy.optimize.minimize`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg.blas import dtrsv

from structseq import _ext
from structseq._util.parallel import map_threads

Function = Callable[[np.ndarray], tuple[float, np.ndarray]]
Watcher = Callable[[np.ndarray, float], str | None]  # may give a reason to stop

OPTIMIZERS = ("lbfgs", "L-BFGS-B")
CONVERGED, MAX_ITER, STALLED = "converged", "max_iter", "line search"

_CHUNK = 2**16  # a multiple of the runs in which the kernel packs its history
_ARMIJO = 1e-4
_MANY_WEIGHTS = 200_000


class Stopping(NamedTuple):
    """CRFsuite's rule: a small gradient, or a fall of under `tol` of the loss in `period` steps."""

    max_iter: int
    tol: float = 1e-5
    period: int = 10
    epsilon: float = 1e-5
    memory: int | None = None  # steps that L-BFGS remembers; see `_memory`
    max_linesearch: int = 40


class Minimum(NamedTuple):
    """Where a descent stopped, and why."""

    x: np.ndarray
    value: float  # with the L1 penalty
    reason: str


class Step(NamedTuple):
    """What the line search of an iteration did, and the gradient where it ended."""

    n_trials: int
    length: float
    gradient: np.ndarray


def minimize(
    function: Function,
    x: np.ndarray,
    l1: np.ndarray | None,
    stopping: Stopping,
    optimizer: str = "lbfgs",
    watch: Watcher | None = None,
    n_jobs: int | None = None,
    is_positive: bool = False,
    note_step: Callable[[Step], None] | None = None,
    overwrite_x: bool = False,
) -> Minimum:
    """`function` gives f and its gradient. `watch` sees the point and the loss after each step.

    If the loss `is_positive` everywhere, that bounds the length of a step. Our own L-BFGS calls
    `note_step` just before `watch`.
    """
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
        return _with_scipy(function, x, l1, stopping, after_step)
    options = {
        "l1": l1,
        "stopping": stopping,
        "after_step": after_step,
        "n_jobs": n_jobs,
        "is_positive": is_positive,
        "note_step": note_step,
    }
    start = x if overwrite_x else x.copy()
    result = optimize.minimize(function, start, method=_lbfgs, options=options)
    return Minimum(result.x, result.fun, result.message)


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
    is_positive: bool,
    note_step: Callable[[Step], None] | None,
    **unused: Any,
) -> optimize.OptimizeResult:
    """L-BFGS, or OWL-QN (Andrew and Gao 2007) if there is an L1 penalty."""
    size, trial = len(x), np.empty(len(x))
    history = _ext.kernels.History(size, _memory(stopping, size), l1)
    curvature = _Curvature(_memory(stopping, size))

    def summed(kernel: Callable[..., Any], *arguments: Any) -> np.ndarray:
        return np.sum(in_chunks(kernel, size, n_jobs, *arguments), axis=0)

    def result(reason: str) -> optimize.OptimizeResult:
        return optimize.OptimizeResult(x=x, fun=value, message=reason, success=reason == CONVERGED)

    value, gradient = function(x)
    _check_finite(value)
    if l1 is not None:
        value += float(l1 @ np.abs(x))
    trial[:], reason = x, None  # until the next step, `trial` holds the point before x
    while True:
        products = summed(history.record, curvature.slot, curvature.n_slots, x, gradient, trial)
        del gradient  # the history has what it needs of it, and memory is short
        x_norm, slope_norm = np.sqrt(products[-1])
        if slope_norm <= stopping.epsilon * max(1.0, x_norm):
            return result(CONVERGED)
        if reason:
            return result(reason)
        direction = curvature.direction(products[:-1], slope_norm)

        step = 1.0
        for n_trials in range(1, stopping.max_linesearch + 1):
            predicted, penalty = summed(history.move, *direction, step, x, trial)
            if is_positive and 0 < value < -predicted:  # it cannot fall that far
                step *= value / -predicted
                predicted, penalty = summed(history.move, *direction, step, x, trial)
            new_value, gradient = function(trial)
            change = new_value + penalty - value
            if predicted < 0 and change <= _ARMIJO * predicted and math.isfinite(change):
                if note_step is not None:
                    note_step(Step(n_trials, float(step), gradient))
                break
            del gradient
            step *= _shrinkage(predicted, change)
        else:
            return result(STALLED)
        x, trial = trial, x
        value = float(new_value + penalty)
        reason = after_step(x, value)


def _memory(stopping: Stopping, size: int) -> int:
    """With many weights a longer memory costs about as much time as it saves, and more room."""
    return stopping.memory or (10 if size < _MANY_WEIGHTS else 5)


def _shrinkage(predicted: float, change: float) -> float:
    """The share of a failed step that leads to the lowest point of the parabola through it."""
    if not change > predicted:  # true for NaN
        return 0.5
    return min(max(predicted / (2 * (predicted - change)), 0.1), 0.5)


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
        sy, sg = products[::2].T
        yy, yg = products[1::2].T
        slot, n = self.slot, self.n_slots
        order = self.order = [each for each in self.order if each != slot]
        if sy[slot] > 1e-10 * yy[slot] > 0:
            self.sy[:n, slot] = sy
            self.yy[:n, slot] = self.yy[slot, :n] = yy
            self.gamma = sy[slot] / yy[slot]
            order.append(slot)
            self.slot = (slot + 1) % len(self.sy)
            self.n_slots = max(n, self.slot + 1)
        elif self.gamma:  # the loss did not curve upwards along the step, so take a longer one
            self.gamma *= 2
        else:  # the first step
            self.gamma = 1 / slope_norm
        factors, gamma = np.zeros((n, 2), np.float32), self.gamma
        if order:
            used = np.array(order)
            r, y_products = self.sy[used[:, None], used], self.yy[used[:, None], used]
            q = dtrsv(r, sg[used])  # which reads only the upper triangle
            middle = r.diagonal() * q + gamma * (y_products @ q - yg[used])
            factors[used, 0], factors[used, 1] = -dtrsv(r, middle, trans=True), gamma * q
        return -gamma, factors.ravel()


def _with_scipy(
    function: Function,
    x: np.ndarray,
    l1: np.ndarray | None,
    stopping: Stopping,
    after_step: Watcher,
) -> Minimum:
    """SciPy's L-BFGS-B. Under an L1 penalty it works on x = plus - minus, both at least 0."""
    size, reasons = len(x), []

    def joined(z: np.ndarray) -> np.ndarray:
        return z if l1 is None else z[:size] - z[size:]

    def smooth(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = function(joined(z))
        _check_finite(value)  # or SciPy would report success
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
            "maxcor": _memory(stopping, size),
            "maxiter": 2**31 - 1,
            "maxfun": 2**31 - 1,
            "maxls": stopping.max_linesearch,
            "ftol": 0,
            "gtol": stopping.epsilon,
        },
    )
    if not reasons:
        # SciPy also calls it a success when its steps were too short to change anything.
        is_stuck = result.nit > 0 and np.allclose(joined(result.x), x, rtol=1e-9, atol=0)
        reasons.append(CONVERGED if result.success and not is_stuck else STALLED)
    return Minimum(joined(result.x), float(result.fun), reasons[0])


def _check_finite(value: float) -> None:
    if not math.isfinite(value):
        raise FloatingPointError(f"the loss became {value}. Use a larger c2.")
