"""Spans that overlap, from several chains, each of which has learnt a layer of them.

One layer has the outermost spans and one the innermost; a span that overlaps no other is in both.
The others, if there are any, have what lies between. With o and i for a span's probabilities in the
first two, each of those chains gives an estimate of the probability that it is a span at all:

    o + i * p(the outer chain has another span there)
    i + o * p(the inner chain has another span there)

Its probability is their mean, and what the further chains give it. Words tend to mean one thing in
one text, so its odds then rise with the mean probability of its words' other occurrences there.
"""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from structseq._util.errors import InputError
from structseq.data.document import DoubtfulSpan, GivenSpan
from structseq.encoding.phrases import Phrases
from structseq.model.runs import ScoredSpans
from structseq.spans.chain import ChainFinder, ChainSpans
from structseq.spans.explanation import SpanExplanation
from structseq.spans.finder import TokenScores, gathered
from structseq.spans.windows import Windows
from structseq.storage import Stored

_RARE_OVERLAPS = 0.005  # of the spans; fewer are slips
_SMALLEST_LAYER = 0.02  # of the spans, that is worth a chain
_MOST_LAYERS = 8
_NEGLIGIBLE = 0.01  # a probability in one chain
_AGREEMENT = 3.0  # the log odds that a span gains if its words are one everywhere else

Layer = list[list[GivenSpan]]  # for each text, spans that do not overlap


def have_overlaps(spans: Sequence[Sequence[GivenSpan]]) -> bool:
    """Whether the texts' spans overlap, and more often than by a slip."""
    certain = [_certain(own) for own in spans]
    n_hidden = sum(len(own) - len(_disjoint(_outermost_first(own))) for own in certain)
    return n_hidden > _RARE_OVERLAPS * sum(map(len, certain))


def form_trees(spans: Sequence[Sequence[GivenSpan]]) -> bool:
    """Whether, but for slips, no two spans cross or have the same range."""
    ordered = [sorted((start, -end) for start, end, _ in _certain(own)) for own in spans]
    n_clashes = sum(1 for own in ordered for _ in _clashes([(a, -b) for a, b in own]))
    return n_clashes <= _RARE_OVERLAPS * sum(map(len, ordered))


def layers_of(spans: Sequence[Sequence[GivenSpan]]) -> list[Layer]:
    """The outermost spans, the innermost, and any further layers. Each keeps the doubtful ones."""
    ordered = [_outermost_first(_certain(own)) for own in spans]
    layers = [[_disjoint(own) for own in ordered], [_disjoint(reversed(own)) for own in ordered]]
    n_spans = sum(map(len, ordered))
    while len(layers) < _MOST_LAYERS:
        taken = [set().union(*own) for own in zip(*layers, strict=True)]
        rests = (
            [s for s in own if s not in done] for own, done in zip(ordered, taken, strict=True)
        )
        layer = list(map(_disjoint, rests))
        has_new_label = not _labels(layer) <= _labels(taken)
        if sum(map(len, layer)) <= _SMALLEST_LAYER * n_spans and not has_new_label:
            break
        layers.append(layer)
    doubtful = [[span for span in own if isinstance(span, DoubtfulSpan)] for own in spans]
    return [[own + more for own, more in zip(each, doubtful, strict=True)] for each in layers]


@dataclass(frozen=True, eq=False)
class NestedFinder(Stored):
    """A chain for each of `layers_of`. It `keeps_to_trees` if the training spans did."""

    chains: tuple[ChainFinder, ...]
    keeps_to_trees: bool = False

    overlaps = True

    @cached_property
    def labels(self) -> list[str]:
        return sorted({label for chain in self.chains for label in chain.labels})

    @property
    def takes_bonus(self) -> bool:
        return self.chains[0].takes_bonus

    @property
    def is_exact(self) -> bool:
        return self.chains[0].is_exact

    @property
    def attributes(self) -> list[str] | None:
        return self.chains[0].attributes

    def posterior(self, windows: Windows) -> "NestedSpans":
        layers = [chain.posterior(windows) for chain in self.chains]
        return NestedSpans(self, layers, self.chains[0].sequences_of(windows))

    @cached_property
    def relabellings(self) -> list[np.ndarray]:
        """For each chain, the places of its labels among all."""
        return [np.searchsorted(self.labels, chain.labels) for chain in self.chains]

    def _check(self) -> None:
        if len(self.chains) < 2 or not all(isinstance(c, ChainFinder) for c in self.chains):
            raise InputError("it lacks the chains of its layers")


