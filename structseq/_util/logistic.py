"""A logistic regression on a few dense columns, for weighing a model's own answers."""

import numpy as np

_MOST_STEPS = 30
_SUREST = 27.6  # the log odds of 1 - 1e-12; anything surer is rounding


def fit_logistic(
    rows: np.ndarray, labels: np.ndarray, usual: np.ndarray, precision: float = 10.0
) -> np.ndarray:
    """The likeliest weights under a Gaussian prior around the usual ones, by Newton's method."""
    weights = np.zeros(len(usual))
    for _ in range(_MOST_STEPS):
        p = sigmoid(rows @ weights)
        gradient = rows.T @ (p - labels) + precision * (weights - usual)
        curvature = (rows.T * (p * (1 - p))) @ rows + precision * np.eye(len(usual))
        weights -= (step := np.linalg.solve(curvature, gradient))
        if np.abs(step).max() < 1e-4:
            break
    return weights


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def logit(probabilities: np.ndarray, low: float = -_SUREST, high: float = _SUREST) -> np.ndarray:
    """The log odds, kept between two bounds."""
    kept = np.clip(probabilities, *sigmoid(np.array([low, high])))
    return np.log(kept / (1 - kept))
