"""Platt's scaling: correcting confidences by how often held-out answers were right."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit


def platt_scaling(log_odds: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The slope and intercept with which sigmoid(slope * log_odds + intercept) best fits `right`.

    A Gaussian prior around (1, 0) keeps a few answers from changing much.
    """
    inputs = np.column_stack([log_odds, np.ones_like(log_odds)])
    unchanged, signs = np.array([1.0, 0.0]), np.where(right, 1, -1)

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        margins, change = signs * (inputs @ line), line - unchanged
        value = change @ change - log_expit(margins).sum()
        return value, 2 * change - (signs * expit(-margins)) @ inputs

    rising = [(0.01, None), (None, None)]
    slope, intercept = minimize(loss, unchanged, jac=True, bounds=rising).x
    return float(slope), float(intercept)
