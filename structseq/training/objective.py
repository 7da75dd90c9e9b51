"""The training loss, sum(-log p) + c1 sum|w| + c2 sum(w^2), as a function of one vector."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.blas import dtrsv

from structseq import _ext
from structseq._util.parallel import thread_count
from structseq.model.chain.model import ChainModel
from structseq.model.chain.terms import BYTES_A_WEIGHT, flat_values
from structseq.training.chain.curvature import Mixing, block_size, estimate_curvature
from structseq.training.chain.likelihood import Half, Likelihood
from structseq.training.chain.remote import RemoteLikelihood
from structseq.training.corpus.survey import TrainingSet
from structseq.training.optimize import in_chunks

_BYTES_FOR_L1, _BYTES_A_THREAD = 12, 10  # for each weight
_BYTES_AN_ATTRIBUTE = 64  # its name, its count and its place


class Loss(NamedTuple):
    """The penalties, and how far each wrong label's score is raised in training."""

    c1: float = 0.0
    c2: float = 1.0
    margin: float = 0.0


class Objective:
    """Calling it gives the smooth part of the loss, and its gradient. `l1` holds the rest.

    Its argument x is preconditioned: a weight is `scales * x`, so that the loss curves about as
    much in every direction. That changes the path to the optimum, and not the optimum. In the
    units of its attribute, in which the kernels work, a weight is `gains * x`. In a `refined`
    objective, `unmixed(x)` takes the place of x in both.
    """

    def __init__(
        self, model: ChainModel, data: TrainingSet, loss: Loss, n_jobs: int | None = None
    ) -> None:
        self.model, self.survey, self.n_jobs = model, data.survey, n_jobs
        n_threads = _affordable_threads(model, data, loss, n_jobs)
        kind = Likelihood if data.resources.scheduler is None else RemoteLikelihood
        self._margin = loss.margin
        self.likelihood = kind(model, data, self._margin, n_threads)
        size = sum(len(term.values) for term in model.terms.values())
        zeros, self.gains = np.zeros(size), np.ones(size)

        # The loss is the likelihood's `_half`, plus `_linear` . x.
        self._half, self._linear = Half.BOTH, zeros
        if data.survey.complete and not model.space.is_hidden:
            self.freeze(zeros)  # the labels give the clamped counts once and for all
        elif model.space.has_constraints:
            self.likelihood(zeros, self.gains, Half.CLAMPED)  # refuses labels that break them

        del zeros
        self._loss = loss
        self._mixing: Mixing | None = None
        self._latest = np.zeros(0), np.zeros(0)  # the last call's block of x and gradient, unmixed
        self._set_gains(self._curvature(loss.c2) ** -0.5)

    def __len__(self) -> int:
        return len(self.gains)

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        if self._mixing is None:
            return self._evaluate(x)
        block, factor = self._mixing.block, self._mixing.factor
        unmixed = dtrsv(factor, x[block], lower=True, trans=True)
        with _swapped(x, block, unmixed):
            value, gradient = self._evaluate(x)
        self._latest = unmixed, gradient[block]
        gradient[block] = dtrsv(factor, gradient[block], lower=True)
        return value, gradient

    def _evaluate(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.likelihood(x, self.gains, self._half)
        quadratic = x, self._linear, self._loss.c2, self.scales, gradient
        parts = in_chunks(_ext.kernels.add_quadratic, len(x), self.n_jobs, *quadratic)
        return value + sum(parts), gradient

    def unmixed(self, x: np.ndarray) -> np.ndarray:
        """x with one entry for each weight, where a refined objective mixes those of a block."""
        if self._mixing is None:
            return x
        block, x = self._mixing.block, x.copy()
        x[block] = dtrsv(self._mixing.factor, x[block], lower=True, trans=True)
        return x

    def measure(self, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """After a call: the squared norms of the weights and their slopes, and how many count."""
        block = np.zeros(0, int) if self._mixing is None else self._mixing.block
        with _swapped(x, block, self._latest[0]), _swapped(gradient, block, self._latest[1]):
            vectors = x, gradient, self.scales, self.l1
            return np.sum(in_chunks(_ext.kernels.measure, len(x), self.n_jobs, *vectors), axis=0)

    @property
    def can_be_refined(self) -> bool:
        """Whether it is large and smooth enough. An L1 penalty needs each weight by itself."""
        return self._loss.c2 > 0 and self.l1 is None and block_size(self.model, self.survey) > 0

    def refined(self, model: ChainModel) -> Self:
        """The same loss, preconditioned by the Hessian at these weights."""
        data, twin = self.likelihood.data, copy(self)
        diagonal, twin._mixing = estimate_curvature(
            model, data, self._loss.c2, self._margin, self.n_jobs
        )
        twin._set_gains(np.power(diagonal, -0.5, out=diagonal))
        return twin

    def start(self, model: ChainModel | None = None) -> np.ndarray:
        """The x of the model's own weights, or of other values of them."""
        x = flat_values((model or self.model).terms)
        x /= self.scales
        if self._mixing is not None:
            x[self._mixing.block] = x[self._mixing.block] @ self._mixing.factor
        return x

    def model_at(self, x: np.ndarray) -> ChainModel:
        return self.model.with_values(self.unmixed(x) * self.scales)

    def total(self, x: np.ndarray) -> float:
        """The whole loss at x."""
        value, _ = self(x)
        if self.l1 is not None:
            value += float(self.l1 @ np.abs(x))
        return value

    def freeze(self, x: np.ndarray) -> None:
        """The E step: from now on, the clamped posterior is the one at x."""
        if self.model.space.is_hidden and self.model.normalisation == "local":
            self.likelihood.keep_posterior()
        _, self._linear = self.likelihood(x, self.gains, Half.CLAMPED)
        self._half = Half.FREE

    def fork(self, n_jobs: int | None) -> Self:
        """A copy that can be used at the same time as this one."""
        twin = copy(self)
        twin.likelihood, twin.n_jobs = self.likelihood.fork(n_jobs), n_jobs
        return twin

    def _set_gains(self, gains: np.ndarray) -> None:
        self._linear = self._linear / self.gains * gains
        self.gains = self.scales = gains
        if not self.survey.all_ones:
            self.scales = gains / self.survey.weight_units(self.model.terms)
        self.l1 = self._loss.c1 * self.scales if self._loss.c1 else None

    def _curvature(self, c2: float) -> np.ndarray:
        """A stand-in for the Hessian's diagonal, in the attributes' units."""
        squares, weight = self.survey.weight_squares(self.model.terms), self.survey.mean_weight
        if self._half == Half.FREE:
            counts = np.abs(self._linear) / weight
        else:
            counts = squares / self.model.space.n_labels
        # A diagonal as steep as the Hessian's leads out of the span of the data, where only the
        # penalty pulls back. A far gentler one, measured on three corpora, saves the most steps.
        steepness = 0.2 * (math.sqrt(c2 * weight) + 0.01 * weight)
        squares *= counts + 1
        del counts  # a long vector
        return steepness * squares**0.25 + 2 * c2 / self.survey.weight_units(self.model.terms) ** 2


def _affordable_threads(
    model: ChainModel, data: TrainingSet, loss: Loss, n_jobs: int | None
) -> int | None:
    """Each thread has a gradient of its own. A model that does not fit with two is refused."""
    n_weights, resources = sum(len(term.values) for term in model.terms.values()), data.resources
    more = n_weights * (_BYTES_FOR_L1 * (loss.c1 > 0) + 8 * (not data.survey.all_ones))
    more += _BYTES_AN_ATTRIBUTE * len(data.survey.counts)
    resources.check_weights(n_weights, more_bytes=more)
    if resources.max_memory is None:
        return n_jobs
    spare = resources.max_memory - BYTES_A_WEIGHT * n_weights - more
    return min(thread_count(n_jobs), 2 + spare // (_BYTES_A_THREAD * n_weights + 1))


@contextmanager
def _swapped(vector: np.ndarray, places: np.ndarray, values: np.ndarray) -> Iterator[None]:
    """Put other values at a few places for a while, which spares a copy of a long vector."""
    kept = vector[places]
    vector[places] = values
    try:
        yield
    finally:
        vector[places] = kept
