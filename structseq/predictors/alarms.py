"""Thresholds for surprisals, which only a given share of normal cases exceed."""

import math
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.data.cases import Case

if TYPE_CHECKING:
    from structseq.predictors.fitted import FittedPredictor

_TIME_SHARE = 0.25  # of the false alarms, where times are judged too


class Alarms(NamedTuple):
    """A case is flagged if the surprisal of an activity, or of a wait, is above its threshold."""

    activity: float
    time: float = math.inf

    @classmethod
    def at_rate(cls, model: "FittedPredictor", rate: float, normal: list[Case] | None) -> Self:
        """`normal` are cases that the model has not learnt from; by default those it held out."""
        peaks = model.peaks(normal)
        alone = peak_threshold(peaks, rate)
        if not (model.forecasts and model.forecasts.until_next):
            return cls(alone)
        waits = model.forecasts.held_out_peaks
        if normal is not None:
            waits = np.array([each[:-1].max(initial=0) for each in model.time_surprisals(normal)])
        activity_rate = max((1 - _TIME_SHARE) * rate, 1 / (len(peaks) + 1))
        # A wait's surprisal is -log of a chance, so a rate k times lower takes log k more.
        known_rate = max(_TIME_SHARE * rate, 1 / (len(waits) + 1))
        time = peak_threshold(waits, known_rate) if len(waits) else 0.0
        time += math.log(known_rate / (_TIME_SHARE * rate))
        return cls(peak_threshold(peaks, activity_rate), max(time, -math.log(_TIME_SHARE * rate)))


def peak_threshold(peaks: np.ndarray, rate: float) -> float:
    """A value that at most a share `rate` of new peaks exceed."""
    # A new peak is equally likely to take any of the n + 1 places among the n known ones.
    n_above = math.floor(rate * (len(peaks) + 1) + 1e-9)
    if n_above == 0:
        raise InputError(
            f"a false-alarm rate of {rate:g} needs {math.ceil(1 / rate - 1):,} held-out normal "
            f"sequences, and there are {len(peaks):,}. Give more of them with "
            "--normal, or a higher rate."
        )
    # Rounding, which varies with the batch, must not flag a copy of the threshold's sequence.
    return float(np.sort(peaks)[-min(n_above, len(peaks))]) + 1e-4
