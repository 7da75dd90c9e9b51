"""A few quick further fits, to learn how a tagger does on sequences that it has not seen."""

import warnings
from collections.abc import Callable
from typing import Protocol, TypeVar

from sklearn.exceptions import ConvergenceWarning

from structseq.data.splitting import Fold, Splitter

_N_FOLDS = 5


class HeldOutFit(Protocol):
    """A fitted model, and sequences that it was not trained on."""

    @property
    def size(self) -> int:
        """How much there is to judge it by, in answers or in spans."""


AnyTrial = TypeVar("AnyTrial", bound=HeldOutFit)


def cross_validate(
    try_fold: Callable[[Fold], AnyTrial | None], splitter: Splitter, share: float, enough: int
) -> list[AnyTrial]:
    """The trials of one fold after another, until their sizes add up to `enough`.

    The folds are cut from this `share` of the data, or from all if it is 1 or more. Two sequences
    suffice. `try_fold` gives None for a fold that cannot be learnt from.
    """
    trials: list[AnyTrial] = []
    for fold in splitter.folds_of_neighbours(_N_FOLDS, share):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            trial = try_fold(fold)
        if trial is not None:
            trials.append(trial)
        if sum(each.size for each in trials) >= enough:
            break
    return trials
