"""The average of models that differ only in their weights, which were drawn from a posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.data.containers import iterate
from structseq.data.labels import Label, Targets
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.encoding.vectorizer import Sequences
from structseq.model.chain.constraints import best_allowed
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import LabelStates, StateSpace
from structseq.model.fitted import FittedExactTagger
from structseq.model.product.model import ProductModel
from structseq.model.protocols import Posterior
from structseq.model.ranking import entropies
from structseq.storage import Stored

Draw = ChainModel | ProductModel


class Uncertainty(NamedTuple):
    """Two arrays with an entry for each token, in nats. They add up to its marginal's entropy.

    Attributes:
        noise: The draws' mean entropy: the doubt that would be left if the weights were known.
        ignorance: How far the draws disagree: what the token's label would tell of the weights.
    """

    noise: np.ndarray
    ignorance: np.ndarray


@dataclass(frozen=True, eq=False)
class AveragedModel(Stored):
    """p(y | x) is the mean over the `draws`."""

    draws: tuple[Draw, ...]

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.draws[0].classes

    @property
    def is_exact(self) -> bool:
        return all(draw.is_exact for draw in self.draws)

    @property
    def space(self) -> StateSpace:
        return self.draws[0].space

    def posterior(
        self, rows: Rows, fixed: Targets | None = None, n_jobs: int | None = None
    ) -> "AveragedPosterior":
        return AveragedPosterior(
            self.draws, lambda draw: draw.posterior(rows, fixed, n_jobs), rows.batch
        )

    def log_likelihood(self, rows: Rows, targets: Targets, n_jobs: int | None = None) -> np.ndarray:
        logs = [draw.log_likelihood(rows, targets, n_jobs) for draw in self.draws]
        return np.logaddexp.reduce(logs, axis=0) - np.log(len(logs))

    def weighted_attributes(self, n_attributes: int) -> np.ndarray:
        return np.any([draw.weighted_attributes(n_attributes) for draw in self.draws], axis=0)

    def select_attributes(self, kept: np.ndarray) -> Self:
        return replace(self, draws=tuple(draw.select_attributes(kept) for draw in self.draws))

    def check(self, n_attributes: int) -> None:
        if not self.draws or any(draw.classes != self.classes for draw in self.draws):
            raise InputError("its draws do not share their labels")
        for draw in self.draws:
            draw.check(n_attributes)


@dataclass(frozen=True)
class AveragedPosterior:
    """Answers for one batch. It holds one draw's at a time."""

    draws: tuple[Draw, ...]
    posterior_of: Callable[[Draw], Posterior]
    batch: Ragged

    def best(self) -> np.ndarray:
        """Each token's likeliest label, as far as any constraints allow."""
        space = self.draws[0].space
        if isinstance(space, LabelStates) and space.forbidden is not None:
            return best_allowed(self.marginals(), space.forbidden, self.batch)
        return self.marginals().argmax(axis=1)

    def marginals(self) -> np.ndarray:
        total = np.zeros((self.batch.n_tokens, len(self.draws[0].classes)))
        for draw in self.draws:
            total += self.posterior_of(draw).marginals()
        return total / len(self.draws)

    def uncertainty(self, spreads: np.ndarray) -> Uncertainty:
        """`spreads` has, for each token, the deviation of what unknown weights add to a score.

        Adding e to a token's scores multiplies its marginals by exp(e), so each draw gets an e.
        """
        shape = len(self.draws), len(self.draws[0].classes)
        normal = np.random.RandomState(0).normal(size=shape)  # a stream that NumPy never changes
        plain, shaken = np.zeros((2, self.batch.n_tokens, shape[1]))
        entropy = np.zeros(self.batch.n_tokens)
        for draw, errors in zip(self.draws, normal, strict=True):
            marginals = self.posterior_of(draw).marginals()
            plain += marginals / len(self.draws)
            marginals = _shaken(marginals, np.outer(spreads, errors))
            shaken += marginals / len(self.draws)
            entropy += entropies(marginals) / len(self.draws)
        total = entropies(plain)
        ignorance = np.clip(entropies(shaken) - entropy, 0, total)
        return Uncertainty(total - ignorance, ignorance)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedBayesianTagger(FittedExactTagger):
    """A tagger that averages over draws of its weights.

    Attributes:
        prior_deviation: That of a weight of which the data says nothing, as for a new word.
    """

    model: AveragedModel
    prior_deviation: float = 0.0

    def predict_uncertainty(self, X: Sequences) -> list[Uncertainty]:
        """For each sequence, its tokens' `noise` and `ignorance`."""
        X = list(iterate(X))
        rows = self.vectorizer.encode(X)
        spreads = self.prior_deviation * np.sqrt(self._new_squares(X, rows))
        found = self.model.posterior(rows, None, self.n_jobs).uncertainty(spreads)
        noise, ignorance = rows.batch.split(found.noise), rows.batch.split(found.ignorance)
        return list(map(Uncertainty, noise, ignorance))

    def _doubts(self, X: Sequences) -> list[np.ndarray]:
        """The ignorance, on the scale of the whole entropy, since calibration shrinks it."""
        found = self.predict_uncertainty(X)
        noise, ignorance = (sum(each[part].sum() for each in found) for part in (0, 1))
        return [each.ignorance * (1 + noise / (ignorance or 1)) for each in found]

    def _new_squares(self, X: list[Any], rows: Rows) -> np.ndarray:
        """For each token, the sum of the squared values of its attributes that have no weights."""
        if self.vectorizer.n_numbered == self.vectorizer.n_columns:
            return np.zeros(rows.batch.n_tokens)
        tokens, attributes, values = self.vectorizer.learn(X).rows.all_sparse.entries()
        is_new = attributes >= self.vectorizer.n_columns
        return np.bincount(tokens[is_new], values[is_new] ** 2, rows.batch.n_tokens)


def _shaken(marginals: np.ndarray, scores: np.ndarray) -> np.ndarray:
    logs = np.log(marginals, out=np.full_like(marginals, -np.inf), where=marginals > 0) + scores
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
