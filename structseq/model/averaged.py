"""The average of models that differ only in their weights, which were drawn from a posterior."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.data.labels import Label, Labellings, Targets, encode_labels, flatten
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.encoding.vectorizer import Sequences
from structseq.engine.chain import Chain
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import FittedTagger
from structseq.model.product.model import ProductModel, Sweeps
from structseq.model.protocols import Posterior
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
    """p(y | x) is the mean over the `draws`. Any that must sample make so many `sweeps`."""

    draws: tuple[Draw, ...]
    sweeps: Sweeps = field(default_factory=Sweeps)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.draws[0].classes

    @property
    def is_exact(self) -> bool:
        return all(isinstance(draw, ChainModel) or draw.is_exact for draw in self.draws)

    def posterior(
        self, rows: Rows, fixed: Targets | None = None, n_jobs: int | None = None
    ) -> "AveragedPosterior":
        def posterior_of(draw: Draw) -> Posterior:
            if isinstance(draw, ProductModel):
                return draw.posterior(rows, fixed, n_jobs, self.sweeps)
            return draw.posterior(rows, fixed, n_jobs)

        return AveragedPosterior(self.draws, posterior_of, rows.batch)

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
        forbidden = getattr(self.draws[0].space, "forbidden", None)
        if forbidden is None:
            return self.marginals().argmax(axis=1)
        with np.errstate(divide="ignore"):
            unary, steps = np.log(self.marginals()), np.where(forbidden, -np.inf, 0)
        chain = Chain(
            unary, steps[:-1, :-1], self.batch.lengths, start=steps[-1, :-1], end=steps[:-1, -1]
        )
        return chain.viterbi().states

    def marginals(self) -> np.ndarray:
        return self._means[0]

    def uncertainty(self) -> Uncertainty:
        marginals, noise = self._means
        return Uncertainty(noise, ignorance=np.maximum(_entropy(marginals) - noise, 0))

    @cached_property
    def _means(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the draws' marginals, and of their entropies."""
        total = np.zeros((self.batch.n_tokens, len(self.draws[0].classes)))
        entropy = np.zeros(self.batch.n_tokens)
        for draw in self.draws:
            marginals = self.posterior_of(draw).marginals()
            total += marginals
            entropy += _entropy(marginals)
        return total / len(self.draws), entropy / len(self.draws)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedBayesianTagger(FittedTagger):
    """A tagger that averages over draws of its weights."""

    model: AveragedModel

    def log_likelihood(self, X: Sequences, y: Labellings) -> np.ndarray:
        """The log of each sequence's mean p(y | x)."""
        if not self.model.is_exact:
            raise InputError("this model must be sampled, so its likelihood is not known")
        rows = self.vectorizer.encode(X)
        targets = encode_labels(flatten(y, rows.batch), self.model.classes)
        return self.model.log_likelihood(rows, targets, self.n_jobs)

    def predict_uncertainty(self, X: Sequences) -> list[Uncertainty]:
        """For each sequence, its tokens' `noise` and `ignorance`."""
        rows = self.vectorizer.encode(X)
        found = self.model.posterior(rows, None, self.n_jobs).uncertainty()
        noise, ignorance = rows.batch.split(found.noise), rows.batch.split(found.ignorance)
        return list(map(Uncertainty, noise, ignorance))

    def rank_for_labelling(self, X: Sequences) -> list[int]:
        """The sequences' numbers, from the most total ignorance to the least."""
        totals = [-each.ignorance.sum() for each in self.predict_uncertainty(X)]
        return np.argsort(totals, kind="stable").tolist()


def _entropy(marginals: np.ndarray) -> np.ndarray:
    logs = np.log(marginals, out=np.zeros_like(marginals), where=marginals > 0)
    return -(marginals * logs).sum(axis=1)
