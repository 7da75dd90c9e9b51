"""The data's share of the loss, sum(-log p), and its gradient, from the kernels."""

from copy import copy
from enum import IntEnum
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from structseq.data.rows import Rows
from structseq.engine.inference import Inference
from structseq.model.chain_model import ChainModel
from structseq.model.scoring import Scorer
from structseq.training.optimize import in_chunks
from structseq.training.survey import TrainingSet

if TYPE_CHECKING:
    from structseq._ext.portable import ModelBatch

_DENSE_COST = 16  # operations on a token for each column of the dense block


class Half(IntEnum):
    """The parts of -log p = log Z_free - log Z_clamped. The clamped chain keeps to the labels."""

    CLAMPED = 1
    FREE = 2
    BOTH = 3


class WeightBuffer:
    """A scorer that can be given any values of a model's weights, and the way back for gradients.

    A weight, in the units of its attribute, is `gains * x`.
    """

    def __init__(self, model: ChainModel, n_jobs: int | None) -> None:
        self.n_jobs = n_jobs
        terms, blocks = dict(model.terms), []
        for name, term in model.terms.items():
            if name in model.space.ties:
                tied = model.space.ties[name].apply(term)
                entries = np.ones(len(tied.sources)), (tied.targets, tied.sources)
                blocks.append(sparse.coo_array(entries, (len(tied.term.values), len(term.values))))
                terms[name] = tied.term
            elif model.space.ties:
                blocks.append(sparse.eye_array(len(term.values)))
        # From the model's weights to the kernel's, unless they are the same.
        self._tie = sparse.csr_array(sparse.block_diag(blocks)) if blocks else None
        self.scorer = Scorer(model.space, terms, model.normalisation, model.n_dense)

    def fork(self, n_jobs: int | None) -> Self:
        """A copy that can be used at the same time as this one."""
        twin = copy(self)
        twin.scorer, twin.n_jobs = self.scorer.with_own_weights(), n_jobs
        return twin

    def place(self, x: np.ndarray, gains: np.ndarray) -> None:
        layout, buffer = self.scorer.layout, self.scorer.weights
        if self._tie is None:
            in_chunks(layout.kernels.spread, len(x), self.n_jobs, x, gains, layout.slots, buffer)
        else:
            buffer[layout.slots] = self._tie @ (gains * x)
        buffer[self.scorer.closed] = -np.inf

    def collect(self, gradients: list[np.ndarray], gains: np.ndarray) -> np.ndarray:
        """The gradient in x, from the sum of some gradients in the buffer. Those are cleared."""
        layout = self.scorer.layout
        total = np.empty(len(layout.slots))
        factors = gains if self._tie is None else np.ones(len(total))
        in_chunks(
            layout.kernels.collect, len(total), self.n_jobs, factors, layout.slots, gradients, total
        )
        return total if self._tie is None else gains * (total @ self._tie)


class Likelihood:
    """Calling it gives the weighted sum of -log p, or one half of that, and its gradient."""

    def __init__(
        self, model: ChainModel, data: TrainingSet, margin: float, n_jobs: int | None
    ) -> None:
        self.data, self.buffer = data, WeightBuffer(model, n_jobs)
        self._rounder = data.survey.rounder
        problem = self.buffer.scorer.problem(data.rows, data.targets, data.survey.units)
        # Without edges the two normalisations agree, and the local one needs no recursion.
        self._problem = problem._replace(local=model.normalisation != "global", margin=margin)
        self._posterior: np.ndarray | None = None
        self._inference = self._new_inference()

    @property
    def cost(self) -> float:
        """A rough count of the kernels' operations on a token."""
        return self.buffer.scorer.cost(self._problem)

    def __call__(self, x: np.ndarray, gains: np.ndarray, half: Half) -> tuple[float, np.ndarray]:
        self.buffer.place(x, gains)
        rows, scorer = self.data.rows, self.buffer.scorer
        losses = np.empty(len(rows.batch))

        def add_loss(kernel: "ModelBatch", start: int, stop: int) -> None:
            kernel.loss(
                start,
                stop,
                halves=half,
                sample_weight=self.data.sample_weight,
                rounder=self._rounder,
                losses=losses,
                frozen=None if half == Half.BOTH else self._posterior,
            )

        def add_dense_loss(kernel: "ModelBatch", start: int, stop: int) -> None:
            block, units = rows.dense(start, stop), self._dense_units(rows)
            scores = block @ (scorer.matrix_in(scorer.weights) / units)
            kernel.add_scores(scores, rows.batch.offsets[start])
            add_loss(kernel, start, stop)
            residuals = scores  # the kernel has replaced each score by its gradient
            token_gradient = scorer.matrix_in(kernel.gradient)
            token_gradient += _round_to_grid(block.T @ residuals / units, self._rounder)

        kernels = self._inference.accumulate(add_dense_loss if scorer.n_dense else add_loss)
        gradient = self.buffer.collect([kernel.gradient for kernel in kernels], gains)
        if half == Half.CLAMPED and np.isinf(losses).any():
            raise ValueError(
                f"sequence {np.argmax(np.isinf(losses))} has no labelling that obeys the "
                "constraints. Correct the labels, or train without the constraints."
            )
        return float((losses * self.data.sample_weight).sum()), gradient

    def keep_posterior(self) -> None:
        """From now on the clamped half saves p(state | labels), and the free half reads it.

        A locally normalised model needs that: it pays a state's normaliser when it visits it.
        """
        if self._posterior is None:
            width = self.buffer.scorer.layout.padded
            self._posterior = np.empty((self.data.survey.n_tokens, width))

    def fork(self, n_jobs: int | None) -> Self:
        """A copy that can be used at the same time as this one."""
        twin = copy(self)
        twin.buffer = self.buffer.fork(n_jobs)
        twin._problem = self._problem._replace(weights=twin.buffer.scorer.weights)
        twin._inference = twin._new_inference()
        return twin

    def _new_inference(self) -> "Inference[ModelBatch]":
        scorer, problem = self.buffer.scorer, self._problem
        cost = self.cost + _DENSE_COST * scorer.n_dense
        return Inference(
            problem.batch, lambda: scorer.new_kernel(problem), cost, self.buffer.n_jobs
        )

    def _dense_units(self, rows: Rows) -> np.ndarray:
        units = self.data.survey.units
        assert units is not None  # a dense block always has them
        return units[: rows.n_dense, None]


def _round_to_grid(values: np.ndarray, rounder: float) -> np.ndarray:
    """Round to multiples of the rounder's last bit, so that sums are exact in any order."""
    return (values + rounder) - rounder
