"""The trainer of hidden chains, whose loss has many optima: a race between starts."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from structseq._util.checks import check_memory
from structseq._util.parallel import map_threads, one_blas_thread
from structseq._util.progress import progress
from structseq.engine.inference import TOKEN_OVERHEAD
from structseq.model.chain.model import ChainModel
from structseq.training.chain.starts import Starts
from structseq.training.corpus.survey import TrainingSet
from structseq.training.objective import Loss, Objective
from structseq.training.optimize import CONVERGED, MAX_ITER, Stopping, minimize
from structseq.training.trainer import Trained

_SETTLING = 30  # iterations before any start is drawn
_M_STEP = 10  # iterations of L-BFGS in one of EM
_FIRST_ROUND = 30  # iterations; each further round has twice as many, and a quarter of the starts
_MOST_STARTS = 64
_WORK = 4e8  # over all starts, in operations an evaluation
_WEIGHT_COST = 50  # the optimiser's operations on a weight
_AT_ONCE = 32  # starts that are held in memory beside the best so far


class Run(NamedTuple):
    """Where one start has got to."""

    x: np.ndarray
    loss: float
    reason: str
    losses: list[float]  # after each iteration


def direct(objective: Objective, x: np.ndarray, stopping: Stopping, optimizer: str) -> Run:
    """L-BFGS on -log p, whose gradient is EM's with the posterior refreshed at every point."""
    losses: list[float] = []
    with progress("Hidden states") as advance:

        def watch(_: np.ndarray, loss: float) -> None:
            losses.append(loss)
            advance(f"loss {loss:,.2f}")

        minimum = minimize(objective, x, objective.l1, stopping, optimizer, watch, objective.n_jobs)
    return Run(minimum.x, minimum.value, minimum.reason, losses)


def em(objective: Objective, x: np.ndarray, stopping: Stopping, optimizer: str) -> Run:
    """Freeze the clamped posterior, and fit the weights to it.

    In an IOHMM that M step is a set of weighted logistic regressions; in an HRF, a CRF with soft
    counts. It need only improve for the loss to fall.
    """
    expected, m_step = objective.fork(objective.n_jobs), stopping._replace(max_iter=_M_STEP)
    loss, losses = objective.total(x), []
    with progress("EM") as advance:
        for _ in range(stopping.max_iter):
            expected.freeze(x)
            x = minimize(expected, x, objective.l1, m_step, optimizer, n_jobs=objective.n_jobs).x
            before, loss = loss, objective.total(x)
            losses.append(loss)
            advance(f"loss {loss:,.2f}")
            if loss - before > 1e-9 * (1 + abs(loss)):
                message = f"EM went downhill, by {loss - before:.3g} nats"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            if before - loss <= stopping.tol * abs(loss):
                return Run(x, loss, CONVERGED, losses)
    return Run(x, loss, MAX_ITER, losses)


SOLVERS = {"lbfgs": direct, "em": em}


@dataclass(frozen=True, kw_only=True)
class Race:
    """Fits the hidden chains one after another, each on top of the last.

    For each chain, `n_starts` starts run for a while, the poorer ones are dropped, and so on. None
    takes as many starts as need seconds, judged by the data alone.
    """

    loss: Loss
    stopping: Stopping
    solver: str = "lbfgs"
    optimizer: str = "lbfgs"
    n_starts: int | None = None
    seed: int = 0
    n_jobs: int | None = None

    def train(self, model: ChainModel, data: TrainingSet) -> Trained[ChainModel]:
        objective = Objective(model, data, self.loss, self.n_jobs)
        starts = Starts(model, data.survey, np.random.default_rng(self.seed))
        n_starts = self.n_starts or _affordable_starts(objective)
        check_memory(2 * n_starts * len(objective), f"{n_starts:,} starts", "Lower n_init.")
        with one_blas_thread():
            best = Run(objective.start(), np.inf, MAX_ITER, [])
            # From 0 all states stay alike, and the emissions learn what needs no memory. Starts
            # made on top of that keep their memories, and do not spend the states on it.
            if n_starts > 1 or not starts.begins_from_labels:  # that start builds on nothing
                best = direct(objective, best.x, Stopping(_SETTLING), self.optimizer)
            for chain in range(starts.n_chains):
                settled = best.x * objective.gains
                points = (starts.draw(chain, n, settled) / objective.gains for n in range(n_starts))
                best = self._race(objective, points, n_starts)
        history = [{"objective": loss} for loss in best.losses]
        return Trained(objective.model_at(best.x), history, best.loss, best.reason)

    def _race(self, objective: Objective, points: Iterator[np.ndarray], n_starts: int) -> Run:
        """The best of the starts, solved to the end."""
        runs: Iterator[Run] = (Run(x, np.inf, MAX_ITER, []) for x in points)
        n_iter = _FIRST_ROUND
        with progress("Starts") as advance:
            while n_starts > 1:
                n_starts = max(1, n_starts // 4)
                run_on = partial(self._continue, objective, max_iter=n_iter, n_jobs=1)
                leaders: list[Run] = []
                while some := list(islice(runs, _AT_ONCE)):
                    leaders += map_threads(run_on, some, self.n_jobs)
                    leaders = sorted(leaders, key=lambda run: run.loss)[:n_starts]
                    advance(f"best loss {leaders[0].loss:,.2f}")
                runs, n_iter = iter(leaders), 2 * n_iter
        return self._continue(objective, next(runs), self.stopping.max_iter, self.n_jobs)

    def _continue(self, objective: Objective, run: Run, max_iter: int, n_jobs: int | None) -> Run:
        stopping = self.stopping._replace(max_iter=max_iter)
        further = SOLVERS[self.solver](objective.fork(n_jobs), run.x, stopping, self.optimizer)
        return further._replace(losses=run.losses + further.losses)


def _affordable_starts(objective: Objective) -> int:
    in_kernels = objective.survey.n_tokens * (objective.likelihood.cost + TOKEN_OVERHEAD)
    return int(np.clip(_WORK // (in_kernels + _WEIGHT_COST * len(objective)), 1, _MOST_STARTS))
