"""Likely faults in annotations, from a model that was not trained on them.

A model is often surprised by a name that is merely new. So each disagreement also goes to the rest
of the corpus: how are the same words marked wherever else they stand?
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from structseq.data.document import Document, DoubtfulSpan, GivenSpan, TextSpan
from structseq.spans.model import TokenMarginals

Phrase = tuple[str, ...]
Problem = Literal["missing", "spurious", "label", "boundary"]

# The log odds of a fault where neither the model nor the corpus leans either way. A model seldom
# invents a whole span, and often overlooks one, or differs on its label or its ends.
_PRIORS = {"missing": -1.0, "label": -3.5, "boundary": -3.5, "spurious": -4.0}
_MODEL_WEIGHT = 0.5  # out of their fold, a chain's log odds are too sure
_SUREST = 0.995
_PRIOR_VOTES = 1
_LEAST_SHARE = 0.05  # no precedent is surer than this
_MOST_PLACES = 500  # of one phrase, that are looked at


class Suspect(NamedTuple):
    """An annotation that looks wrong or, if it is "missing", the span that should be there.

    Attributes:
        record: The number of its text.
        confidence: An estimate of the chance that it is a fault.
        proposal: For the problems "label" and "boundary", the model's span.
    """

    record: int
    start: int
    end: int
    label: str
    problem: Problem
    confidence: float
    proposal: GivenSpan | None = None


class _Dispute(NamedTuple):
    record: int
    problem: Problem
    given: GivenSpan | None
    proposed: GivenSpan | None
    probability: float  # the model's, of its own reading


class _Place(NamedTuple):
    """An occurrence of some words, with the word on each side if there is one."""

    record: int
    start: int
    end: int
    before: list[str]
    after: list[str]


class _Marks:
    """One text's annotations, by where they are."""

    def __init__(self, spans: Sequence[GivenSpan]) -> None:
        self._spans = sorted(spans)
        self._starts = [span[0] for span in self._spans]
        self._reach = list(accumulate((span[1] for span in self._spans), max))

    def touching(self, start: int, end: int) -> list[GivenSpan]:
        near = self._spans[bisect_right(self._reach, start) : bisect_left(self._starts, end)]
        return [span for span in near if span[1] > start]


def find_suspects(
    true: Sequence[Sequence[GivenSpan]],
    predicted: Sequence[Sequence[TextSpan]],
    tokens: Sequence[TokenMarginals],
) -> list[Suspect]:
    """Each disagreement between the annotations and the model, the likeliest fault first."""
    documents, marks = [each.document for each in tokens], list(map(_Marks, true))
    disputes = [
        dispute
        for record, each in enumerate(zip(true, predicted, tokens, strict=True))
        for dispute in _disputes(record, *each)
    ]
    places = _places(documents, {_words(each, documents) for each in disputes})
    suspects = []
    for dispute in disputes:
        chance = min(max(dispute.probability, 1 - _SUREST), _SUREST)
        log_odds = _PRIORS[dispute.problem] + _MODEL_WEIGHT * math.log(chance / (1 - chance))
        if phrase := _words(dispute, documents):
            document = documents[dispute.record]
            own = _place(dispute.record, document, *_token_range(document, *_extent(dispute)))
            log_odds += _precedent(dispute, own, places[phrase], marks)
        span = dispute.given or dispute.proposed
        assert span is not None
        confidence, proposal = 1 / (1 + math.exp(-log_odds)), dispute.given and dispute.proposed
        suspects.append(Suspect(dispute.record, *span, dispute.problem, confidence, proposal))
    return sorted(suspects, key=lambda suspect: -suspect.confidence)


