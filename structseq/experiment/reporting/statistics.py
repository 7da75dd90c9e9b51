"""Means, standard errors and tests of significance."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev, variance
from typing import Any, NamedTuple

import numpy as np

from structseq.metrics.resampling import (
    LEVEL,
    ROUNDING,
    Difference,
    Variance,
    sampling_variance,
    t_test,
)

Estimate = dict[str, Any]
Sample = Mapping[int, float]  # a score for each run, by the run's number


class RunScores(NamedTuple):
    """A row's score in each run, and the influence on it of each of that run's test sequences."""

    scores: Sample
    influences: Mapping[int, np.ndarray]


class SplitDesign(NamedTuple):
    """How the runs' data is related, as a `DataSet` says."""

    same_test: bool
    overlap: float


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


def difference(first: RunScores, second: RunScores, design: SplitDesign) -> Difference | None:
    """`first` less `second`. It must stand out from the chance in the runs and in the test data.

    None if nothing can be said of one of those.
    """
    if not (first.influences and second.influences):
        return None
    tests = _on_one_test(first, second) if design.same_test else _on_splits(first, second, design)
    return max(tests, key=lambda test: (test.p, test.high - test.low), default=None)


def _on_one_test(first: RunScores, second: RunScores) -> list[Difference]:
    """The runs differ only in their seeds, so more of them say no more about the test data."""
    mean = fmean(first.scores.values()) - fmean(second.scores.values())
    ours, theirs = (np.mean([*runs.influences.values()], axis=0) for runs in (first, second))
    samples = [list(runs.scores.values()) for runs in (first, second)]
    seeds = [Variance(variance(s) / len(s), len(s) - 1) for s in samples if len(s) > 1]
    return [t_test(mean, sampling_variance(ours - theirs), *seeds), t_test(mean, *seeds)]


def _on_splits(first: RunScores, second: RunScores, design: SplitDesign) -> list[Difference]:
    """Each run has a split of its own, by which the rows are paired."""
    runs = sorted(first.scores.keys() & second.scores.keys())
    if not runs:
        return []
    differences, n = [first.scores[run] - second.scores[run] for run in runs], len(runs)
    pooled = np.concatenate([first.influences[run] - second.influences[run] for run in runs])
    sequences = sampling_variance(pooled / n)
    times_tested = max(1, n * design.overlap / (1 + design.overlap))  # of each sequence
    variances = [sequences._replace(value=sequences.value * times_tested)]
    if n > 1:  # Nadeau and Bengio's correction for splits that share their sequences
        variances.append(Variance(variance(differences) * (1 / n + design.overlap), n - 1))
    return [t_test(fmean(differences), each) for each in variances]


def best(rows: Mapping[str, RunScores], direction: int, design: SplitDesign) -> list[str]:
    """The rows with the best mean, if that is significantly better than every other row's.

    A single run says nothing of the chance in training, so it shows nothing.
    """
    means = {name: direction * fmean(runs.scores.values()) for name, runs in rows.items()}
    leaders = [name for name, mean in means.items() if max(means.values()) - mean < ROUNDING]
    if len(leaders) == len(rows) or any(len(runs.scores) < 2 for runs in rows.values()):
        return []
    for other in rows.keys() - leaders:
        for leader in leaders:
            test = difference(rows[leader], rows[other], design)
            if test is None or test.p >= LEVEL:
                return []
    return leaders
