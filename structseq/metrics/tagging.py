"""Scores counted on tokens.

Both arguments are lists of sequences of labels. A true label of `None` leaves its token out, and
a set of true labels accepts any of its members.
"""

from collections import Counter
from collections.abc import Iterable, Sized
from itertools import starmap
from operator import eq
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq.data.labels import Labellings, label_lists
from structseq.data.tags import find_outside

Pairs = list[list[tuple[Any, Any]]]


class Score(NamedTuple):
    """Precision, recall and F1, each 0 where undefined, and the number of true items."""

    precision: float
    recall: float
    f1: float
    support: int


class Confusion(NamedTuple):
    """`counts[i, j]` tokens had the true label `labels[i]` and were given `labels[j]`."""

    labels: list[Any]
    counts: np.ndarray


class LabelCounts(NamedTuple):
    """How many tokens or spans of each label are right, predicted and true."""

    right: Counter[Any]
    predicted: Counter[Any]
    true: Counter[Any]

    def score(self) -> Score:
        """Over all the labels together."""
        return score_counts(*(counts.total() for counts in self))

    def label_scores(self, labels: Iterable[Any] | None = None) -> dict[Any, Score]:
        labels = sorted({*self.true, *self.predicted}) if labels is None else labels
        return {label: score_counts(*(counts[label] for counts in self)) for label in labels}


class TokenCounts:
    """Counts to which batches of sequences are added, and the scores that follow from them."""

    def __init__(self) -> None:
        self.pairs = Counter[tuple[Any, Any]]()  # tokens, by true and predicted label
        self._sequences = Counter[tuple[int, int]]()  # by their right and their labelled tokens

    def add(self, pairs: Pairs) -> None:
        for sequence in pairs:
            if labelled := [pair for pair in sequence if pair[0] is not None]:
                self.pairs.update(labelled)
                self._sequences[int(sum(starmap(eq, labelled))), len(labelled)] += 1

    def labels(self) -> list[Any]:
        """Every label that is true or predicted, in order."""
        labels = {label for pair in self.pairs for label in pair}
        return sorted(labels, key=lambda label: (label is None, isinstance(label, str), label))

    def accuracy(self) -> float:
        n_right = sum(n for (truth, guess), n in self.pairs.items() if truth == guess)
        return n_right / self.pairs.total()

    def mean_accuracy(self) -> float:
        shares = [n_right / length for n_right, length in self._sequences]
        return fmean(shares, weights=list(self._sequences.values()))

    def instance_accuracy(self) -> float:
        n_whole = sum(n for (n_right, length), n in self._sequences.items() if n_right == length)
        return n_whole / self._sequences.total()

    def macro_f1(self, labels: Iterable[Any] | None = None) -> float:
        return fmean(score.f1 for score in self.label_scores(labels).values())

    def label_scores(self, labels: Iterable[Any] | None = None) -> dict[Any, Score]:
        counts = LabelCounts(Counter(), Counter(), Counter())
        for (truth, guess), n in self.pairs.items():
            counts.right[truth] += n * (truth == guess)
            counts.predicted[guess] += n
            counts.true[truth] += n
        return counts.label_scores(self.labels() if labels is None else labels)


def accuracy(y_true: Labellings, y_pred: Labellings, *, sample_weight: Any = None) -> float:
    """The share of all tokens that are labelled right. Any weights are those of the sequences."""
    if sample_weight is None:
        return _count(y_true, y_pred).accuracy()
    pairs = align(y_true, y_pred)
    weights = np.asarray(sample_weight, float)
    if weights.shape != (len(pairs),):
        raise InputError(f"sample_weight needs a number for each of the {len(pairs)} sequences")
    right = [[truth == guess for truth, guess in each if truth is not None] for each in pairs]
    return float(weights @ list(map(sum, right)) / (weights @ list(map(len, right))))


def mean_accuracy(y_true: Labellings, y_pred: Labellings) -> float:
    """The share of a sequence's tokens that are labelled right, averaged over sequences."""
    return _count(y_true, y_pred).mean_accuracy()


def instance_accuracy(y_true: Labellings, y_pred: Labellings) -> float:
    """The share of sequences without a wrong label."""
    return _count(y_true, y_pred).instance_accuracy()


def macro_f1(y_true: Labellings, y_pred: Labellings, labels: Iterable[Any] | None = None) -> float:
    """The plain mean of the labels' F1; by default, of every label that is true or predicted."""
    return _count(y_true, y_pred).macro_f1(labels)


def label_scores(
    y_true: Labellings, y_pred: Labellings, labels: Iterable[Any] | None = None
) -> dict[Any, Score]:
    """A `Score` for each of `labels`; by default, for every label that is true or predicted."""
    return _count(y_true, y_pred).label_scores(labels)


def confusion(y_true: Labellings, y_pred: Labellings) -> Confusion:
    """How often each true label was given each predicted one."""
    tokens = _count(y_true, y_pred)
    labels = tokens.labels()
    index = {label: number for number, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels)), dtype=np.int64)
    for (truth, guess), count in tokens.pairs.items():
        counts[index[truth], index[guess]] = count
    return Confusion(labels, counts)


def score_counts(n_right: int, n_predicted: int, n_true: int) -> Score:
    return Score(
        precision=n_right / max(n_predicted, 1),
        recall=n_right / max(n_true, 1),
        f1=2 * n_right / max(n_predicted + n_true, 1),
        support=n_true,
    )


def align(y_true: Labellings, y_pred: Labellings) -> Pairs:
    """`pair_up`, for whole labellings, in which there must be something to score."""
    pairs = pair_up(y_true, y_pred)
    if all(truth is None for sequence in pairs for truth, _ in sequence):
        raise InputError("there is nothing to score: y_true has no labelled token")
    return pairs


def outside_label(pairs: Pairs) -> str | None:
    """If the true labels are plain types of spans, the one that marks none."""
    return find_outside(Counter(truth for each in pairs for truth, _ in each if truth is not None))


def pair_up(y_true: Labellings, y_pred: Labellings) -> Pairs:
    """Each token's (true, predicted) labels, with every choice of true labels settled."""
    truths, guesses = label_lists(y_true, "y_true"), label_lists(y_pred, "y_pred")
    _check_lengths("y_true and y_pred differ in their number of sequences", truths, guesses)
    pairs = []
    for number, (truth, guess) in enumerate(zip(truths, guesses, strict=True)):
        _check_lengths(f"sequence {number} differs in length", truth, guess)
        pairs.append(list(zip(map(_settle, truth, guess), guess, strict=True)))
    return pairs


def _settle(truth: Any, guess: Any) -> Any:
    if not isinstance(truth, set | frozenset):
        return truth
    return guess if guess in truth else min(truth, key=str, default=None)


def _check_lengths(problem: str, truth: Sized, guess: Sized) -> None:
    if len(truth) != len(guess):
        raise InputError(f"{problem}: {len(truth)} in y_true and {len(guess)} in y_pred")


def _count(y_true: Labellings, y_pred: Labellings) -> TokenCounts:
    counts = TokenCounts()
    counts.add(align(y_true, y_pred))
    return counts
