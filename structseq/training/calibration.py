"""Learning from held-out sequences how far a model's probabilities can be trusted."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

_N_FOLDS = 5
_FEWEST_SEQUENCES = 2 * _N_FOLDS
_BLOCKS = 20  # of which a large corpus gives the start of each


class Fold(NamedTuple):
    """The numbers of the sequences to train on, and of those to hold out."""

    training: list[int]
    held_out: list[int]


def folds(lengths: Sequence[int], most_tokens: int) -> Iterator[Fold]:
    """The folds of a cross-validation, among sequences with about `most_tokens` in all at most.

    Neighbours are held out together, since they often come from one document, as new text does not.
    """
    if len(lengths) < _FEWEST_SEQUENCES:
        return
    share = most_tokens / max(sum(lengths), most_tokens)
    blocks = np.array_split(np.arange(len(lengths)), min(_BLOCKS, len(lengths)))
    blocks = [block[: math.ceil(share * len(block))] for block in blocks]
    for fold in range(_N_FOLDS):
        held_out = np.concatenate(blocks[fold::_N_FOLDS])
        yield Fold(np.setdiff1d(np.concatenate(blocks), held_out).tolist(), held_out.tolist())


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
