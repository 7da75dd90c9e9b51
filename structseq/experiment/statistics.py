"""Means, standard errors and tests of significance."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

LEVEL = 0.05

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
    if paired:
        parts = [estimate([first[run] - second[run] for run in first])]
        difference = parts[0]["mean"]
    else:
        parts = [estimate(list(sample.values())) for sample in (first, second)]
        difference = parts[0]["mean"] - parts[1]["mean"]
    if any(part["stderr"] is None for part in parts):
        return None
    variance = sum(part["stderr"] ** 2 for part in parts)
    if variance < 1e-24:  # nothing but rounding
        return float(abs(difference) < 1e-12)
    from scipy.special import stdtr

    freedom = variance**2 / sum(part["stderr"] ** 4 / (part["n"] - 1) for part in parts)
    return float(2 * stdtr(freedom, -abs(difference) / math.sqrt(variance)))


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
