"""Contrastive divergence (Hinton 2002), by stochastic gradient with Adam's steps."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from structseq._util.progress import progress
from structseq.data.sequences import Ragged
from structseq.model.layout import Layout
from structseq.model.product import ProductModel, gibbs_sampler
from structseq.model.scoring import Scorer
from structseq.model.terms import Terms, with_values
from structseq.training.survey import Survey, TrainingSet
from structseq.training.trainer import Trained

if TYPE_CHECKING:
    from structseq._ext.portable import GibbsBatch

_FIRST_WEIGHTS = 0.1  # their deviation
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99  # of Adam's averages of the gradient
_UPDATES = 3000  # when the epochs are left to us
_LEAST_EPOCHS = 5


@dataclass(frozen=True, kw_only=True)
class ContrastiveDivergence:
    """Learns the experts' weights from a random start, at a rate that falls in a line to 0.

    The base stays as it is, unless `base_c2` is given: then it is learnt too, from 0.
    """

    c2: float = 1.0
    base_c2: float | None = None
    cd_steps: int = 1
    epochs: int | None = None
    batch_size: int = 10
    learning_rate: float = 0.05
    n_jobs: int | None = None

    def train(self, model: ProductModel, data: TrainingSet) -> Trained[ProductModel]:
        _check_complete(data)
        survey, rng = data.survey, np.random.default_rng(model.seed)
        experts = [_Adam(e.terms, e.layout, e.weights, survey, self.c2) for e in model.experts]
        for expert in experts:
            expert.move_to(rng.normal(0, _FIRST_WEIGHTS, len(expert.values)))
        if self.base_c2 is None:
            base, scorer = None, model.base.scorer
        else:
            scorer = Scorer(model.base.space, model.base.terms, model.base.normalisation)
            base = _Adam(model.base.terms, scorer.layout, scorer.weights, survey, self.base_c2)
            scorer.weights = base.buffer

        problem = scorer.problem(data.rows, data.targets, survey.units if base else None)
        sampler = gibbs_sampler(
            base=scorer,
            problem=problem._replace(local=problem.independent),  # which needs no recursion
            rows=data.rows,
            experts=model.experts,
            weights=[expert.buffer for expert in experts],
            n_sweeps=self.cd_steps,
            n_jobs=self.n_jobs,
            units=survey.units,
        )
        lengths, rounder = data.rows.batch.lengths, survey.rounder

        def contrast(
            batch: np.ndarray, seed: int, kernel: "GibbsBatch", start: int, stop: int
        ) -> None:
            kernel.contrast(
                batch[start:stop],
                seed,
                n_steps=self.cd_steps,
                sample_weight=data.sample_weight,
                rounder=rounder,
                trains_base=base is not None,
            )

        n_batches = -(-len(lengths) // self.batch_size)
        epochs = self.epochs or max(_LEAST_EPOCHS, _UPDATES // n_batches)
        rates = (
            self.learning_rate * (1 - n / (epochs * n_batches)) for n in range(epochs * n_batches)
        )
        with progress("Contrastive divergence", epochs) as advance:
            for _ in range(epochs):
                for batch in np.array_split(rng.permutation(len(lengths)), n_batches):
                    work = partial(contrast, batch, int(rng.integers(2**63)))
                    kernels = sampler.accumulate(work, Ragged.of_lengths(lengths[batch].tolist()))
                    share, rate = len(batch) / len(lengths), next(rates)
                    for number, expert in enumerate(experts):
                        expert.step([k.experts[number].gradient for k in kernels], share, rate)
                    if base:
                        base.step([k.base.gradient for k in kernels], share, rate)
                advance()

        learnt = zip(model.experts, experts, strict=True)
        model = replace(model, experts=tuple(old.holding(new.terms()) for old, new in learnt))
        if base:
            learnt_base = replace(model.base, terms=base.terms(), n_dense=0)
            model = replace(model, base=learnt_base.without_zeros())
        return Trained(model)


class _Adam:
    """Some terms' weights, in the units of their attributes, and a buffer that follows them."""

    def __init__(
        self, terms: Terms, layout: Layout, buffer: np.ndarray, survey: Survey, c2: float
    ) -> None:
        self._terms, self._layout, self._units = terms, layout, survey.weight_units(terms)
        self._decay = 2 * c2 / self._units**2
        self._mean, self._square = np.zeros((2, len(self._units)))
        self._n_steps = 0
        # A forbidden score stays -inf in the buffer, and 0 among the values.
        is_free = np.isfinite(buffer[layout.slots])
        self._free, self._barred = is_free.astype(float), np.where(is_free, 0, -np.inf)
        self.buffer = layout.kernels.aligned_zeros(len(buffer))
        self.buffer[:] = buffer
        self.move_to(np.zeros(len(self._units)))

    def move_to(self, values: np.ndarray) -> None:
        self.values = values * self._free
        self.buffer[self._layout.slots] = self.values + self._barred

    def step(self, gradients: list[np.ndarray], share: float, rate: float) -> None:
        """One step on the threads' gradients, which are cleared, for a `share` of the data."""
        layout, gradient = self._layout, np.empty(len(self.values))
        layout.kernels.collect(0, len(gradient), self._free, layout.slots, gradients, gradient)
        gradient += share * self._decay * self.values
        self._mean += (1 - _MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - _SQUARE_DECAY) * (gradient * gradient - self._square)
        self._n_steps += 1
        rate *= (1 - _SQUARE_DECAY**self._n_steps) ** 0.5 / (1 - _MEAN_DECAY**self._n_steps)
        self.move_to(self.values - rate * self._mean / (np.sqrt(self._square) + 1e-8))

    def terms(self) -> Terms:
        return with_values(self._terms, self.values / self._units)


def _check_complete(data: TrainingSet) -> None:
    if not data.targets.complete:
        token = int(np.argmax(data.targets.codes >= len(data.survey.classes)))
        raise ValueError(
            f"{data.rows.batch.locate(token)} needs exactly one label, known to the model: "
            "contrastive divergence starts from the true labels. Use a CRF or an HRF for partial "
            "labels."
        )
