"""Finding a good local optimum: two solvers, and a race between starts."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from structseq._util.parallel import map_threads
from structseq._util.progress import progress
from structseq.taggers.objective import Objective
from structseq.training.optimize import CONVERGED, MAX_ITER, Outcome, Stopping, minimize

Run = tuple[Outcome, list[float]]  # with the loss after each iteration
Solver = Callable[[Objective, np.ndarray, Stopping], Run]

_M_STEP = 10  # iterations of L-BFGS in one of EM
_FIRST_ROUND = 30  # iterations; each further round has twice as many, and a quarter of the starts
_MOST_STARTS = 64
_WORK = 4e8  # over all starts, in operations an evaluation
_AT_ONCE = 32


def direct(objective: Objective, x: np.ndarray, stopping: Stopping, optimizer: str) -> Run:
    """L-BFGS on -log p, whose gradient is EM's with the posterior refreshed at every point."""
    values: list[float] = []
    with progress("Hidden states") as advance:

        def watch(_: np.ndarray, value: float) -> None:
            values.append(value)
            advance(f"loss {value:,.2f}")

        outcome = minimize(objective, x, objective.l1, stopping, optimizer, watch, objective.n_jobs)
    return outcome, values


def em(objective: Objective, x: np.ndarray, stopping: Stopping, optimizer: str) -> Run:
    """Freeze the clamped posterior, and fit the weights to it.

    In an IOHMM that M step is a set of weighted logistic regressions; in an HRF, a CRF with soft
    counts. It need only improve for the loss to fall.
    """
    expected = objective.fork(objective.n_jobs)
    values, reason = [objective.total(x, objective(x)[0])], MAX_ITER
    m_step = stopping._replace(max_iter=_M_STEP)
    with progress("EM") as advance:
        for _ in range(stopping.max_iter):
            expected.freeze(x)
            x = minimize(expected, x, objective.l1, m_step, optimizer, None, objective.n_jobs).x
            values.append(objective.total(x, objective(x)[0]))
            advance(f"loss {values[-1]:,.2f}")
            fall = values[-2] - values[-1]
            if fall < -1e-9 * (1 + abs(values[-1])):
                warnings.warn(
                    f"EM went downhill, by {-fall:.3g} nats", RuntimeWarning, stacklevel=2
                )
            if fall <= stopping.tol * abs(values[-1]):
                reason = CONVERGED
                break
    return Outcome(x, values[-1], len(values) - 1, reason), values[1:]


SOLVERS = {"lbfgs": direct, "em": em}


def affordable_starts(objective: Objective) -> int:
    """As many starts as take seconds, judged by the data alone."""
    problem = objective.problem
    work = problem.batch.n_tokens * (objective.scorer.cost(problem) + 200) + 50 * len(objective)
    return int(np.clip(_WORK // work, 1, _MOST_STARTS))


def race(
    objective: Objective,
    points: Iterator[np.ndarray],
    n_starts: int,
    solver: Solver,
    stopping: Stopping,
    n_jobs: int | None,
) -> Run:
    """The best of the starts, solved to the end."""
    runs = ((Outcome(x, np.inf, 0, MAX_ITER), list[float]()) for x in points)
    field: Iterator[Run] = runs
    n_iter = _FIRST_ROUND
    with progress("Starts") as advance:
        while n_starts > 1:
            n_starts = max(1, n_starts // 4)
            step = partial(_go_on, objective, solver, stopping._replace(max_iter=n_iter), 1)
            best: list[Run] = []
            while some := list(islice(field, _AT_ONCE)):
                best += map_threads(step, some, n_jobs)
                best = sorted(best, key=lambda run: run[0].value)[:n_starts]
                advance(f"best loss {best[0][0].value:,.2f}")
            field, n_iter = iter(best), 2 * n_iter
    return _go_on(objective, solver, stopping, n_jobs, next(field))


def _go_on(
    objective: Objective, solver: Solver, stopping: Stopping, n_jobs: int | None, run: Run
) -> Run:
    outcome, values = solver(objective.fork(n_jobs), run[0].x, stopping)
    return outcome, run[1] + values
