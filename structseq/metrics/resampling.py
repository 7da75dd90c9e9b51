"""Whether one score is above another, or the test sequences only happened to fall that way.

The resampling is the jackknife: the score is computed again without each sequence. It draws no
random numbers, and it takes time in proportion to the test data.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from structseq.metrics.chunks import SpanCounts
from structseq.metrics.offsets import SpanLists, offset_counts
from structseq.metrics.tagging import Labellings, align, outside_label

LEVEL = 0.05
ROUNDING = 1e-12  # scores that differ by less are equal

Counts = tuple[float, float]  # what a sequence adds to a numerator and to its denominator


@dataclass(frozen=True, eq=False)
class Ratio:
    """A score as sums over sequences: the mean, over classes, of numerator / denominator.

    Macro F1 has a class for each label, and other scores have one. Each array has an entry for
    each class that a sequence counts in.
    """

    n_sequences: int
    sequences: np.ndarray
    classes: np.ndarray
    numerators: np.ndarray
    denominators: np.ndarray

    @classmethod
    def of(cls, counts: Iterable[Counts]) -> Self:
        return cls.macro([{None: each} for each in counts])

    @classmethod
    def macro(cls, counts: Sequence[Mapping[Hashable, Counts]]) -> Self:
        codes: dict[Hashable, int] = {}
        entries = [
            (number, codes.setdefault(name, len(codes)), numerator, denominator)
            for number, by_class in enumerate(counts)
            for name, (numerator, denominator) in by_class.items()
            if denominator
        ]
        sequences, classes, *sums = np.array(entries, float).reshape(-1, 4).T
        return cls(len(counts), sequences.astype(int), classes.astype(int), *sums)

    def score(self) -> float:
        numerators, denominators = self._totals()
        return float(np.mean(numerators / denominators)) if len(denominators) else 0.0

    def influence(self) -> np.ndarray:
        """For each sequence, the score less the score without it, centred on 0."""
        numerators, denominators = self._totals()
        ratios = numerators / denominators
        left = denominators[self.classes] - self.denominators
        vanishes = left <= 0  # the class occurs in this sequence alone
        without = (numerators[self.classes] - self.numerators) / np.where(vanishes, np.inf, left)
        change = np.bincount(self.sequences, without - ratios[self.classes], self.n_sequences)
        n_classes = len(ratios) - np.bincount(self.sequences, vanishes, self.n_sequences)
        scores = (ratios.sum() + change) / np.maximum(n_classes, 1)
        return scores.mean() - scores

    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        numerators = np.bincount(self.classes, self.numerators)
        return numerators, np.bincount(self.classes, self.denominators)


def tagging_ratios(
    y_true: Labellings, y_pred: Labellings, spans: bool = False, outside: Any = None
) -> dict[str, Ratio]:
    """The scores of `tagging_scores`, and `f1(LABEL)`.

    With `spans`, the labels are chunk tags, or plain types beside an `outside` label.
    """
    aligned = align(y_true, y_pred)
    tokens, by_label = [], []
    for pairs in aligned:
        right, either = Counter[Hashable](), Counter[Hashable]()
        for (truth, guess), count in Counter(pairs).items():
            if truth is not None:
                right[truth] += count * (truth == guess)
                either[truth] += count
                either[guess] += count
        tokens.append((right.total(), either.total() // 2))
        by_label.append({label: (2 * right[label], count) for label, count in either.items()})
    ratios = {
        "macro_f1": Ratio.macro(by_label),
        "accuracy": Ratio.of(tokens),
        "mean_accuracy": Ratio.of((n_right / max(n, 1), n > 0) for n_right, n in tokens),
        "instance_accuracy": Ratio.of((n_right == n, n > 0) for n_right, n in tokens),
    }
    if spans:
        if outside is None:
            outside = outside_label(aligned)
        ratios["span_f1"] = Ratio.of(_chunk_counts(pairs, outside) for pairs in aligned)
    return ratios | _label_ratios(by_label)


def offset_ratios(true_spans: SpanLists, predicted_spans: SpanLists) -> dict[str, Ratio]:
    """The scores of `span_scores`, and `f1(LABEL)`."""
    totals, by_label = [], []
    for truth, guess in zip(true_spans, predicted_spans, strict=True):
        right, predicted, true = offset_counts([truth], [guess])
        totals.append((right.total(), predicted.total(), true.total()))
        either = true + predicted
        by_label.append({label: (2 * right[label], count) for label, count in either.items()})
    return {
        "span_f1": Ratio.of((2 * right, found + wanted) for right, found, wanted in totals),
        "span_precision": Ratio.of((right, found) for right, found, _ in totals),
        "span_recall": Ratio.of((right, wanted) for right, _, wanted in totals),
    } | _label_ratios(by_label)


def _chunk_counts(pairs: list[tuple[Any, Any]], outside: Any) -> Counts:
    counts = SpanCounts(outside)
    counts.add([pairs])
    right, predicted, true = counts.by_type()
    return 2 * right.total(), predicted.total() + true.total()


def _label_ratios(counts: Sequence[Mapping[Hashable, Counts]]) -> dict[str, Ratio]:
    entries = defaultdict(list)
    for number, by_label in enumerate(counts):
        for label, (numerator, denominator) in by_label.items():
            entries[f"f1({label})"].append((number, 0, numerator, denominator))
    return {name: Ratio(len(counts), *np.array(entries[name]).T) for name in sorted(entries)}


class Variance(NamedTuple):
    """An estimate of a variance, with its degrees of freedom."""

    value: float
    freedom: float


class Difference(NamedTuple):
    """One score less another, the ends of its 95 % confidence interval, and a two-sided p."""

    difference: float
    low: float
    high: float
    p: float


def paired_difference(first: Ratio, second: Ratio, units: np.ndarray | None = None) -> Difference:
    """`second` less `first`, which are two models' scores on the same sequences.

    Args:
        units: Those of a `Splitter`. A document's sentences, or copies, are resampled together.
    """
    variance = sampling_variance(second.influence() - first.influence(), units)
    return t_test(second.score() - first.score(), variance)


def sampling_variance(influence: np.ndarray, units: np.ndarray | None = None) -> Variance:
    """The jackknife's variance of a score, or of a difference, from its `Ratio.influence`."""
    influence = influence if units is None else np.bincount(units, influence)
    n, squares = len(influence), np.square(influence)
    if n < 2:
        return Variance(math.inf, 1)
    if squares.sum() < ROUNDING**2:
        # All agree, as n fair coins do with a chance of 2 / 2^n. So few can show nothing.
        return Variance(math.inf if 2 / 2 ** min(n, 64) > LEVEL else 0.0, n - 1)
    # Satterthwaite's degrees of freedom, which are few if a few sequences make the difference.
    freedom = 2 * squares.sum() ** 2 / max(n * squares.var(), ROUNDING**4) - 1
    return Variance((n - 1) / n * float(squares.sum()), min(max(float(freedom), 1), n - 1))


def t_test(difference: float, *variances: Variance) -> Difference:
    """Student's test of a difference whose variance is the sum of independent parts."""
    from scipy.special import stdtr, stdtrit

    total = sum(each.value for each in variances)
    if total == math.inf:
        return Difference(difference, -1.0, 1.0, 1.0)
    if total < ROUNDING**2:
        return Difference(difference, difference, difference, float(abs(difference) < ROUNDING))
    freedom = 1 / sum((each.value / total) ** 2 / each.freedom for each in variances)
    margin = float(stdtrit(freedom, 1 - LEVEL / 2)) * math.sqrt(total)
    p = 2 * float(stdtr(freedom, -abs(difference) / math.sqrt(total)))
    return Difference(difference, difference - margin, difference + margin, p)
