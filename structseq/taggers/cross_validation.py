"""A few quick further fits, to learn how a tagger does on sequences that it has not seen."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

_N_FOLDS = 5
_LEAST_SEQUENCES = 2 * _N_FOLDS
_BLOCKS = 20  # of which a large corpus gives its folds the start of each


class Fold(NamedTuple):
    """The numbers of the sequences to train on, and of those to hold out."""

    training: list[int]
    held_out: list[int]


class Trial(Protocol):
    """A tagger, and sequences that it was not trained on."""

    @property
    def size(self) -> int:
        """How much there is to judge it by, in answers or in spans."""


AnyTrial = TypeVar("AnyTrial", bound=Trial)


def cross_validate(
    try_fold: Callable[[Fold], AnyTrial | None],
    lengths: Sequence[int],
    most_tokens: int,
    enough: int,
) -> list[AnyTrial]:
    """The trials of one fold after another, until their sizes add up to `enough`.

    `try_fold` gives None for a fold that cannot be learnt from.
    """
    trials: list[AnyTrial] = []
    for fold in _folds(lengths, most_tokens):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            trial = try_fold(fold)
        if trial is not None:
            trials.append(trial)
        if sum(each.size for each in trials) >= enough:
            break
    return trials


def _folds(lengths: Sequence[int], most_tokens: int) -> Iterator[Fold]:
    """Folds among sequences that have about `most_tokens` in all, at most.

    Neighbours are held out together, since they often come from one document, as new text does not.
    """
    if len(lengths) < _LEAST_SEQUENCES:
        return
    share = most_tokens / max(sum(lengths), most_tokens)
    blocks = np.array_split(np.arange(len(lengths)), min(_BLOCKS, len(lengths)))
    blocks = [block[: math.ceil(share * len(block))] for block in blocks]
    for fold in range(_N_FOLDS):
        held_out = np.concatenate(blocks[fold::_N_FOLDS])
        yield Fold(np.setdiff1d(np.concatenate(blocks), held_out).tolist(), held_out.tolist())
