"""Scores counted on tokens.

Both arguments are lists of sequences of labels. A true label of `None` leaves its token out, and
a set of true labels accepts any of its members.
"""

from collections import Counter
from collections.abc import Iterable, Sized
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

Labellings = Iterable[Iterable[Any]]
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


def accuracy(y_true: Labellings, y_pred: Labellings) -> float:
    """The share of all tokens that are labelled right."""
    return fmean([right for sequence in _hits(y_true, y_pred) for right in sequence])


def mean_accuracy(y_true: Labellings, y_pred: Labellings) -> float:
    """The share of a sequence's tokens that are labelled right, averaged over sequences."""
    return fmean(map(fmean, _hits(y_true, y_pred)))


def instance_accuracy(y_true: Labellings, y_pred: Labellings) -> float:
    """The share of sequences without a wrong label."""
    return fmean(map(all, _hits(y_true, y_pred)))


def macro_f1(y_true: Labellings, y_pred: Labellings, labels: Iterable[Any] | None = None) -> float:
    """The plain mean of the labels' F1; by default, of every label that is true or predicted."""
    return fmean(score.f1 for score in label_scores(y_true, y_pred, labels).values())


def label_scores(
    y_true: Labellings, y_pred: Labellings, labels: Iterable[Any] | None = None
) -> dict[Any, Score]:
    """A `Score` for each of `labels`; by default, for every label that is true or predicted."""
    true, predicted, right = Counter[Any](), Counter[Any](), Counter[Any]()
    for (truth, guess), count in _pair_counts(y_true, y_pred).items():
        true[truth] += count
        predicted[guess] += count
        right[truth] += count * (truth == guess)
    labels = _in_order({*true, *predicted}) if labels is None else labels
    return {label: score_counts(right[label], predicted[label], true[label]) for label in labels}


def confusion(y_true: Labellings, y_pred: Labellings) -> Confusion:
    """How often each true label was given each predicted one."""
    pairs = _pair_counts(y_true, y_pred)
    labels = _in_order({label for pair in pairs for label in pair})
    index = {label: number for number, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels)), dtype=np.int64)
    for (truth, guess), count in pairs.items():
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
    """Each token's (true, predicted) labels, with every choice of true labels settled."""
    truths, guesses = _as_lists("y_true", y_true), _as_lists("y_pred", y_pred)
    _check_lengths("y_true and y_pred differ in their number of sequences", truths, guesses)
    pairs = []
    for number, (truth, guess) in enumerate(zip(truths, guesses, strict=True)):
        _check_lengths(f"sequence {number} differs in length", truth, guess)
        pairs.append(list(zip(map(_settle, truth, guess), guess, strict=True)))
    if all(truth is None for sequence in pairs for truth, _ in sequence):
        raise ValueError("there is nothing to score: y_true has no labelled token")
    return pairs


def _settle(truth: Any, guess: Any) -> Any:
    if not isinstance(truth, set | frozenset):
        return truth
    return guess if guess in truth else min(truth, key=str, default=None)


def _as_lists(name: str, labellings: Labellings) -> list[list[Any]]:
    lists = []
    for labels in labellings:
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            raise TypeError(
                f"{name} must hold a list of labels for each sequence, as in [['A', 'B'], ['A']]; "
                f"it holds {labels!r}"
            )
        lists.append(labels.tolist() if isinstance(labels, np.ndarray) else list(labels))
    return lists


def _check_lengths(problem: str, truth: Sized, guess: Sized) -> None:
    if len(truth) != len(guess):
        raise ValueError(f"{problem}: {len(truth)} in y_true and {len(guess)} in y_pred")


def _hits(y_true: Labellings, y_pred: Labellings) -> list[list[bool]]:
    """Whether each labelled token is right, for the sequences that have one."""
    hits = (
        [truth == guess for truth, guess in sequence if truth is not None]
        for sequence in align(y_true, y_pred)
    )
    return list(filter(None, hits))


def _pair_counts(y_true: Labellings, y_pred: Labellings) -> Counter[tuple[Any, Any]]:
    pairs = align(y_true, y_pred)
    return Counter(pair for sequence in pairs for pair in sequence if pair[0] is not None)


def _in_order(labels: Iterable[Any]) -> list[Any]:
    return sorted(labels, key=lambda label: (label is None, isinstance(label, str), label))
