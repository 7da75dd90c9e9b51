"""How long a case will take, and how it will turn out, from the summary of its prefix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from structseq.data.corpus import Scale
from structseq.predictors.models.forest import Forest, sigmoid, softmax
from structseq.predictors.models.summaries import Summaries
from structseq.storage import Stored

_LEAST_CHANCE = 1e-30


@dataclass(frozen=True, eq=False)
class Durations(Stored):
    """The distribution of a duration, in seconds, given that the case goes on.

    Durations fall in ranges. For each range but the last there is a score, whose sigmoid is the
    chance of that range or an earlier one. Inside a range they are spread as in training.

    Attributes:
        spreads: (ranges, points): even quantiles of the training durations in each range.
        base: (codes, ranges - 1): the scores after each last activity, which the trees correct.
        longest: After each last activity, the longest duration in training.
    """

    spreads: np.ndarray
    base: np.ndarray
    longest: np.ndarray
    forest: Forest

    def cumulative(self, rows: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """(rows, ranges + 1): the chance of a range before each, from 0 up to 1."""
        chances = np.ones((len(rows), len(self.spreads) + 1))
        chances[:, 0] = 0
        chances[:, 1:-1] = np.sort(sigmoid(self.base[previous] + self.forest.scores(rows)), axis=1)
        return chances

    def quantiles(
        self,
        rows: np.ndarray,
        previous: np.ndarray,
        shares: Sequence[float],
        elapsed: np.ndarray | None = None,
    ) -> np.ndarray:
        """(rows, shares), given that each duration is at least what has `elapsed` of it.

        If F is the distribution, that is the inverse of F at F(elapsed) + share (1 - F(elapsed)).
        """
        chances, numbers = self.cumulative(rows, previous), np.arange(len(rows))
        elapsed = np.zeros(len(rows)) if elapsed is None else elapsed
        passed = self._chance_below(chances, elapsed)
        n_ranges, n_points = self.spreads.shape
        found = np.empty((len(rows), len(shares)))
        for column, share_of_rest in enumerate(shares):
            share = passed + share_of_rest * (1 - passed)
            ranges = np.clip((chances < share[:, None]).sum(axis=1) - 1, 0, n_ranges - 1)
            low, high = chances[numbers, ranges], chances[numbers, ranges + 1]
            points = ranges * n_points + (share - low) / (high - low) * (n_points - 1)
            found[:, column] = np.interp(points, np.arange(self.spreads.size), self.spreads.ravel())
        return np.maximum(found, elapsed[:, None])

    def _chance_below(self, chances: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """F just before each duration, by the same interpolation as its inverse."""
        numbers, n_points = np.arange(len(chances)), self.spreads.shape[1]
        points = np.interp(
            np.nextafter(seconds, -1), self.spreads.ravel(), range(self.spreads.size), 0
        )
        ranges, inside = np.divmod(points, n_points)
        low, high = (chances[numbers, ranges.astype(int) + side] for side in (0, 1))
        return low + (high - low) * np.minimum(1, inside / (n_points - 1))

    def tails(
        self, rows: np.ndarray, previous: np.ndarray, seconds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The chances of a duration as short as each of these, and of one as long.

        Beyond the longest in training, the second falls with the square of the duration.
        """
        chances, numbers = self.cumulative(rows, previous), np.arange(len(rows))
        ranges = np.searchsorted(self.spreads[:-1, -1], seconds)
        low, high = chances[numbers, ranges], chances[numbers, ranges + 1]
        spreads, n_places = self.spreads[ranges], self.spreads.shape[1] + 1
        step = (high - low) / n_places
        shorter = low + step * (1 + (spreads <= seconds[:, None]).sum(axis=1))
        longer = 1 - high + step * (1 + (spreads >= seconds[:, None]).sum(axis=1))
        excess = np.maximum(1, (seconds + 1) / (self.longest[previous] + 1))
        return np.maximum(shorter, _LEAST_CHANCE), np.maximum(longer / excess**2, _LEAST_CHANCE)

    def surprisals(self, rows: np.ndarray, previous: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """-log of the chance of a duration as far out as each, on either side; 0 for NaN."""
        chances = np.minimum(1, 2 * np.minimum(*self.tails(rows, previous, seconds)))
        return np.where(np.isnan(seconds), 0.0, np.abs(np.log(chances)))


@dataclass(frozen=True, eq=False)
class Outcomes(Stored):
    """p(outcome | prefix) is proportional to its share of the cases, times exp of the trees."""

    names: tuple[str, ...]
    base: np.ndarray
    forest: Forest

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return softmax(self.base + self.forest.scores(rows))


@dataclass(frozen=True, eq=False)
class Forecasts(Stored):
    """`commonest`, `n_codes` and `scales` are those of its `Summaries`.

    Attributes:
        held_out_peaks: The highest surprisal of a wait in each held-out case.
    """

    commonest: np.ndarray
    n_codes: int
    scales: tuple[tuple[int, bool], ...]
    until_next: Durations | None
    until_end: Durations | None
    outcomes: Outcomes | None
    held_out_peaks: np.ndarray

    @cached_property
    def summaries(self) -> Summaries:
        return Summaries(self.commonest, self.n_codes, tuple(map(Scale._make, self.scales)))
