"""Contrastive divergence (Hinton 2002), by stochastic gradient with Adam's steps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structseq._util.progress import progress
from structseq.data.sequences import Ragged
from structseq.engine.inference import Inference
from structseq.taggers.experts import Expert
from structseq.taggers.layout import Layout
from structseq.taggers.objective import Data, attribute_scales
from structseq.taggers.sampler import Sampler
from structseq.taggers.scoring import Scorer
from structseq.taggers.terms import Term, with_values

_FIRST_WEIGHTS = 0.1  # their deviation
_DECAYS = 0.9, 0.99  # of the gradient's mean and of its square
_UPDATES = 3000  # when the epochs are left to us
_LEAST_EPOCHS = 5


class Schedule(NamedTuple):
    """The rate falls in a line to 0."""

    c2: float = 1.0
    cd_steps: int = 1
    epochs: int | None = None
    batch_size: int = 10
    learning_rate: float = 0.05


class Learner:
    """The weights in one buffer, in the units of their attributes."""

    def __init__(
        self, terms: Sequence[Term], layout: Layout, buffer: np.ndarray, data: Data, c2: float
    ) -> None:
        self.terms, self.layout, self.buffer = terms, layout, buffer
        self.units, _ = attribute_scales(terms, data.rows)
        self.decay = 2 * c2 / self.units**2
        self.mean, self.square = np.zeros((2, len(self.units)))
        self.values = buffer[layout.slots]
        self.live = np.isfinite(self.values).astype(float)  # a forbidden score stays -inf
        self.barred, self.values = np.where(self.live, 0, -np.inf), np.zeros(len(self.units))

    def start(self, values: np.ndarray) -> None:
        self.values = values * self.live
        self.buffer[self.layout.slots] = self.values + self.barred

    def update(self, gradients: list[np.ndarray], share: float, rate: float, step: int) -> None:
        """One step on the gradient of a `share` of the data."""
        gradient = np.empty(len(self.values))
        self.layout.kernels.collect(
            0, len(gradient), self.live, self.layout.slots, gradients, gradient
        )
        gradient += share * self.decay * self.values
        self.mean += (1 - _DECAYS[0]) * (gradient - self.mean)
        self.square += (1 - _DECAYS[1]) * (gradient * gradient - self.square)
        rate *= (1 - _DECAYS[1] ** step) ** 0.5 / (1 - _DECAYS[0] ** step)
        self.start(self.values - rate * self.mean / (np.sqrt(self.square) + 1e-8))

    def result(self) -> list[Term]:
        return with_values(self.terms, self.values / self.units)


def train(
    base: Scorer,
    experts: Sequence[Expert],
    data: Data,
    schedule: Schedule,
    seed: int,
    n_jobs: int | None,
    base_learner: Learner | None = None,
) -> Sampler:
    """Learn the experts' weights, and through `base_learner` those of the base too."""
    rows, targets, sample_weight = data
    if not targets.complete:
        token = int(np.argmax(targets.codes >= base.structure.n_labels))
        raise ValueError(
            f"{rows.batch.locate(token)} needs exactly one label, known to the model: contrastive "
            "divergence starts from the true labels. Use a CRF or an HRF for partial labels."
        )
    rng = np.random.default_rng(seed)
    learners = [Learner(e.terms, e.layout, e.weights, data, schedule.c2) for e in experts]
    for learner in learners:
        learner.start(rng.normal(0, _FIRST_WEIGHTS, len(learner.values)))
    problem = base.problem(rows, targets, rows.units if base_learner else None)
    problem = problem._replace(local=base.structure.independent)
    sampler = Sampler(experts, seed)
    inference = sampler.bind(base, problem, rows, rows.units, schedule.cd_steps, n_jobs)

    n, step, lengths = len(rows.batch), 0, rows.batch.lengths
    n_batches = -(-n // schedule.batch_size)
    epochs = schedule.epochs or max(_LEAST_EPOCHS, _UPDATES // n_batches)
    settings = schedule.cd_steps, sample_weight, data.rounder, base_learner is not None
    with progress("Contrastive divergence", epochs) as advance:
        for _ in range(epochs):
            for batch in np.array_split(rng.permutation(n), n_batches):
                _contrast(inference, batch, lengths, int(rng.integers(2**63)), settings)
                rate = schedule.learning_rate * (1 - step / (epochs * n_batches))
                step += 1
                update = len(batch) / n, rate, step
                for number, learner in enumerate(learners):
                    learner.update([k.experts[number].gradient for k in inference.idle], *update)
                if base_learner:
                    base_learner.update([k.base.gradient for k in inference.idle], *update)
            advance()
    trained = zip(experts, learners, strict=True)
    return Sampler([expert.holding(learner.result()) for expert, learner in trained], seed)


def _contrast(inference: Inference, batch: np.ndarray, lengths: np.ndarray, *more: Any) -> None:
    seed, settings = more
    inference.each_block(
        lambda kernel, start, stop: kernel.contrast(batch[start:stop], seed, *settings),
        Ragged.of_lengths(lengths[batch].tolist()),
    )
