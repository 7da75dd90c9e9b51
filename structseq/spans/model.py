"""A fitted tagger of raw text: a tokeniser before a finder of spans, and offsets after it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from structseq._util.checks import check_number
from structseq._util.errors import InputError
from structseq.data.document import Document, TextSpan
from structseq.data.spans import as_texts
from structseq.encoding.tokenizer import LATEST_VERSION, Tokenizer
from structseq.model.fitted import FittedTagger
from structseq.model.ranking import most_instructive
from structseq.model.recall import RecallTable
from structseq.schema import Schema, TaskName
from structseq.spans.chain import ChainFinder
from structseq.spans.finder import ScoredSpans, SpanFinder, TokenScores
from structseq.spans.windows import Windows, batches, join_spans, own_tokens
from structseq.storage import Stored

_SUREST = 1e-12  # a probability nearer to 0 or 1 than this is rounding

Answer = TypeVar("Answer")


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
    sigmoid(slope * log_odds(p) + intercept). A `later_bonus` only chooses other spans.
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
    schema: Schema | None = None

    @classmethod
    def around(cls, tagger: FittedTagger, tokenizer: str) -> Self:
        """The model that gives raw text to a tagger that was trained on tokens."""
        finder = ChainFinder(tagger=tagger)
        return cls(finder=finder, tokenizer=tokenizer, recall_table=tagger.recall_table)

    @property
    def classes_(self) -> list[str]:
        """The spans' labels, sorted."""
        return list(self.finder.labels)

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

    def predict(self, texts: Iterable[str]) -> list[list[TextSpan]]:
        """For each text, its spans in order."""

        def best(windows: Windows) -> list[list[TextSpan]]:
            posterior = self.finder.posterior(windows)
            return self.text_spans(windows, posterior.best(self.fitted_bonus, self.bonus))

        disjoint = not self.finder.overlaps
        return [join_spans(parts, disjoint) for parts in self._by_text(texts, best)]

    def token_marginals(self, texts: Iterable[str]) -> list[TokenMarginals]:
        """For each text, how sure the model is of its tokens."""

        def scores(windows: Windows) -> Iterator[TokenScores]:
            *columns, logs = self.finder.posterior(windows).token_scores(self.bonus)
            return map(TokenScores, *map(windows.batch.split, columns), logs)

        return [_joined_marginals(list(parts)) for parts in self._by_text(texts, scores)]

    def rank_for_labelling(self, texts: Iterable[str]) -> list[int]:
        """The indices of the texts, the most instructive first."""
        marginals = self.token_marginals(texts)
        words = (each.document.words() for each in marginals)
        return list(most_instructive(words, [each.entropy for each in marginals]))

    def text_spans(self, windows: Windows, spans: ScoredSpans) -> list[list[TextSpan]]:
        """For each window, its spans with their offsets and confidences."""
        odds = self.slope * log_odds(spans.probabilities) + self.intercept
        confidences = (0.5 + 0.5 * np.tanh(odds / 2)).tolist()
        starts, ends = (
            windows.starts[spans.firsts].tolist(),
            windows.stops[spans.stops - 1].tolist(),
        )
        labels = list(map(self.finder.labels.__getitem__, spans.labels.tolist()))
        bounds = pairwise(np.searchsorted(spans.firsts, windows.batch.offsets).tolist())
        return [
            [
                TextSpan(starts[k], ends[k], labels[k], text[starts[k] : ends[k]], confidences[k])
                for k in range(first, stop)
            ]
            for text, (first, stop) in zip(windows.texts, bounds, strict=True)
        ]

    def _by_text(
        self, texts: Iterable[str], answer: Callable[[Windows], Iterable[Answer]]
    ) -> Iterator[Iterator[tuple[Document, Answer]]]:
        """For each text, its windows with their answers, which are found a batch at a time."""
        answered = (
            each
            for numbers, windows in batches(as_texts(texts), self._tokenizer)
            for each in zip(numbers, windows.documents, answer(windows), strict=True)
        )
        return (map(itemgetter(1, 2), parts) for _, parts in groupby(answered, itemgetter(0)))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, self.tokenizer_version)

    def _check(self) -> None:
        Tokenizer(self.tokenizer, self.tokenizer_version)
        if not isinstance(self.finder, ChainFinder):
            raise InputError("it has no finder of spans")
        if not np.isfinite([self.fitted_bonus, self.bonus, self.slope, self.intercept]).all():
            raise InputError("its calibration is not finite")


def check_bonus(bonus: object) -> None:
    check_number("bonus", bonus, low=-100, high=100)


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.clip(_SUREST, 1 - _SUREST)
    return np.log(clipped / (1 - clipped))


def _joined_marginals(parts: list[tuple[Document, TokenScores]]) -> TokenMarginals:
    """Where windows overlap, the labelling's log probability counts the tokens twice."""
    kept = [
        [
            column[own_tokens(number, len(parts))]
            for column in (each.starts, each.stops, *scores[:-1])
        ]
        for number, (each, scores) in enumerate(parts)
    ]
    starts, stops, *columns = map(np.concatenate, zip(*kept, strict=True))
    log_probability = float(sum(scores.log_probability for _, scores in parts))
    return TokenMarginals(Document(parts[0][0].text, starts, stops), *columns, log_probability)
