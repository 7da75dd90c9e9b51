"""How likely a token must be to lie in a span, for a share of the spans' tokens to be caught."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from structseq._util.errors import InputError
from structseq.storage import Stored

_N_QUANTILES = 1000
_FEWEST_LEAKS = 3  # none among n spans shows, with 95 % confidence, a rate below 3 / n


@dataclass(frozen=True, eq=False, kw_only=True)
class RecallTable(Stored):
    """What a model made of the tokens of true spans that it was not trained on.

    Attributes:
        quantiles: Of their probabilities of lying in a span, at equal steps from the lowest.
        n_spans: Of how many spans they were.
    """

    quantiles: np.ndarray
    n_spans: int

    @classmethod
    def of(cls, parts: Sequence[np.ndarray], n_spans: int) -> Self | None:
        probabilities = np.concatenate([[], *parts])
        if not n_spans or not len(probabilities):
            return None
        steps = np.arange(_N_QUANTILES) / _N_QUANTILES
        return cls(quantiles=np.quantile(probabilities, steps, method="lower"), n_spans=n_spans)

    @property
    def highest_recall(self) -> float:
        """The most that so many spans can vouch for, to three places. Their tokens go together."""
        return max(0, math.floor(1000 - 1000 * _FEWEST_LEAKS / self.n_spans)) / 1000

    def threshold(self, recall: float) -> float:
        """The probability that this share of such tokens reach."""
        if recall > self.highest_recall:
            needed = math.ceil(_FEWEST_LEAKS / (1 - recall) - 1e-9)
            most = f"at most --recall={self.highest_recall}" if self.highest_recall else "no recall"
            raise InputError(
                f"the {self.n_spans:,} held-out spans support {most}. For {recall} it takes "
                f"{needed:,}: train on more, or name more annotated texts with --validation."
            )
        return float(self.quantiles[_N_QUANTILES - math.ceil(round(recall * _N_QUANTILES, 6))])

    def _check(self) -> None:
        if self.quantiles.shape != (_N_QUANTILES,) or self.n_spans < 1:
            raise InputError("its table of recall is damaged")
