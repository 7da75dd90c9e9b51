"""Whether confidences are honest: of the answers given at 80 %, four in five should be right."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from structseq._util.errors import InputError

N_BANDS = 10


class Calibration(NamedTuple):
    """Confidences beside the share of the answers that were right.

    Attributes:
        mean_confidence, share_right: Over all the answers; 0 if there are none.
        error: The gap between the two within each tenth of the scale, averaged over the answers.
        bands: For each tenth from the lowest, the number of answers, the sum of their confidences,
            and the number that were right. The bands of several runs can be added up.
    """

    mean_confidence: float
    share_right: float
    error: float
    bands: np.ndarray

    def scores(self) -> dict[str, float]:
        """The figures under the names that commands and experiments give them."""
        return {
            "mean_confidence": self.mean_confidence,
            "share_right": self.share_right,
            "calibration_error": self.error,
        }


def calibration(confidences: ArrayLike, right: ArrayLike) -> Calibration:
    """Compare each answer's confidence, from 0 to 1, with whether it was right."""
    confidences, right = np.asarray(confidences, float), np.asarray(right, bool)
    if confidences.ndim != 1 or confidences.shape != right.shape:
        raise InputError(
            "confidences and right must be flat and equally long; "
            f"their shapes are {confidences.shape} and {right.shape}"
        )
    if not ((confidences >= 0) & (confidences <= 1)).all():
        raise InputError("confidences must be from 0 to 1")
    band = np.minimum(confidences * N_BANDS, N_BANDS - 1).astype(int)
    sums = [np.bincount(band, values, N_BANDS) for values in (None, confidences, right)]
    return from_bands(np.column_stack(sums))


def from_bands(bands: np.ndarray) -> Calibration:
    counts, claimed, right = bands.T
    total = max(counts.sum(), 1)
    return Calibration(
        mean_confidence=float(claimed.sum() / total),
        share_right=float(right.sum() / total),
        error=float(np.abs(claimed - right).sum() / total),
        bands=bands,
    )
