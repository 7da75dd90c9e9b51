"""What finds spans: anything that goes from a batch of windows to spans with probabilities."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from structseq.model.runs import NO_SPANS, ScoredSpans
from structseq.spans.explanation import SpanExplanation
from structseq.spans.windows import Windows


def joined(parts: Sequence[ScoredSpans]) -> ScoredSpans:
    """All the spans in order: by their first tokens, and an outer one before those inside it."""
    spans = _end_to_end(parts)
    return spans.take(np.lexsort([spans.labels, -spans.stops, spans.firsts]))


def gathered(parts: Sequence[ScoredSpans]) -> tuple[ScoredSpans, np.ndarray]:
    """The distinct spans in order, and a row for each part: its probabilities of them, or 0."""
    spans = _end_to_end(parts)
    keys = np.column_stack([spans.firsts, -spans.stops, spans.labels])
    _, chosen, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    owners = np.repeat(np.arange(len(parts)), [len(each.firsts) for each in parts])
    table = np.zeros((len(parts), len(chosen)))
    np.maximum.at(table, (owners, places.ravel()), spans.probabilities)
    return spans.take(chosen)._replace(probabilities=table.max(axis=0)), table


def _end_to_end(parts: Sequence[ScoredSpans]) -> ScoredSpans:
    return ScoredSpans(*map(np.concatenate, zip(NO_SPANS, *parts, strict=True)))


class TokenScores(NamedTuple):
    """How sure a finder is of a batch's tokens.

    Attributes:
        inside: For each token, the probability that it lies in a span.
        entropy: That of each token's tag, in nats.
        labels: For each token, the place in the finder's `labels` of its likeliest.
        log_probability: For each window, that of its best labelling.
    """

    inside: np.ndarray
    entropy: np.ndarray
    labels: np.ndarray
    log_probability: np.ndarray


class SpanPosterior(Protocol):
    """What a finder makes of one batch, if every span scores a `bonus` more than it was taught.

    Spans come in order, and their labels are places in the finder's `labels`.
    """

    def best(self, bonus: float, choosing_bonus: float) -> ScoredSpans:
        """The likeliest set of spans under `choosing_bonus`, and their probabilities."""

    def likely(self, bonus: float, least: float) -> ScoredSpans:
        """Every span of at least this probability, if the finder `is_exact`."""

    def token_scores(self, bonus: float) -> TokenScores: ...

    def explain(self, bonus: float, first: int, stop: int, label: str | None) -> SpanExplanation:
        """Of these tokens of a single window, as a span of this label or of the likeliest."""


class SpanFinder(Protocol):
    @property
    def labels(self) -> Sequence[str]:
        """The spans' labels, sorted."""

    @property
    def overlaps(self) -> bool:
        """Whether two of its best spans can share a token."""

    @property
    def takes_bonus(self) -> bool: ...

    @property
    def is_exact(self) -> bool:
        """Whether it knows the probability of any span, and not only a bound on it."""

    @property
    def attributes(self) -> list[str] | None:
        """The names of the attributes that have weights."""

    def posterior(self, windows: Windows) -> SpanPosterior: ...
