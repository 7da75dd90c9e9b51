"""How likely a token must be to lie in a span, for a share of the spans' tokens to be caught."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError
from structseq._util.logistic import fit_logistic, logit, sigmoid
from structseq.storage import Stored

_N_QUANTILES = 1000
_FEWEST_LEAKS = 3  # none among n spans shows, with 95 % confidence, a rate below 3 / n

_RANGE = -12.0, 2.0  # of the log odds that are told apart
_BEYOND_TEXT = -8.0  # the log odds of a neighbour that is not there
_HASH_MASK = 2**24 - 1
_FEWEST_USES = 2  # of a word that is counted
_N_COLUMNS = 13


class HeldOutText(NamedTuple):
    """For each token: its word, the model's probability that it is in a span, and whether it is."""

    words: list[str]
    inside: np.ndarray
    is_inside: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenRisk(Stored):
    """A second opinion on whether a token lies in a span, learnt from held-out texts.

    A tagger is trained for its likeliest answers, and orders its unlikely ones poorly. Among those,
    a rare word with a capital is a name far more often than a common word is. So a logistic
    regression weighs the log odds of a token and of its neighbours with its shape and commonness.

    Attributes:
        hashes, counts: Of the words that recur outside spans, sorted. No word itself is kept.
    """

    weights: np.ndarray
    hashes: np.ndarray
    counts: np.ndarray

    @classmethod
    def fit(cls, texts: Sequence[HeldOutText]) -> tuple[Self, np.ndarray]:
        """With the chances of the spans' tokens, for which no text counts its own words."""
        facts = [_facts(text.words) for text in texts]
        outside = [
            Counter(own[~text.is_inside, 0].tolist())
            for own, text in zip(facts, texts, strict=True)
        ]
        totals = Counter[int]()
        for own in outside:
            totals.update(own)
        rows = np.concatenate(
            [
                _rows(own, text.inside, np.array([totals[h] - its[h] for h in own[:, 0].tolist()]))
                for text, own, its in zip(texts, facts, outside, strict=True)
            ]
        )
        is_inside = np.concatenate([text.is_inside for text in texts])
        weights = fit_logistic(rows, is_inside, np.eye(_N_COLUMNS)[0])
        common = sorted(pair for pair in totals.items() if pair[1] >= _FEWEST_USES)
        hashes, counts = np.array([*common, (_HASH_MASK + 1, 0)], np.int32).T.copy()
        return cls(weights=weights, hashes=hashes, counts=counts), sigmoid(
            rows[is_inside] @ weights
        )

    def chances(self, words: list[str], inside: np.ndarray) -> np.ndarray:
        """For each token of a text, from the model's own probabilities."""
        facts = _facts(words)
        places = self.hashes.searchsorted(facts[:, 0])
        counts = np.where(self.hashes[places] == facts[:, 0], self.counts[places], 0)
        return sigmoid(_rows(facts, inside, counts) @ self.weights)

    def _check(self) -> None:
        is_whole = self.hashes.ndim == 1 and self.hashes.shape == self.counts.shape
        if not (
            is_whole and any(self.hashes[-1:] > _HASH_MASK) and self.weights.shape == (_N_COLUMNS,)
        ):
            raise InputError("its table of recall is damaged")


@dataclass(frozen=True, eq=False, kw_only=True)
class RecallTable(Stored):
    """What a model made of the tokens of true spans that it was not trained on.

    Attributes:
        quantiles: Of their probabilities of lying in a span, at equal steps from the lowest.
        n_spans: Of how many spans they were.
        risk: What gave those probabilities, if they are not the model's own.
    """

    quantiles: np.ndarray
    n_spans: int
    risk: TokenRisk | None = None

    @classmethod
    def of(cls, parts: Sequence[np.ndarray], n_spans: int) -> Self | None:
        probabilities = np.concatenate([[], *parts])
        if not n_spans or not len(probabilities):
            return None
        steps = np.arange(_N_QUANTILES) / _N_QUANTILES
        return cls(quantiles=np.quantile(probabilities, steps, method="lower"), n_spans=n_spans)

    @classmethod
    def learn(cls, texts: Sequence[HeldOutText], n_spans: int) -> Self | None:
        """With a `risk`, which these texts train."""
        if not any(text.is_inside.any() for text in texts):
            return None
        risk, chances = TokenRisk.fit(texts)
        table = cls.of([chances], n_spans)
        return table and replace(table, risk=risk)

    @property
    def highest_recall(self) -> float:
        """The most that so many spans can vouch for, to three places. Their tokens go together."""
        return max(0, math.floor(1000 - 1000 * _FEWEST_LEAKS / self.n_spans)) / 1000

    def threshold(self, recall: float) -> float:
        """The probability that this share of such tokens reach."""
        if recall > self.highest_recall:
            needed = math.ceil(_FEWEST_LEAKS / (1 - recall) - 1e-9)
            most = f"at most --recall={self.highest_recall}" if self.highest_recall else "no recall"
            raise InputError(
                f"the {self.n_spans:,} held-out spans support {most}. For {recall} it takes "
                f"{needed:,}: train on more, or name more annotated texts with --validation."
            )
        return float(self.quantiles[_N_QUANTILES - math.ceil(round(recall * _N_QUANTILES, 6))])

    def _check(self) -> None:
        if self.quantiles.shape != (_N_QUANTILES,) or self.n_spans < 1:
            raise InputError("its table of recall is damaged")


@lru_cache(2**15)
def _word_facts(word: str) -> tuple[int, ...]:
    code = zlib.crc32(word.casefold().encode(errors="replace")) & _HASH_MASK
    return code, word.islower(), word[:1].isupper(), word.isupper(), word.isalnum(), len(word) < 3


def _facts(words: list[str]) -> np.ndarray:
    """For each word, its hash and then its shape."""
    return np.array(list(map(_word_facts, words)), np.int32).reshape(-1, 6)


def _rows(facts: np.ndarray, inside: np.ndarray, counts: np.ndarray) -> np.ndarray:
    counts = np.where(counts >= _FEWEST_USES, counts, 0)
    odds = np.concatenate([[_BEYOND_TEXT], logit(inside, *_RANGE), [_BEYOND_TEXT]])
    neighbours = np.sort([odds[:-2], odds[2:]], axis=0)
    is_caseless = facts[:, 1] * (not facts[:, 2].any())
    places = np.arange(len(facts))
    columns = [odds[1:-1], *neighbours, *facts[:, 1:].T, is_caseless, np.log1p(counts), counts == 0]
    return np.column_stack([*columns, places == 0, places >= 0])