class NestedSpans:
    def __init__(self, finder: NestedFinder, layers: list[ChainSpans], texts: Windows) -> None:
        self._finder, self._layers, self._texts = finder, layers, texts

    def best(self, bonus: float, choosing_bonus: float) -> ScoredSpans:
        """Those that are likelier than not."""
        choosing = self._combined(choosing_bonus, _NEGLIGIBLE)
        chosen = choosing.take(choosing.probabilities > 0.5)
        if self._finder.keeps_to_trees:
            chosen = _without_clashes(chosen)
        if choosing_bonus == bonus:
            return chosen
        unscored = chosen._replace(probabilities=np.ones(len(chosen.firsts)))
        spans, (is_chosen, scores) = gathered([unscored, self._combined(bonus, _NEGLIGIBLE)])
        return spans._replace(probabilities=scores).take(is_chosen > 0)

    def likely(self, bonus: float, least: float) -> ScoredSpans:
        spans = self._combined(bonus, min(least / np.exp(_AGREEMENT), _NEGLIGIBLE))
        return spans.take(spans.probabilities >= least)

    def token_scores(self, bonus: float) -> TokenScores:
        """Of each token, those of the chain that most has it in a span or is least sure of it."""
        scores = [layer.token_scores(bonus) for layer in self._layers]
        inside, entropy, _, logs = map(np.array, zip(*scores, strict=True))
        labels = [
            new[each.labels] for new, each in zip(self._finder.relabellings, scores, strict=True)
        ]
        chosen = np.choose(inside.argmax(axis=0), labels)
        return TokenScores(inside.max(axis=0), entropy.max(axis=0), chosen, logs.min(axis=0))

    def explain(self, bonus: float, first: int, stop: int, label: str | None) -> SpanExplanation:
        """As the chain that is most for it does."""
        able = (each for each in self._layers if label is None or label in each.finder.labels)
        return max(
            (each.explain(bonus, first, stop, label) for each in able), key=lambda e: e.log_odds
        )

    def _combined(self, bonus: float, least: float) -> ScoredSpans:
        found = [
            layer.likely(bonus, least) if self._finder.is_exact else layer.best(bonus, bonus)
            for layer in self._layers
        ]
        relabellings = zip(found, self._finder.relabellings, strict=True)
        spans, (outer, inner, *further) = gathered(
            [each._replace(labels=new[each.labels]) for each, new in relabellings]
        )
        estimates = outer + inner * _others(spans, outer), inner + outer * _others(spans, inner)
        alone = np.clip(sum(estimates) / 2 + sum(further), 0, 1)
        raised = alone * np.exp(_AGREEMENT * _elsewhere(spans, alone, self._texts))
        return spans._replace(probabilities=raised / (raised + 1 - alone))


def _clashes(ranges: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The pairs that cross or are equal, among ranges in order, the outer before the inner."""
    around: list[int] = []
    for k, (start, end) in enumerate(ranges):
        around = [j for j in around if ranges[j][1] > start]
        yield from ((j, k) for j in around if ranges[j][1] < end or ranges[j] == ranges[k])
        around.append(k)


def _without_clashes(spans: ScoredSpans) -> ScoredSpans:
    """The likelier of each pair stays, unless it gives way to one that is likelier still."""
    ranges = list(zip(spans.firsts.tolist(), spans.stops.tolist(), strict=True))
    ranks = (-spans.probabilities).argsort(kind="stable").argsort().tolist()
    kept = np.ones(len(ranks), bool)  # by rank
    for likelier, other in sorted(sorted([ranks[j], ranks[k]]) for j, k in _clashes(ranges)):
        kept[other] &= not kept[likelier]
    return spans.take(kept[ranks])


def _elsewhere(spans: ScoredSpans, probabilities: np.ndarray, texts: Windows) -> np.ndarray:
    """For each span, the mean probability of its label on its words' other occurrences, or 0."""
    words, batch = texts.plain_words, texts.batch
    places = spans.firsts.tolist(), spans.stops.tolist()
    numbers: dict[str, int] = {}
    spellings = map("\0".join, map(words.between, *places))
    phrases = np.array([numbers.setdefault(each, len(numbers)) for each in spellings], int)
    found = Phrases(list(numbers)).matches(words)
    uses = np.sort(found.numbers * len(batch) + batch.sequence_of(found.firsts))
    keys = phrases * len(batch) + batch.sequence_of(spans.firsts)
    n_others = uses.searchsorted(keys, "right") - uses.searchsorted(keys) - 1
    _, groups = np.unique(
        keys * (spans.labels.max(initial=0) + 1) + spans.labels, return_inverse=True
    )
    sums = np.bincount(groups, probabilities)[groups] - probabilities
    return (sums / np.maximum(n_others, 1)).clip(0, 1)


def _others(spans: ScoredSpans, probabilities: np.ndarray) -> np.ndarray:
    """For each span, the summed probability of the others that overlap it, up to 1."""
    n = spans.stops.max(initial=0) + 1
    started = np.bincount(spans.firsts, probabilities, n).cumsum()
    stopped = np.bincount(spans.stops, probabilities, n).cumsum()
    return (started[spans.stops - 1] - stopped[spans.firsts] - probabilities).clip(0, 1)


def _certain(spans: Iterable[GivenSpan]) -> set[GivenSpan]:
    return {span for span in spans if not isinstance(span, DoubtfulSpan)}


def _labels(spans: Iterable[Iterable[GivenSpan]]) -> set[str]:
    return {label for own in spans for _, _, label in own}


def _outermost_first(spans: Iterable[GivenSpan]) -> list[GivenSpan]:
    return sorted(spans, key=lambda span: (span[0] - span[1], span[0], span[2]))


def _disjoint(spans: Iterable[GivenSpan]) -> list[GivenSpan]:
    """Each span that overlaps none that was kept before it, in order of their starts."""
    kept: list[GivenSpan] = []
    for span in spans:
        place = bisect(kept, span)
        around = [*kept[max(place - 1, 0) : place], span, *kept[place : place + 1]]
        if all(left[1] <= right[0] for left, right in pairwise(around)):
            kept.insert(place, span)
    return kept
