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

Problem = Literal["missing", "spurious", "label", "boundary"]

# The log odds of a fault where neither the model nor the corpus leans either way. A model seldom
# invents a whole span, and often overlooks one, or differs on its label or its ends.
_PRIORS = {"missing": -1.0, "label": -3.5, "boundary": -3.5, "spurious": -4.0}
_MODEL_WEIGHT = 0.5  # out of their fold, a chain's log odds are too sure
_SUREST = 0.999
_SAME_TEXT = 4  # an occurrence in the same text counts for so many elsewhere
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
        log_odds += _precedent(dispute, places[_words(dispute, documents)], marks)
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


def _words(dispute: _Dispute, documents: list[Document]) -> tuple[str, ...]:
    document = documents[dispute.record]
    return tuple(map(_folded, document.part(*_token_range(document, *_extent(dispute))).words()))


def _folded(word: str) -> str:
    return word if word.isupper() else word.lower()  # AS is a disease, and "as" is not


def _places(
    documents: list[Document], phrases: set[tuple[str, ...]]
) -> dict[tuple[str, ...], list[tuple[int, int, int]]]:
    """The text, start and end of every occurrence of each phrase."""
    lengths = defaultdict(set)
    for phrase in filter(None, phrases):
        lengths[phrase[0]].add(len(phrase))
    places = defaultdict(list)
    for record, document in enumerate(documents):
        words = tuple(map(_folded, document.words()))
        for first, word in enumerate(words):
            for length in lengths.get(word, ()):
                if len(phrase := words[first : first + length]) == length and phrase in phrases:
                    extent = document.starts.item(first), document.stops.item(first + length - 1)
                    places[phrase].append((record, *extent))
    return places


def _precedent(dispute: _Dispute, places: list[tuple[int, int, int]], marks: list[_Marks]) -> float:
    """The log odds that the disputed words are elsewhere marked as proposed, and not as given."""
    own_start, own_end = _extent(dispute)

    def is_marked_as(span: GivenSpan | None, there: list[GivenSpan], start: int, end: int) -> bool:
        if span is None:
            return not there
        moved = span[0] - own_start + start, span[1] - own_end + end
        return any(
            each[:2] == moved and (dispute.problem != "label" or each[2] == span[2])
            for each in there
        )

    votes = [1.0, 1.0]
    for record, start, end in places[:_MOST_PLACES]:
        is_own_text = record == dispute.record
        if not (is_own_text and start < own_end and own_start < end):
            there = marks[record].touching(start, end)
            for side, span in enumerate([dispute.proposed, dispute.given]):
                votes[side] += is_marked_as(span, there, start, end) * (
                    _SAME_TEXT if is_own_text else 1
                )
    return math.log(votes[0] / votes[1])
