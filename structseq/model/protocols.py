"""What the layers above may ask of any model."""

from typing import Protocol, Self

import numpy as np

from structseq.data.labels import Label, Targets
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.model.chain.spaces import StateSpace


class Posterior(Protocol):
    """p(y | x) for the sequences of one batch. Labels are their places in the model's classes."""

    @property
    def batch(self) -> Ragged: ...

    def best(self) -> np.ndarray:
        """A label for each token."""

    def marginals(self) -> np.ndarray:
        """p(y_t), as (tokens, labels)."""


class Model(Protocol):
    """Weights, and the distribution that they give. It knows attributes only by their columns."""

    @property
    def classes(self) -> tuple[Label, ...]: ...

    @property
    def space(self) -> StateSpace: ...

    @property
    def is_exact(self) -> bool:
        """Whether it knows the probability of a labelling, and need not sample."""

    def posterior(
        self, rows: Rows, fixed: Targets | None = None, n_jobs: int | None = None
    ) -> Posterior:
        """The distribution over the labellings that keep to `fixed`."""

    def weighted_attributes(self, n_attributes: int) -> np.ndarray:
        """A mask of the attributes that have a weight other than 0."""

    def select_attributes(self, kept: np.ndarray) -> Self:
        """The model with only the attributes that this mask marks, in the same order."""

    def check(self, n_attributes: int) -> None:
        """Refuse a stored model that the kernels, which check no index, could not use safely."""


class ExactModel(Model, Protocol):
    def log_likelihood(self, rows: Rows, targets: Targets, n_jobs: int | None = None) -> np.ndarray:
        """log p(y | x) of each sequence."""
