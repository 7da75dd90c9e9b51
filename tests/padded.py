"""Padded batches for the layers' tests, with their answers by enumeration."""

from typing import NamedTuple

import numpy as np
import oracle

NAMES = ["O", "B-X", "I-X"]
# Full, padded on the right, on the left, with holes, one token, none.
MASK = np.array(
    [[1, 1, 1, 1], [1, 1, 0, 0], [0, 1, 1, 1], [1, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]], bool
)
LABELS = np.array(
    [
        [1, 2, -100, 0],
        [0, 1, 77, -100],
        [-5, -100, 2, 2],
        [1, 0, 0, 2],
        [0, 0, 1, 0],
        [2, 2, 2, 2],
    ]
)


class Case(NamedTuple):
    scores: np.ndarray
    transitions: np.ndarray
    start: np.ndarray
    end: np.ndarray


class Answers(NamedTuple):
    log_likelihood: np.ndarray
    decode: np.ndarray
    marginals: np.ndarray


def random_case(size=1.0):
    """Masked positions hold NaN, and one label is ruled out by its score."""
    rng = np.random.default_rng(0)
    case = Case(*(size * rng.normal(size=shape) for shape in [(6, 4, 3), (3, 3), 3, 3]))
    case.scores[~MASK] = np.nan
    case.scores[0, 2, 0] = -np.inf
    return case


def enumerate_answers(case, bio):
    """With `bio`, I-X may neither come first nor follow O."""
    found = Answers(np.zeros(6), np.full((6, 4), -100), np.zeros((6, 4, 3)))
    for row in np.flatnonzero(MASK.any(axis=1)):
        kept = MASK[row]
        paths = {
            path: score + case.start[path[0]] + case.end[path[-1]]
            for path, score in oracle.path_scores(case.scores[row, kept], case.transitions).items()
            if not (bio and "02" in "0" + "".join(map(str, path)))
        }
        agreeing = [
            score
            for path, score in paths.items()
            if np.all((LABELS[row, kept] == path) | (LABELS[row, kept] == -100))
        ]
        found.log_likelihood[row] = oracle.log_sum(agreeing) - oracle.log_sum(paths.values())
        found.decode[row, kept] = max(paths, key=paths.get)
        found.marginals[row, kept] = oracle.marginals(oracle.probabilities(paths), 3)[0]
    return found


def numerical_gradients(case, weights, bio):
    """The gradient of the weighted log-likelihood in each part of the case."""

    def gradient(name, values):
        def objective(point):
            moved = case._replace(**{name: point.reshape(values.shape)})
            return weights @ enumerate_answers(moved, bio).log_likelihood

        return oracle.numerical_gradient(objective, values.ravel()).reshape(values.shape)

    return Case(*(gradient(name, values) for name, values in case._asdict().items()))
