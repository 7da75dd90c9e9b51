"""Scores for rankings of the next symbol, as in the SPiCe competition."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from structseq.data.symbols import Symbol

_DEPTH = 5


class Target(NamedTuple):
    """What may follow a prefix: each symbol's probability, and the gain of the best ranking."""

    ideal: float
    probabilities: dict[Symbol, float]


AnyTarget = Target | Mapping[Symbol, float] | Symbol


def ndcg5(targets: Iterable[AnyTarget], rankings: Iterable[Sequence[Symbol]]) -> float:
    """The mean of `sum_k p(symbol_k) / log2(k + 1)`, as a share of the best possible.

    The sum is over the first five distinct symbols of a ranking. A target is a `Target`, a
    mapping from symbols to probabilities, or just the symbol that came next.
    """
    scores = [
        _gain(target.probabilities.get(symbol, 0.0) for symbol in dict.fromkeys(ranking))
        / target.ideal
        for target, ranking in _pairs(targets, rankings)
    ]
    return math.fsum(scores) / len(scores)


def top1_accuracy(targets: Iterable[AnyTarget], rankings: Iterable[Sequence[Symbol]]) -> float:
    """The chance that the first symbol of a ranking comes next. Targets are as for `ndcg5`."""
    scores = [
        target.probabilities.get(ranking[0], 0.0) if len(ranking) else 0.0
        for target, ranking in _pairs(targets, rankings)
    ]
    return math.fsum(scores) / len(scores)


def as_target(target: AnyTarget) -> Target:
    """The `Target` that a mapping or a single symbol stands for."""
    if not isinstance(target, Target):
        probabilities = dict(target) if isinstance(target, Mapping) else {target: 1.0}
        target = Target(_gain(sorted(probabilities.values(), reverse=True)), probabilities)
    in_range = all(0 <= p <= 1 + 1e-6 for p in target.probabilities.values())
    if not (in_range and 0 < target.ideal < math.inf):
        raise ValueError("a target needs probabilities from 0 to 1, and a best gain above 0")
    return target


def _gain(probabilities: Iterable[float]) -> float:
    ranks = range(1, _DEPTH + 1)
    return sum(p / math.log2(rank + 1) for rank, p in zip(ranks, probabilities, strict=False))


def _pairs(
    targets: Iterable[AnyTarget], rankings: Iterable[Sequence[Symbol]]
) -> list[tuple[Target, Sequence[Symbol]]]:
    targets, rankings = list(targets), list(rankings)
    if len(targets) != len(rankings) or not targets:
        raise ValueError(
            f"got {len(targets)} targets and {len(rankings)} rankings; "
            "give one of each for every prefix, and at least one prefix"
        )
    for ranking in rankings:
        if isinstance(ranking, str) or not isinstance(ranking, Iterable):
            raise TypeError(f"a ranking is a list of symbols, best first, not {ranking!r}")
    return list(zip(map(as_target, targets), rankings, strict=True))
