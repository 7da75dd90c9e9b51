"""The training loss, sum(-log p) + c1 sum|w| + c2 sum(w^2), as a function of one vector."""

import math
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from structseq import _ext
from structseq.model.chain_model import ChainModel
from structseq.model.terms import flat_values
from structseq.training.likelihood import Half, Likelihood
from structseq.training.margins import ClassWeight, label_margins
from structseq.training.optimize import in_chunks
from structseq.training.remote import RemoteLikelihood
from structseq.training.survey import TrainingSet


class Loss(NamedTuple):
    """The penalties, and how far each wrong label's score is raised in training."""

    c1: float = 0.0
    c2: float = 1.0
    margin: float = 0.0
    class_weight: ClassWeight = None


class Objective:
    """Calling it gives the smooth part of the loss, and its gradient. `l1` holds the rest.

    Its argument x is preconditioned: a weight is `scales * x`, so that the loss curves about as
    much in every direction. That changes the path to the optimum, and not the optimum. In the
    units of its attribute, in which the kernels work, a weight is `gains * x`.
    """

    def __init__(
        self, model: ChainModel, data: TrainingSet, loss: Loss, n_jobs: int | None = None
    ) -> None:
        self.model, self.survey, self.n_jobs = model, data.survey, n_jobs
        data.resources.check_weights(sum(len(term.values) for term in model.terms.values()))
        kind = Likelihood if data.resources.scheduler is None else RemoteLikelihood
        margin = label_margins(loss.margin, loss.class_weight, data)
        self.likelihood = kind(model, data, margin, n_jobs)
        units = data.survey.weight_units(model.terms)
        zeros, self.gains = np.zeros(len(units)), np.ones(len(units))

        # The loss is the likelihood's `_half`, plus `_linear` . x.
        self._half, self._linear = Half.BOTH, zeros
        if data.survey.complete and not model.space.is_hidden:
            self.freeze(zeros)  # the labels give the clamped counts once and for all
        elif model.space.has_constraints:
            self.likelihood(zeros, self.gains, Half.CLAMPED)  # refuses labels that break them

        self.gains = 1 / np.sqrt(self._curvature(loss.c2, units))
        self._linear = self._linear * self.gains
        self.scales = self.gains if data.survey.all_ones else self.gains / units
        self._square = loss.c2 * self.scales**2
        self.l1 = loss.c1 * self.scales if loss.c1 else None

    def __len__(self) -> int:
        return len(self.gains)

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.likelihood(x, self.gains, self._half)
        parts = in_chunks(
            _ext.kernels.add_quadratic, len(x), self.n_jobs, x, self._linear, self._square, gradient
        )
        return value + sum(parts), gradient

    def start(self) -> np.ndarray:
        """The x of the model's own weights."""
        return flat_values(self.model.terms) / self.scales

    def model_at(self, x: np.ndarray) -> ChainModel:
        return self.model.holding(x * self.scales)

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
