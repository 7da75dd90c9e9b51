"""Likely faults in annotations, from a model that was not trained on them.

Most disagreements are the model's fault, or follow a rule of the project, such as not to mark the
"tumour" of "tumour suppressor". A slip is different: it looks just like the cases in which model
and annotator agree. So a logistic regression learns when they agree, and the disagreements that
surprise it most come first.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from structseq._util.logistic import fit_logistic, logit, sigmoid
from structseq.data.document import Document, DoubtfulSpan, GivenSpan, TextSpan
from structseq.spans.model import TokenMarginals

Problem = Literal["missing", "spurious", "label", "boundary"]
Phrase = tuple[str, ...]

# The log odds of a fault, where agreement was as likely as not. Overlooking is the usual slip.
_SLIPS = {"missing": -1.5, "label": -4.5, "boundary": -4.5, "spurious": -4.0}
_SUREST = 9.0  # of the model's log odds
# The weights that a small corpus keeps: of the model's log odds, and of each log count of like
# cases that agree and that do not.
_USUAL_MODEL, _USUAL_COUNTS = 0.2, (0.2, -0.3)


class Suspect(NamedTuple):
    """An annotation that looks wrong or, if it is "missing", the span that should be there.

    Attributes:
        record: The number of its text.
        confidence: A rough estimate of the chance that it is a fault.
        proposal: For the problems "label" and "boundary", the model's span.
    """

    record: int
    start: int
    end: int
    label: str
    problem: Problem
    confidence: float
    proposal: GivenSpan | None = None


class _Case(NamedTuple):
    """A predicted span, and the annotation that is nearest to it among those that it touches."""

    record: int
    predicted: TextSpan
    given: GivenSpan | None
    evidence: list[float]  # from the model and the span's shape
    likenesses: list[Hashable]  # ways in which other cases can be like it


class _SpanIndex:
    """One text's spans, by where they are."""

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
    texts = enumerate(zip(true, predicted, tokens, strict=True))
    cases = [case for record, text in texts for case in _cases(record, *text)]
    placed = [case for case in cases if case.given and case.given[:2] == case.predicted[:2]]
    bare = [case for case in cases if not case.given]
    miscut = [case for case in cases if case.given and case.given[:2] != case.predicted[:2]]
    right = [case for case in placed if case.given == case.predicted[:3]]
    mislabelled = [case for case in placed if case.given != case.predicted[:3]]
    suspects = [
        *_surprises("missing", bare, placed),
        *_surprises("boundary", miscut, placed),
        *_surprises("label", mislabelled, right),
        *_spurious(true, predicted, tokens),
    ]
    distinct: dict[Hashable, Suspect] = {}
    for suspect in sorted(suspects, key=lambda suspect: -suspect.confidence):
        distinct.setdefault(suspect[:4], suspect)
    return list(distinct.values())


def _cases(
    record: int, true: Sequence[GivenSpan], predicted: Sequence[TextSpan], tokens: TokenMarginals
) -> Iterator[_Case]:
    agreed = set(true) & {span[:3] for span in predicted}
    unmatched, document = _SpanIndex([span for span in true if span not in agreed]), tokens.document
    text, inside = document.text, np.pad(tokens.inside, 1)
    for span in predicted:
        near = [span[:3]] if span[:3] in agreed else unmatched.touching(span.start, span.end)
        first, stop = document.token_range(span.start, span.end)
        if first == stop or any(isinstance(each, DoubtfulSpan) for each in near):
            continue
        distances = [abs(each[0] - span.start) + abs(each[1] - span.end) for each in near]
        given = near[distances.index(min(distances))] if near else None
        beside = max(inside[first], inside[stop + 1])
        chances = np.array([span.confidence, tokens.inside[first:stop].max(), beside])
        odds, is_upper = logit(chances, -_SUREST, _SUREST), span.text.isupper()
        is_in_compound = "-" in (text[span.start - 1 : span.start], text[span.end : span.end + 1])
        phrase = _phrase(document, first, stop)
        before, after = _phrase(document, first - 1, first), _phrase(document, stop, stop + 1)
        likenesses: list[Hashable] = [
            *((phrase, span.label), (phrase, record), (phrase[-1], record), record),
            *(before, after, (is_upper, after)),
        ]
        shape = np.log(len(phrase)), np.log1p(first), is_upper, is_in_compound
        yield _Case(record, span, given, [*odds, 1, *shape], likenesses)


