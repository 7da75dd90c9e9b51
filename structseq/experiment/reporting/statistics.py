"""Means, standard errors and tests of significance."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

LEVEL = 0.05
_ROUNDING = 1e-12  # scores that differ by less are equal

Estimate = dict[str, Any]
Sample = Mapping[int, float]  # a score for each run, by the run's number


def estimate(values: Sequence[float]) -> Estimate:
    """The mean and its standard error, which one value does not have."""
    n = len(values)
    stderr = stdev(values) / math.sqrt(n) if n > 1 else None
    return {"mean": fmean(values), "stderr": stderr, "n": n}


def total(estimates: Sequence[Estimate]) -> Estimate:
    """The sum of independent estimates."""
    errors = [each["stderr"] for each in estimates]
    return {
        "mean": math.fsum(each["mean"] for each in estimates),
        "stderr": None if None in errors else math.hypot(*errors),
        "n": min(each["n"] for each in estimates),
    }


def worst_runs(sample: Sample, share: float) -> list[int]:
    """The runs with the lowest scores: `share` of them, rounded down, and never all."""
    count = min(math.floor(share * len(sample) + 1e-9), len(sample) - 1)
    return sorted(sample, key=lambda run: (sample[run], -run))[:count]


def p_value(first: Sample, second: Sample, paired: bool) -> float | None:
    """A two-sided t-test of equal means: paired by run, or else Welch's. None for single runs."""
    from scipy import stats

    if min(len(first), len(second)) < 2:
        return None
    ours = list(first.values())
    if paired:
        theirs = [second[run] for run in first]
        spread = stdev(a - b for a, b in zip(ours, theirs, strict=True))
    else:
        theirs = list(second.values())
        spread = stdev(ours) + stdev(theirs)
    if spread < _ROUNDING:  # the test would divide by zero
        return float(abs(fmean(ours) - fmean(theirs)) < _ROUNDING)
    if paired:
        return float(stats.ttest_rel(ours, theirs).pvalue)
    summaries = [(fmean(sample), stdev(sample), len(sample)) for sample in (ours, theirs)]
    return float(stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).pvalue)


def best(samples: Mapping[str, Sample], paired: bool) -> list[str]:
    """The name with the highest mean, and those that are not significantly below it.

    Single runs cannot be tested. They are never marked, and if one leads, nothing is.
    """
    if len(samples) < 2:
        return []
    top = max(samples.values(), key=lambda sample: fmean(sample.values()))
    p_values = {
        name: p_value(top, sample, paired and top.keys() == sample.keys())
        for name, sample in samples.items()
    }
    return [name for name, p in p_values.items() if p is not None and p >= LEVEL]
