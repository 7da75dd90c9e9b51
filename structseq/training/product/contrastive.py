"""Contrastive divergence (Hinton 2002), by stochastic gradient with Adam's steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from structseq._util.progress import progress
from structseq.data.sequences import Ragged
from structseq.model.product.model import ProductModel
from structseq.training.corpus.survey import TrainingSet
from structseq.training.product.weights import ProductWeights

if TYPE_CHECKING:
    from structseq._ext.portable import GibbsBatch

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99  # of Adam's averages of the gradient
_N_CHECKPOINTS = 3


@dataclass(frozen=True, kw_only=True)
class ContrastiveDivergence:
    """Moves some weights of a product, at a rate that falls in a line to 0.

    A gradient is the counts after `cd_steps` sweeps, less those at the true labels. The sweeps
    begin at the true labels. If the model is exact, so is the gradient.
    """

    epochs: int
    cd_steps: int = 1
    batch_size: int = 10
    learning_rate: float = 0.05
    n_jobs: int | None = None

    def checkpoints(
        self, weights: ProductWeights, data: TrainingSet, rng: np.random.Generator
    ) -> Iterator[ProductModel]:
        """The model after each of a few equal stretches of training."""
        n_steps = 0 if weights.model.is_exact else self.cd_steps
        sampler = weights.bound.sampler(n_steps, self.n_jobs)
        lengths, rounder = data.rows.batch.lengths, data.survey.rounder

        def contrast(
            batch: np.ndarray, seed: int, kernel: "GibbsBatch", start: int, stop: int
        ) -> None:
            kernel.contrast(
                batch[start:stop],
                seed,
                n_steps=n_steps,
                sample_weight=data.sample_weight,
                rounder=rounder,
                trains_base=weights.trains_chain,
            )

        n_batches = -(-len(lengths) // self.batch_size)
        n_updates, values = self.epochs * n_batches, weights.start()
        adam, decay = _Adam(len(values)), 2 * weights.penalties / n_batches
        weights.place(values)
        with progress("Label features", self.epochs) as advance:
            for epoch in range(1, self.epochs + 1):
                for batch in np.array_split(rng.permutation(len(lengths)), n_batches):
                    work = partial(contrast, batch, int(rng.integers(2**63)))
                    kernels = sampler.accumulate(work, Ragged.of_lengths(lengths[batch].tolist()))
                    gradient = weights.collect(
                        [kernel.base for kernel in kernels], [kernel.experts for kernel in kernels]
                    )
                    gradient += decay * values
                    rate = self.learning_rate * (1 - adam.n_steps / n_updates)
                    values -= weights.step_factors * adam.step(gradient, rate)
                    weights.place(values)
                advance()
                if epoch == self.epochs or epoch % -(-self.epochs // _N_CHECKPOINTS) == 0:
                    yield weights.model_at(values)


class _Adam:
    """Averages of the gradient and of its square, which give each weight its own step size."""

    def __init__(self, size: int) -> None:
        self._mean, self._square = np.zeros((2, size))
        self.n_steps = 0

    def step(self, gradient: np.ndarray, rate: float) -> np.ndarray:
        """What to subtract from the weights."""
        self._mean += (1 - _MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - _SQUARE_DECAY) * (gradient * gradient - self._square)
        self.n_steps += 1
        rate *= (1 - _SQUARE_DECAY**self.n_steps) ** 0.5 / (1 - _MEAN_DECAY**self.n_steps)
        return rate * self._mean / (np.sqrt(self._square) + 1e-8)
