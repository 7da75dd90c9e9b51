"""What finds spans: anything that goes from a batch of windows to spans with probabilities."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from structseq.spans.windows import Windows


class ScoredSpans(NamedTuple):
    """Span k is the tokens `firsts[k]` to `stops[k] - 1` of a batch. They come in order.

    `labels` are places in the finder's `labels`.
    """

    firsts: np.ndarray
    stops: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in self))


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
    """What a finder makes of one batch, if every span scores a `bonus` more than it was taught."""

    def best(self, bonus: float, choosing_bonus: float) -> ScoredSpans:
        """The likeliest set of spans under `choosing_bonus`, and their probabilities."""

    def token_scores(self, bonus: float) -> TokenScores: ...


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
    def attributes(self) -> list[str] | None:
        """The names of the attributes that have weights."""

    def posterior(self, windows: Windows) -> SpanPosterior: ...
