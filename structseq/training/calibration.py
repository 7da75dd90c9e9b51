"""Learning from held-out sequences how far a model's probabilities can be trusted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

_N_FOLDS = 5
_FEWEST_SEQUENCES = 2 * _N_FOLDS
_ENOUGH_ANSWERS = 1000  # their share that is right is then known to about a point
_MOST_TOKENS = 150_000  # in all the folds' fits together, once there is one


class Fold(NamedTuple):
    """The numbers of the sequences to train on, and of those to hold out."""

    training: list[int]
    held_out: list[int]


def folds(n_tokens: Sequence[int], n_answers: Sequence[int]) -> Iterator[Fold]:
    """As many folds of a cross-validation as give enough answers, for a bounded cost.

    Each sequence has so many tokens, and so many answers to be judged. A fold holds out a fifth of
    them in one block, since neighbours often come from one document, and new text does not.
    """
    if len(n_tokens) < _FEWEST_SEQUENCES:
        return
    sizes, numbers = np.asarray(n_tokens), np.arange(len(n_tokens))
    answers = tokens = 0
    for held_out in np.array_split(numbers, _N_FOLDS):
        training = np.setdiff1d(numbers, held_out)
        yield Fold(training.tolist(), held_out.tolist())
        answers += sum(n_answers[number] for number in held_out)
        tokens += sizes[training].sum()
        if answers >= _ENOUGH_ANSWERS:
            return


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
