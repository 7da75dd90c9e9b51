"""Scores for rankings of the next symbol, as in the SPiCe competition."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from structseq._ext.edits import edit_distance
from structseq._util.errors import InputError, InputTypeError
from structseq.data.containers import as_list
from structseq.data.symbols import Symbol

_DEPTH = 5


class Target(NamedTuple):
    """What may follow a prefix: each symbol's probability, and the gain of the best ranking."""

    ideal: float
    probabilities: dict[Symbol, float]


AnyTarget = Target | Mapping[Symbol, float] | Symbol


def ndcg5(targets: Iterable[AnyTarget], rankings: Iterable[Sequence[Symbol]]) -> float:
    """The mean of `sum_k p(symbol_k) / log2(k + 1)`, as a share of the best possible.

    The sum is over the first five places of a ranking; a repeated symbol uses up its place and
    gains nothing. A target is a `Target`, a mapping from symbols to probabilities, or just the
    symbol that came next.
    """
    scores = []
    for target, ranking in _pairs(targets, rankings):
        unclaimed = dict(target.probabilities)
        scores.append(_gain(unclaimed.pop(symbol, 0.0) for symbol in ranking) / target.ideal)
    return math.fsum(scores) / len(scores)


def top1_accuracy(targets: Iterable[AnyTarget], rankings: Iterable[Sequence[Symbol]]) -> float:
    """The chance that the first symbol of a ranking comes next. Targets are as for `ndcg5`."""
    scores = [
        target.probabilities.get(ranking[0], 0.0) if len(ranking) else 0.0
        for target, ranking in _pairs(targets, rankings)
    ]
    return math.fsum(scores) / len(scores)


def edit_similarity(
    truths: Iterable[Sequence[Symbol]], guesses: Iterable[Sequence[Symbol]]
) -> float:
    """The mean of 1 - edits / the longer length, over pairs of sequences. Two empty ones score 1.

    An edit inserts, deletes or replaces a symbol, or swaps two neighbours (Damerau-Levenshtein,
    with no symbol edited twice).
    """
    scores = [
        1 - _edit_distance(truth, guess) / max(len(truth), len(guess), 1)
        for truth, guess in zip(truths, guesses, strict=True)
    ]
    if not scores:
        raise InputError("there are no sequences to score")
    return math.fsum(scores) / len(scores)


def scores_of_ranks(ranks: np.ndarray) -> dict[str, float]:
    """The scores of rankings in which the symbols that came next had these places, from 1."""
    gains = np.where(ranks <= _DEPTH, 1 / np.log2(ranks + 1), 0.0)
    return {
        "accuracy": float(np.mean(ranks == 1)),
        "top3_accuracy": float(np.mean(ranks <= 3)),
        "top5_accuracy": float(np.mean(ranks <= 5)),
        "ndcg5": float(gains.mean()),
    }


def as_target(target: AnyTarget) -> Target:
    """The `Target` that a mapping or a single symbol stands for."""
    if not isinstance(target, Target):
        probabilities = dict(target) if isinstance(target, Mapping) else {target: 1.0}
        target = Target(_gain(sorted(probabilities.values(), reverse=True)), probabilities)
    in_range = all(0 <= p <= 1 + 1e-6 for p in target.probabilities.values())
    if not (in_range and 0 < target.ideal < math.inf):
        raise InputError("a target needs probabilities from 0 to 1, and a best gain above 0")
    return target


def _gain(probabilities: Iterable[float]) -> float:
    ranks = range(1, _DEPTH + 1)
    return sum(p / math.log2(rank + 1) for rank, p in zip(ranks, probabilities, strict=False))


def _edit_distance(first: Sequence[Symbol], second: Sequence[Symbol]) -> int:
    codes: dict[Symbol, int] = {}
    coded = ([codes.setdefault(symbol, len(codes)) for symbol in each] for each in (first, second))
    return edit_distance(*(np.array(each, np.int32) for each in coded))


def _pairs(
    targets: Iterable[AnyTarget], rankings: Iterable[Sequence[Symbol]]
) -> list[tuple[Target, Sequence[Symbol]]]:
    targets = as_list(targets, "targets", "Give a target for each prefix.")
    rankings = as_list(rankings, "rankings", "Give a list of symbols for each prefix.")
    if len(targets) != len(rankings) or not targets:
        raise InputError(
            f"got {len(targets)} targets and {len(rankings)} rankings; "
            "give one of each for every prefix, and at least one prefix"
        )
    for ranking in rankings:
        if isinstance(ranking, str) or not isinstance(ranking, Iterable):
            raise InputTypeError(f"a ranking is a list of symbols, best first, not {ranking!r}")
    return list(zip(map(as_target, targets), rankings, strict=True))
