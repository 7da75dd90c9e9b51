"""Minimising a convex loss in stages, each with a preconditioner from where it begins."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from structseq.training.objective import Objective
from structseq.training.optimize import Minimum, Step, Stopping, Watcher, minimize

_SHORTEST, _LONGEST = 16, 80  # iterations of a stage that is followed by another
_FEWEST_LEFT = 10  # iterations, for a new stage to repay its making
# The Hessian changes much while the loss falls to this share of what it was.
_LARGE_FALL = 0.7
_NEXT_STAGE = "next stage"


class Stage(NamedTuple):
    """Who is told of each iteration of a stage. See `minimize`."""

    watch: Watcher
    note_step: Callable[[Step], None] | None = None


def minimize_in_stages(
    objective: Objective,
    new_stage: Callable[[Objective], Stage],
    stopping: Stopping,
    optimizer: str = "lbfgs",
) -> tuple[Objective, Minimum]:
    """The last stage's objective, and its minimum. A small loss takes just one stage."""
    losses: list[float] = []
    n_before, has_stages = 0, objective.can_be_refined

    def watch(x: np.ndarray, loss: float) -> str | None:
        losses.append(loss)
        if reason := stage.watch(x, loss):
            return reason
        if has_stages and _is_due(losses, n_before, stopping):
            return _NEXT_STAGE
        return None

    x = objective.start()
    while True:
        stage = new_stage(objective)
        minimum = minimize(
            objective,
            x,
            l1=objective.l1,
            stopping=stopping._replace(max_iter=stopping.max_iter - n_before),
            optimizer=optimizer,
            watch=watch,
            n_jobs=objective.n_jobs,
            is_positive=True,
            note_step=stage.note_step,
            overwrite_x=True,
        )
        if minimum.reason != _NEXT_STAGE:
            return objective, minimum
        model = objective.model_at(minimum.x)
        del x, minimum  # each holds a long vector
        objective = objective.refined(model)
        x, n_before = objective.start(model), len(losses)
        del model


def _is_due(losses: list[float], n_before: int, stopping: Stopping) -> bool:
    """Whether a new Hessian is worth its cost, in a stage that began after `n_before` losses."""
    loss, length = losses[-1], len(losses) - n_before
    if length < _SHORTEST or stopping.max_iter - len(losses) < _FEWEST_LEFT:
        return False
    if losses[-1 - _FEWEST_LEFT] - loss < 10 * stopping.tol * loss:  # nearly done
        return False
    if loss < _LARGE_FALL * losses[-5]:  # it would soon be out of date
        return False
    return n_before == 0 or length >= _LONGEST or loss < _LARGE_FALL * losses[n_before - 1]