def _surprises(problem: Problem, against: list[_Case], agreeing: list[_Case]) -> Iterator[Suspect]:
    """A suspect for each case that disagrees, by how much it is like those that agree."""
    if not against:
        return
    cases, agrees = against + agreeing, [False] * len(against) + [True] * len(agreeing)
    counts = Counter(
        (like, side)
        for case, side in zip(cases, agrees, strict=True)
        for like in enumerate(case.likenesses)
    )

    def row(case: _Case, own_side: bool) -> list[float]:
        keys = ((like, side) for like in enumerate(case.likenesses) for side in (True, False))
        return [*case.evidence, *np.log1p([counts[key] - (key[1] == own_side) for key in keys])]

    rows = np.array(list(map(row, cases, agrees)))
    usual = [_USUAL_MODEL, _USUAL_MODEL, *[0] * 6, *_USUAL_COUNTS * len(cases[0].likenesses)]
    scores = rows[: len(against)] @ fit_logistic(rows, np.array(agrees), np.array(usual))
    for case, chance in zip(against, sigmoid(scores + _SLIPS[problem]).tolist(), strict=True):
        span, proposal = case.given or case.predicted[:3], case.given and case.predicted[:3]
        yield Suspect(case.record, *span, problem, chance, proposal)


def _spurious(
    true: Sequence[Sequence[GivenSpan]],
    predicted: Sequence[Sequence[TextSpan]],
    tokens: Sequence[TokenMarginals],
) -> Iterator[Suspect]:
    """The annotations that the model passes over.

    A new name is no fault, but words that are seldom marked wherever else they stand may be.
    """
    passed_over = []
    for record, (spans, found, own) in enumerate(zip(true, predicted, tokens, strict=True)):
        extra = _SpanIndex(list({span[:3] for span in found} - set(spans)))
        for span in sorted(set(spans) - {span[:3] for span in found}):
            first, stop = own.document.token_range(*span[:2])
            if (
                first < stop
                and not isinstance(span, DoubtfulSpan)
                and not extra.touching(*span[:2])
            ):
                phrase, inside = _phrase(own.document, first, stop), own.inside[first:stop].max()
                passed_over.append((record, span, phrase, inside))
    counts = _count_marked({each[2] for each in passed_over}, true, [t.document for t in tokens])
    for record, span, phrase, inside in passed_over:
        precedent = np.log((counts[phrase, False] + 1) / max(counts[phrase, True], 1)).clip(-3, 3)
        doubt = -2 * _USUAL_MODEL * logit(inside, -_SUREST, _SUREST)
        chance = float(sigmoid(doubt + precedent + _SLIPS["spurious"]))
        yield Suspect(record, *span, "spurious", chance)


def _count_marked(
    phrases: set[Phrase], true: Sequence[Sequence[GivenSpan]], documents: list[Document]
) -> Counter[tuple[Phrase, bool]]:
    """How often each phrase is exactly a span (True), and how often it touches none (False)."""
    lengths = defaultdict(set)
    for phrase in phrases:
        lengths[phrase[0]].add(len(phrase))
    counts = Counter[tuple[Phrase, bool]]()
    for document, marks in zip(documents, map(_SpanIndex, true), strict=True):
        words = _phrase(document, 0, len(document))
        for first, word in enumerate(words):
            for stop in (first + length for length in lengths.get(word, ())):
                if stop <= len(words) and (phrase := words[first:stop]) in phrases:
                    extent = document.starts.item(first), document.stops.item(stop - 1)
                    near = [span[:2] for span in marks.touching(*extent)]
                    counts[phrase, bool(near)] += not near or extent in near
    return counts


def _phrase(document: Document, first: int, stop: int) -> Phrase:
    """Some tokens without their letter case, but for capitals: AS is a disease, and "as" is not."""
    words = document.part(max(first, 0), stop).words()
    return tuple(word if word.isupper() else word.lower() for word in words)
