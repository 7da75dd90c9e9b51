"""Why a stretch of text is a span, or is not."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structseq.data.document import Document, GivenSpan, tags_of_span
from structseq.data.labels import Targets
from structseq.data.rows import Rows
from structseq.model.chain.explanation import compare
from structseq.model.fitted import FittedChainTagger
from structseq.model.runs import Marking


class SpanEvidence(NamedTuple):
    """What one feature of one token adds to the log odds. `start` is that token's offset."""

    start: int | None
    token: str
    feature: str | int
    weight: float


class SpanExplanation(NamedTuple):
    """The best labelling that has the span, against the best one that lacks it.

    Attributes:
        rivals: The spans that the second has in its place, as `(start, end, label)`.
        log_odds: The log of the ratio of their probabilities. It is positive if the span wins.
        evidence: The features whose weights add up to that, strongest first.
    """

    label: str
    rivals: list[GivenSpan]
    log_odds: float
    evidence: list[SpanEvidence]

    @classmethod
    def by_rule(cls, label: str, start: int, text: str, rule: str, wins: bool) -> "SpanExplanation":
        """Of a span that a pattern or a term decides."""
        weight = float("inf") if wins else -float("inf")
        return cls(label, [], weight, [SpanEvidence(start, text, rule, weight)])


class _Labelling(NamedTuple):
    score: float
    tags: np.ndarray


class SpanExplainer:
    """Compares labellings of one sequence, whose tags are BIOES."""

    def __init__(
        self,
        tagger: FittedChainTagger,
        marking: Marking,
        document: Document,
        rows: Rows,
        fixed: Targets | None,
    ) -> None:
        self._tagger, self._marking, self._document, self._rows = tagger, marking, document, rows
        anything = np.ones((len(document), len(tagger.classes_)), bool)
        self._allowed = anything if fixed is None else fixed.allowed[fixed.codes]

    def explain(self, first: int, stop: int, labels: Sequence[str]) -> SpanExplanation:
        """Of the tokens `first` to `stop - 1`, with the best of these labels."""
        document, classes = self._document, np.array(self._tagger.classes_)
        masks = {label: np.c_[tags_of_span(label, stop - first)] == classes for label in labels}
        having = {label: self._best(first, mask) for label, mask in masks.items()}
        label = max(labels, key=lambda each: having[each].score)
        if having[label].score == -np.inf:
            start, rule = document.starts.item(first), "(no such span in training)"
            return SpanExplanation.by_rule(label, start, document.words()[first], rule, wins=False)
        # A labelling lacks the span if any one of its tokens has another tag.
        lacking = (self._best(first + k, ~mask[None]) for k, mask in enumerate(masks[label]))
        rival = max(lacking, key=lambda each: each.score)
        if rival.score == -np.inf:
            return SpanExplanation(label, [], np.inf, [])
        model, vectorizer = self._tagger.model, self._tagger.vectorizer
        log_odds, evidence = compare(model, vectorizer, self._rows, having[label].tags, rival.tags)
        places: dict[Any, tuple[int | None, str]] = dict(
            enumerate(zip(document.starts.tolist(), document.words(), strict=True))
        )
        located = [
            SpanEvidence(*places.get(t, (None, "")), name, weight) for t, name, weight in evidence
        ]
        return SpanExplanation(label, self._spans_on(first, stop, rival.tags), log_odds, located)

    def _best(self, first: int, mask: np.ndarray) -> _Labelling:
        """The best labelling in which the tokens from `first` on keep to the rows of the mask."""
        allowed, none = self._allowed.copy(), _Labelling(-np.inf, np.empty(0, int))
        if first + len(mask) > len(allowed):
            return none
        allowed[first : first + len(mask)] &= mask
        if not allowed.any(axis=1).all():
            return none
        n_tokens, n_tags = allowed.shape
        codes = n_tags + np.arange(n_tokens, dtype=np.int32)
        targets = Targets(codes, np.vstack([np.eye(n_tags, dtype=bool), allowed]))
        posterior = self._tagger.model.posterior(self._rows, targets)
        if posterior.log_partition()[0] == -np.inf:
            return none
        return _Labelling(posterior.inference.viterbi().scores[0], posterior.best())

    def _spans_on(self, first: int, stop: int, tags: np.ndarray) -> list[GivenSpan]:
        starts, ends = self._document.starts, self._document.stops
        return [
            (starts.item(a), ends.item(b - 1), str(self._marking.types[tags[a]]))
            for a, b in zip(*self._marking.runs(tags, self._rows.batch), strict=True)
            if a < stop and first < b
        ]