def _disputes(
    record: int, true: Sequence[GivenSpan], predicted: Sequence[TextSpan], tokens: TokenMarginals
) -> Iterator[_Dispute]:
    agreed = set(true) & {span[:3] for span in predicted}
    unmatched = [span for span in true if span not in agreed]
    marks, disputed = _Marks(unmatched), set()
    for span in predicted:
        near = marks.touching(span.start, span.end)
        if span[:3] in agreed or any(isinstance(each, DoubtfulSpan) for each in near):
            continue
        if not near:
            yield _Dispute(record, "missing", None, span[:3], span.confidence)
            continue
        given = min(near, key=lambda each: abs(each[0] - span.start) + abs(each[1] - span.end))
        if given not in disputed:
            problem: Problem = "label" if given[:2] == span[:2] else "boundary"
            yield _Dispute(record, problem, given, span[:3], span.confidence)
        disputed.update(near)
    for given in unmatched:
        inside = tokens.inside[slice(*_token_range(tokens.document, *given[:2]))]
        if given not in disputed and not isinstance(given, DoubtfulSpan) and len(inside):
            yield _Dispute(record, "spurious", given, None, 1 - float(inside.min()))


def _extent(dispute: _Dispute) -> tuple[int, int]:
    spans = [span for span in (dispute.given, dispute.proposed) if span]
    return min(span[0] for span in spans), max(span[1] for span in spans)


def _token_range(document: Document, start: int, end: int) -> tuple[int, int]:
    return int(document.stops.searchsorted(start, "right")), int(document.starts.searchsorted(end))


def _words(dispute: _Dispute, documents: list[Document]) -> Phrase:
    document = documents[dispute.record]
    return tuple(map(_folded, document.part(*_token_range(document, *_extent(dispute))).words()))


def _folded(word: str) -> str:
    return word if word.isupper() else word.lower()  # AS is a disease, and "as" is not


def _places(documents: list[Document], phrases: set[Phrase]) -> dict[Phrase, list[_Place]]:
    """Every occurrence of each phrase."""
    lengths = defaultdict(set)
    for phrase in filter(None, phrases):
        lengths[phrase[0]].add(len(phrase))
    places = defaultdict(list)
    for record, document in enumerate(documents):
        words = tuple(map(_folded, document.words()))
        for first, word in enumerate(words):
            for length in lengths.get(word, ()):
                if len(phrase := words[first : first + length]) == length and phrase in phrases:
                    places[phrase].append(_place(record, document, first, first + length))
    return places


def _place(record: int, document: Document, first: int, stop: int) -> _Place:
    before, after = (document.part(n, n + 1).words() for n in (first - 1, stop))
    return _Place(record, document.starts.item(first), document.stops.item(stop - 1), before, after)


def _precedent(dispute: _Dispute, own: _Place, places: list[_Place], marks: list[_Marks]) -> float:
    """The log odds that the disputed words are elsewhere marked as proposed, and not as given.

    All their places vote, then those in the same text, then those beside the same words. Each
    narrower vote starts from the result of the one before.
    """

    def is_marked_as(span: GivenSpan | None, place: _Place) -> bool:
        there = marks[place.record].touching(place.start, place.end)
        if span is None:
            return not there
        moved = span[0] - own.start + place.start, span[1] - own.end + place.end
        return any(
            each[:2] == moved and (dispute.problem != "label" or each[2] == span[2])
            for each in there
        )

    nearest = bisect_left(places, own.record, key=lambda place: place.record)
    near = places[max(nearest - _MOST_PLACES // 2, 0) :][:_MOST_PLACES]
    votes = [
        (place, is_marked_as(dispute.proposed, place), is_marked_as(dispute.given, place))
        for place in near
        if place[:3] != own[:3]
    ]
    share = 0.5
    for counts in (
        lambda place: True,
        lambda place: place.record == own.record,
        lambda place: place.after == own.after,
        lambda place: (place.before, place.after) == (own.before, own.after),
    ):
        n_for, n_against = (sum(vote[side] for vote in votes if counts(vote[0])) for side in (1, 2))
        share = (n_for + _PRIOR_VOTES * share) / (n_for + n_against + _PRIOR_VOTES)
        share = min(max(share, _LEAST_SHARE), 1 - _LEAST_SHARE)
    return math.log(share / (1 - share))
