"""A fitted tagger of raw text: a tokeniser before a finder of spans, and offsets after it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import ClassVar, NamedTuple, Self

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_number
from structseq._util.errors import InputError
from structseq.data.document import OUTSIDE, Document, GivenSpan, TermSpan, TextSpan
from structseq.data.spans import as_texts, trim
from structseq.encoding.tokenizer import LATEST_VERSION, Splitter, Tokenizer
from structseq.model.fitted import FittedTagger
from structseq.model.ranking import most_instructive
from structseq.model.recall import RecallTable
from structseq.model.runs import ScoredSpans
from structseq.schema import Schema, TaskName
from structseq.spans.chain import ChainFinder
from structseq.spans.explanation import SpanExplanation
from structseq.spans.finder import SpanFinder, SpanPosterior, TokenScores, joined
from structseq.spans.listed import ListFinder
from structseq.spans.nested import NestedFinder
from structseq.spans.patterns import Patterns
from structseq.spans.terms import TermList
from structseq.spans.windows import WINDOW, Windows, batches, join_spans, own_tokens
from structseq.storage import Stored

_SUREST = 1e-12  # a probability nearer to 0 or 1 than this is rounding
_PROBABILITIES = np.geomspace(_SUREST, 0.9, 64).tolist()  # at which to look for a threshold's
_KNEE = -1.0  # log odds

Threshold = float | Mapping[str, float] | None


class TokenMarginals(NamedTuple):
    """The tokens of one text, and the model's `TokenScores` for them, which are not calibrated."""

    document: Document
    inside: np.ndarray
    entropy: np.ndarray
    labels: np.ndarray
    log_probability: float


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSpanTagger(Stored):
    """All that finding spans needs.

    A span of probability p, under the `fitted_bonus`, has the confidence
    sigmoid(slope * logit(p) + intercept). Below the `_KNEE`, where few of the best spans lie,
    that line has the `low_slope`. A `later_bonus` only chooses other spans.

    `terms` give the spans their ids, and `patterns` have the last word.
    """

    task: ClassVar[TaskName] = "spans"

    finder: SpanFinder
    tokenizer: str
    tokenizer_version: int = LATEST_VERSION
    fitted_bonus: float = 0.0
    later_bonus: float | None = None
    slope: float = 1.0
    intercept: float = 0.0
    recall_table: RecallTable | None = None
    low_slope: float | None = None
    terms: TermList | None = None
    patterns: Patterns | None = None
    schema: Schema | None = None

    @classmethod
    def around(cls, tagger: FittedTagger, tokenizer: str) -> Self:
        """The model that gives raw text to a tagger that was trained on tokens."""
        finder = ChainFinder(tagger=tagger)
        return cls(finder=finder, tokenizer=tokenizer, recall_table=tagger.recall_table)

    @property
    def classes_(self) -> list[str]:
        """The spans' labels, sorted."""
        imposed = set(self.patterns.labels) - {OUTSIDE} if self.patterns else set()
        return sorted({*self.finder.labels, *imposed})

    @property
    def attributes_(self) -> list[str] | None:
        """The names of the attributes that have weights."""
        return self.finder.attributes

    @property
    def bonus(self) -> float:
        """The bonus in use."""
        return self.fitted_bonus if self.later_bonus is None else self.later_bonus

    def with_bonus(self, bonus: float) -> Self:
        """The model that finds more spans, or fewer. A span's confidence stays what it was."""
        check_bonus(bonus)
        if bonus != self.fitted_bonus and not self.finder.takes_bonus:
            raise InputError("bonus acts on a CRF or an ICRF, and this model has another tagger")
        return replace(self, later_bonus=float(bonus))

    def predict(self, texts: Iterable[str], *, threshold: Threshold = None) -> list[list[TextSpan]]:
        """For each text, its spans in order: the best set, or all that reach the `threshold`."""
        texts, limits = as_texts(texts), self._limits(threshold)
        found: list[list[TextSpan]] = []  # at first, in each text's first window
        later: dict[int, list[tuple[Document, list[TextSpan]]]] = {}
        for numbers, windows in batches(texts, self._tokenizer):
            chosen = self._choose(self.finder.posterior(windows), limits)
            for place, spans in enumerate(self.text_spans(windows, chosen)):
                if numbers[place] == len(found):
                    found.append(spans)
                else:
                    later.setdefault(numbers[place], []).append((windows.documents[place], spans))
        for number, parts in later.items():
            may_overlap = self.finder.overlaps or limits is not None
            found[number] = join_spans(found[number], parts, not may_overlap)
        if self.patterns is None:
            return found
        matches = self.patterns.find(texts)
        return list(map(self.patterns.impose, texts, matches, found, repeat(self.finder.overlaps)))

    def explain(self, text: str, start: int, end: int, label: str | None = None) -> SpanExplanation:
        """Why `text[start:end]` is a span, or is not: with this label, or else its likeliest."""
        check_integer("start", start, low=0, high=len(as_texts([text])[0]) - 1)
        check_integer("end", end, low=start + 1, high=len(text))
        if label is not None:
            check_choice("label", label, self.classes_)
        nested = self.finder.overlaps
        if self.patterns and (ruling := self.patterns.explain(text, start, end, label, nested)):
            return ruling
        if label is not None and label not in self.finder.labels:
            return SpanExplanation.by_rule(
                label, start, text[start:end], "(no pattern)", wins=False
            )
        document = self._tokenizer.split(text)
        first, stop = _tokens_between(document, *trim(text, (start, end, ""))[:2])
        offset = max(first - WINDOW // 2, 0) if len(document) > WINDOW else 0
        posterior = self.finder.posterior(Windows.of([document.part(offset, stop + WINDOW)]))
        return posterior.explain(self.bonus, first - offset, stop - offset, label)

    def token_marginals(self, texts: Iterable[str]) -> list[TokenMarginals]:
        """For each text, how sure the model is of its tokens."""
        texts, classes = as_texts(texts), self.classes_
        places = np.searchsorted(classes, self.finder.labels or classes[:1])
        parts: list[list[tuple[Document, TokenScores]]] = [[] for _ in texts]
        for numbers, windows in batches(texts, self._tokenizer):
            inside, entropy, labels, logs = self.finder.posterior(windows).token_scores(self.bonus)
            columns = map(windows.batch.split, (inside, entropy, places[labels]))
            scores = map(TokenScores, *columns, logs)
            for number, document, own in zip(numbers, windows.documents, scores, strict=True):
                parts[number].append((document, own))
        found = list(map(_joined_marginals, parts))
        if self.patterns is not None:
            for tokens, matches in zip(found, self.patterns.find(texts), strict=True):
                for start, end, pattern in matches:
                    _impose(tokens, (start, end, self.patterns.labels[pattern]), classes)
        return found

    def rank_for_labelling(self, texts: Iterable[str]) -> list[int]:
        """The indices of the texts, the most instructive first."""
        marginals = self.token_marginals(texts)
        words = (each.document.words() for each in marginals)
        return list(most_instructive(words, [each.entropy for each in marginals]))

    def text_spans(self, windows: Windows, spans: ScoredSpans) -> list[list[TextSpan]]:
        """For each window, its spans with their offsets, confidences and ids."""
        found: list[list[TextSpan]] = [[] for _ in windows.texts]
        labels, offsets, number = self.finder.labels, windows.batch.offsets.tolist(), 0
        ids = self.terms.ids_of(windows.paragraphs, spans, labels) if self.terms else {}
        rows = zip(*[column.tolist() for column in spans], strict=True)
        for k, (first, stop, label, probability) in enumerate(rows):
            while first >= offsets[number + 1]:
                number += 1
            start, end = windows.tokens.item(first, 0), windows.tokens.item(stop - 1, 1)
            text, confidence = windows.texts[number][start:end], self.confidence(probability)
            span = TextSpan(start, end, labels[label], text, confidence)
            found[number].append(TermSpan.of(span, ids[k]) if k in ids else span)
        return found

    def confidence(self, probability: float) -> float:
        clipped = min(max(probability, _SUREST), 1 - _SUREST)
        odds = math.log(clipped / (1 - clipped))  # as `logit`, which is slow for one number
        corrected = self.slope * odds + self.intercept
        if self.low_slope is not None and odds < _KNEE:
            corrected += (self.low_slope - self.slope) * (odds - _KNEE)
        return 0.5 + 0.5 * math.tanh(corrected / 2)

    def _limits(self, threshold: Threshold) -> np.ndarray | None:
        """The threshold of each of the finder's labels; infinite for those that have none."""
        if threshold is None:
            return None
        if not isinstance(threshold, Mapping):
            threshold = dict.fromkeys(self.classes_, threshold)
        for label, limit in threshold.items():
            check_choice("the label of a threshold", label, self.classes_)
            check_number("--threshold", limit, high=1)
            if not limit:
                raise InputError("--threshold must be above 0, which any stretch of text reaches")
        if not self.finder.is_exact:
            raise InputError("--threshold needs a chain of labels, such as a CRF")
        return np.array([threshold.get(label, np.inf) for label in self.finder.labels])

    def _choose(self, posterior: SpanPosterior, limits: np.ndarray | None) -> ScoredSpans:
        if limits is None or np.isinf(limits).all():
            return posterior.best(self.fitted_bonus, self.bonus)
        lowest = limits.min()
        least = max((p for p in _PROBABILITIES if self.confidence(p) < lowest), default=_SUREST)
        spans = posterior.likely(self.fitted_bonus, least)
        confidences = np.array(list(map(self.confidence, spans.probabilities.tolist())))
        spans = spans.take(confidences >= limits[spans.labels] - 2 * _SUREST)
        if np.isfinite(limits).all():
            return spans
        best = posterior.best(self.fitted_bonus, self.bonus)
        return joined([spans, best.take(np.isinf(limits[best.labels]))])

    @cached_property
    def _tokenizer(self) -> Splitter:
        return Tokenizer(self.tokenizer, self.tokenizer_version)

    def _check(self) -> None:
        Tokenizer(self.tokenizer, self.tokenizer_version)
        if not isinstance(self.finder, ChainFinder | NestedFinder | ListFinder):
            raise InputError("it has no finder of spans")
        if not np.isfinite(
            [self.fitted_bonus, self.bonus, self.slope, self.intercept, self.low_slope or 0]
        ).all():
            raise InputError("its calibration is not finite")


def check_bonus(bonus: object) -> None:
    check_number("bonus", bonus, low=-100, high=100)


def _tokens_between(document: Document, start: int, end: int) -> tuple[int, int]:
    if start not in document.starts or end not in document.stops:
        raise InputError(
            f"{document.text[start:end][:40]!r}, from {start} to {end}, does not begin and end "
            "with a token, so the model cannot find it. A finer tokenizer or a pattern could."
        )
    return document.token_range(start, end)


def _impose(tokens: TokenMarginals, match: GivenSpan, classes: list[str]) -> None:
    """Leave no doubt about the tokens that a pattern's match touches."""
    start, end, label = match
    own = slice(*tokens.document.token_range(start, end))
    tokens.inside[own], tokens.entropy[own] = label != OUTSIDE, 0
    if label != OUTSIDE:
        tokens.labels[own] = classes.index(label)


def _joined_marginals(parts: list[tuple[Document, TokenScores]]) -> TokenMarginals:
    """Where windows overlap, the labelling's log probability counts the tokens twice."""
    kept = []
    for number, (window, scores) in enumerate(parts):
        columns = window.starts, window.stops, scores.inside, scores.entropy, scores.labels
        kept.append([column[own_tokens(number, len(parts))] for column in columns])
    starts, stops, inside, entropy, labels = map(np.concatenate, zip(*kept, strict=True))
    log_probability = float(sum(scores.log_probability for _, scores in parts))
    document = Document(parts[0][0].text, starts, stops)
    return TokenMarginals(document, inside, entropy, labels, log_probability)
