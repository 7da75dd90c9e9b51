"""The figures that CRFsuite's log gives after each iteration."""

import math
from collections.abc import Callable

import numpy as np

from structseq.training.objective import Objective
from structseq.training.optimize import Step

# It is given an iteration's figures by name, and the labels predicted for any held-out tokens.
Observer = Callable[[dict[str, float], np.ndarray | None], None]


def figures_of(objective: Objective, x: np.ndarray, step: Step) -> dict[str, float]:
    """Of the step of a descent that has led to x."""
    weight_squares, slope_squares, n_active = objective.measure(x, step.gradient)
    return {
        "feature_norm": math.sqrt(weight_squares),
        "error_norm": math.sqrt(slope_squares),
        "active_features": int(n_active),
        "linesearch_trials": step.n_trials,
        "linesearch_step": step.length,
    }
