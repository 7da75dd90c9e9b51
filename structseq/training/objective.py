"""The training loss, sum(-log p) + c1 sum|w| + c2 sum(w^2), as a function of one vector."""

import math
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.blas import dtrsv

from structseq import _ext
from structseq.model.chain.model import ChainModel
from structseq.model.chain.terms import flat_values
from structseq.training.chain.curvature import Curvature, block_size, estimate_curvature
from structseq.training.chain.likelihood import Half, Likelihood
from structseq.training.chain.remote import RemoteLikelihood
from structseq.training.corpus.survey import TrainingSet
from structseq.training.optimize import in_chunks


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
        data.resources.check_weights(sum(len(term.values) for term in model.terms.values()))
        kind = Likelihood if data.resources.scheduler is None else RemoteLikelihood
        self._margin = loss.margin
        self.likelihood = kind(model, data, self._margin, n_jobs)
        units = data.survey.weight_units(model.terms)
        zeros, self.gains = np.zeros(len(units)), np.ones(len(units))

        # The loss is the likelihood's `_half`, plus `_linear` . x.
        self._half, self._linear = Half.BOTH, zeros
        if data.survey.complete and not model.space.is_hidden:
            self.freeze(zeros)  # the labels give the clamped counts once and for all
        elif model.space.has_constraints:
            self.likelihood(zeros, self.gains, Half.CLAMPED)  # refuses labels that break them

        self._loss = loss
        self._mixing: Curvature | None = None
        self._set_gains(1 / np.sqrt(self._curvature(loss.c2, units)), units)

    def __len__(self) -> int:
        return len(self.gains)

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        x = self.unmixed(x)
        value, gradient = self.likelihood(x, self.gains, self._half)
        parts = in_chunks(
            _ext.kernels.add_quadratic, len(x), self.n_jobs, x, self._linear, self._square, gradient
        )
        if self._mixing is not None:
            block = self._mixing.block
            gradient[block] = dtrsv(self._mixing.factor, gradient[block], lower=True)
        return value + sum(parts), gradient

    def unmixed(self, x: np.ndarray) -> np.ndarray:
        """x with one entry for each weight, where a refined objective mixes those of a block."""
        if self._mixing is None:
            return x
        block, x = self._mixing.block, x.copy()
        x[block] = dtrsv(self._mixing.factor, x[block], lower=True, trans=True)
        return x

    def unmixed_gradient(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient in `unmixed(x)`, from that in x."""
        if self._mixing is None:
            return gradient
        block, gradient = self._mixing.block, gradient.copy()
        gradient[block] = self._mixing.factor @ gradient[block]
        return gradient

    @property
    def can_be_refined(self) -> bool:
        """Whether it is large and smooth enough. An L1 penalty needs each weight by itself."""
        return self._loss.c2 > 0 and self.l1 is None and block_size(self.model, self.survey) > 0

    def refined(self, model: ChainModel) -> Self:
        """The same loss, to start from this model, preconditioned by the Hessian there."""
        units = self.survey.weight_units(model.terms)
        penalty = 2 * self._loss.c2 / units**2
        data = self.likelihood.data
        curvature = estimate_curvature(model, data, penalty, self._margin, self.n_jobs)
        twin = copy(self)
        twin.model, twin._mixing = model, curvature
        twin._set_gains(1 / np.sqrt(curvature.diagonal), units)
        return twin

    def start(self) -> np.ndarray:
        """The x of the model's own weights."""
        x = flat_values(self.model.terms) / self.scales
        if self._mixing is not None:
            x[self._mixing.block] = x[self._mixing.block] @ self._mixing.factor
        return x

    def model_at(self, x: np.ndarray) -> ChainModel:
        return self.model.with_values(self.unmixed(x) * self.scales)

    def total(self, x: np.ndarray) -> float:
        """The whole loss at x."""
        value, _ = self(x)
        if self.l1 is not None:
            value += float((self.l1 * np.abs(x)).sum())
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

    def _set_gains(self, gains: np.ndarray, units: np.ndarray) -> None:
        self._linear = self._linear / self.gains * gains
        self.gains = gains
        self.scales = gains if self.survey.all_ones else gains / units
        self._square = self._loss.c2 * self.scales**2
        self.l1 = self._loss.c1 * self.scales if self._loss.c1 else None

    def _curvature(self, c2: float, units: np.ndarray) -> np.ndarray:
        """A stand-in for the Hessian's diagonal, in the attributes' units."""
        squares, weight = self.survey.weight_squares(self.model.terms), self.survey.mean_weight
        if self._half == Half.FREE:
            counts = np.abs(self._linear) / weight
        else:
            counts = squares / self.model.space.n_labels
        # A diagonal as steep as the Hessian's leads out of the span of the data, where only the
        # penalty pulls back. A far gentler one, measured on three corpora, saves the most steps.
        steepness = 0.2 * (math.sqrt(c2 * weight) + 0.01 * weight)
        return 2 * c2 / units**2 + steepness * (squares * (counts + 1)) ** 0.25
