"""The data's share of the loss, sum(-log p), and its gradient, from the kernels."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from enum import IntEnum
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy import sparse

from structseq._util.errors import InputError
from structseq._util.parallel import one_blas_thread
from structseq.data.lookups import Lookups
from structseq.data.rows import Rows
from structseq.engine.inference import Inference
from structseq.model.chain.model import ChainModel
from structseq.model.chain.scoring import Problem, Scorer
from structseq.model.chain.terms import flat_values
from structseq.training.corpus.pieces import PieceStart
from structseq.training.corpus.shards import Shard, Shards
from structseq.training.corpus.survey import TrainingSet
from structseq.training.optimize import in_chunks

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

    def __init__(self, model: ChainModel, counts: np.ndarray, n_jobs: int | None) -> None:
        self.n_jobs = n_jobs
        self.scorer = Scorer(
            model.space, model.terms, model.normalisation, model.n_dense, counts=counts
        )
        blocks = []
        for name, term in model.terms.items():
            if tied := self.scorer.tied.get(name):
                entries = np.ones(len(tied.sources)), (tied.targets, tied.sources)
                blocks.append(sparse.coo_array(entries, (len(tied.term.values), len(term.values))))
            elif self.scorer.tied:
                blocks.append(sparse.eye_array(len(term.values)))
        # Of the slots that hold -inf, only these are ever written.
        closed, layout = self.scorer.closed, self.scorer.layout
        is_written = np.zeros(layout.size, bool)
        is_written[layout.slots] = True
        self._closed = closed[is_written[closed]]
        # From the model's weights to the kernel's, unless they are the same.
        self._tie = sparse.csr_array(sparse.block_diag(blocks)) if blocks else None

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
        buffer[self._closed] = -np.inf

    def collect(self, gradients: list[np.ndarray], gains: np.ndarray) -> np.ndarray:
        """The gradient in x, from the sum of some gradients in the buffer. Those are cleared."""
        layout = self.scorer.layout
        total = np.empty(len(layout.slots))
        factors = gains if self._tie is None else np.ones(len(total))
        in_chunks(
            layout.kernels.collect, len(total), self.n_jobs, factors, layout.slots, gradients, total
        )
        return total if self._tie is None else gains * (total @ self._tie)


class BoundShard(NamedTuple):
    """A shard, laid out for one model's kernels."""

    problem: Problem  # without its weights
    dense: Rows | None  # the rows, if their dense block is left to BLAS
    sample_weight: np.ndarray
    origin: PieceStart
    cost: float  # a rough count of the operations on a token


class Evaluator:
    """Runs the kernels on bound shards, at the weights in its `buffer`. One job at a time."""

    def __init__(
        self,
        model: ChainModel,
        counts: np.ndarray,
        units: np.ndarray | None,
        rounder: float,
        margin: float,
        n_jobs: int | None,
    ) -> None:
        self.buffer = WeightBuffer(model, counts, n_jobs)
        self._units, self._rounder, self._margin = units, rounder, margin
        # Without edges the two normalisations agree, and the local one needs no recursion.
        self._local = model.normalisation != "global"
        self._bound: BoundShard | None = None  # the latest shard, which `_inference` is for
        self._gradients: list[np.ndarray] = []  # one for each thread, over all shards

    def bind(self, shard: Shard) -> BoundShard:
        scorer, rows = self.buffer.scorer, shard.rows
        problem = scorer.problem(rows, shard.targets, self._units)
        return BoundShard(
            problem=problem._replace(local=self._local, margin=self._margin, weights=np.empty(0)),
            dense=replace(rows, sparse=None, mentioned=None) if scorer.multiplies(rows) else None,
            sample_weight=shard.sample_weight,
            origin=shard.origin,
            cost=scorer.cost(problem),
        )

    def add(
        self, bound: BoundShard, half: Half, posterior: np.ndarray | None = None
    ) -> list[float]:
        """Add a shard's gradient to those so far, and return numbers that sum to its loss."""
        scorer, batch, dense = self.buffer.scorer, bound.problem.batch, bound.dense
        losses = np.empty(len(batch))

        def add_loss(kernel: "ModelBatch", start: int, stop: int) -> None:
            kernel.loss(
                start,
                stop,
                halves=half,
                sample_weight=bound.sample_weight,
                rounder=self._rounder,
                losses=losses,
                frozen=None if half == Half.BOTH else posterior,
            )

        def add_dense_loss(kernel: "ModelBatch", start: int, stop: int) -> None:
            assert dense is not None and self._units is not None  # a dense block has units
            block, units = dense.dense(start, stop), self._units[: dense.n_dense, None]
            scores = block @ (scorer.matrix_in(scorer.weights) / units)
            kernel.add_scores(scores, batch.offsets[start])
            add_loss(kernel, start, stop)
            residuals = scores  # the kernel has replaced each score by its gradient
            token_gradient = scorer.matrix_in(kernel.gradient)
            token_gradient += _round_to_grid(block.T @ residuals / units, self._rounder)

        if bound is not self._bound:
            self._bound, self._inference = bound, self._new_inference(bound)
        if dense is not None and isinstance(dense.arrays, Lookups):
            kernels = self._accumulate_with(dense.arrays, add_loss)
        else:
            kernels = self._inference.accumulate(add_loss if dense is None else add_dense_loss)
        for kernel in kernels:
            if not any(kernel.gradient is known for known in self._gradients):
                self._gradients.append(kernel.gradient)
        if half == Half.CLAMPED and np.isinf(losses).any():
            with bound.origin.numbering():
                raise InputError(
                    f"sequence {np.argmax(np.isinf(losses))} has no labelling that obeys the "
                    "constraints. Correct the labels, or train without the constraints."
                )
        return scorer.layout.kernels.exact_sum(losses * bound.sample_weight)

    def collect(self, gains: np.ndarray) -> np.ndarray:
        """The gradient that has been added since the last call."""
        return self.buffer.collect(self._gradients, gains)

    def fork(self, n_jobs: int | None) -> Self:
        """A copy that can be used at the same time as this one."""
        twin = copy(self)
        twin.buffer, twin._bound, twin._gradients = self.buffer.fork(n_jobs), None, []
        return twin

    def _accumulate_with(
        self, block: Lookups, add_loss: Callable[["ModelBatch", int, int], None]
    ) -> list["ModelBatch"]:
        """The products with this dense block are taken for the whole shard, once for each word."""
        assert self._units is not None
        scorer, units = self.buffer.scorer, self._units[: block.width, None]
        scores, offsets = block.times(scorer.matrix_in(scorer.weights) / units), block.batch.offsets

        def add_with_scores(kernel: "ModelBatch", start: int, stop: int) -> None:
            kernel.add_scores(scores[offsets[start] : offsets[stop]], offsets[start])
            add_loss(kernel, start, stop)  # which replaces each score by its gradient

        kernels = self._inference.accumulate(add_with_scores)
        token_gradient = scorer.matrix_in(kernels[0].gradient)
        token_gradient += _round_to_grid(block.transposed_times(scores) / units, self._rounder)
        return kernels

    def _new_inference(self, bound: BoundShard) -> "Inference[ModelBatch]":
        scorer, spare = self.buffer.scorer, self._gradients.copy()
        problem = bound.problem._replace(weights=scorer.weights)

        def new_kernel() -> "ModelBatch":
            kernel = scorer.new_kernel(problem)
            with suppress(IndexError):  # and then it makes its own
                kernel.gradient = spare.pop()
            return kernel

        cost = bound.cost + _DENSE_COST * scorer.n_dense
        return Inference(problem.batch, new_kernel, cost, self.buffer.n_jobs)


class Likelihood:
    """Calling it gives the weighted sum of -log p, or one half of that, and its gradient."""

    def __init__(
        self, model: ChainModel, data: TrainingSet, margin: float, n_jobs: int | None
    ) -> None:
        self.data, survey = data, data.survey
        self._evaluator = Evaluator(
            model, survey.counts, survey.units, survey.rounder, margin, n_jobs
        )
        self._bound = self._bind(model, margin)
        self._posterior: np.ndarray | None = None
        if data.resources.checkpoint is not None:
            data.resources.checkpoint.open(self._probe(model))

    @property
    def buffer(self) -> WeightBuffer:
        return self._evaluator.buffer

    @property
    def cost(self) -> float:
        """A rough count of the kernels' operations on a token."""
        return sum(self._bound.map(_work)) / self.data.survey.n_tokens

    def __call__(self, x: np.ndarray, gains: np.ndarray, half: Half) -> tuple[float, np.ndarray]:
        checkpoint = self.data.resources.checkpoint
        if checkpoint is None:
            return self._evaluate(x, gains, half)
        return checkpoint.recall([x, gains, np.array(half)], lambda: self._evaluate(x, gains, half))

    def keep_posterior(self) -> None:
        """From now on the clamped half saves p(state | labels), and the free half reads it.

        A locally normalised model needs that: it pays a state's normaliser when it visits it.
        """
        if self._posterior is None:
            width = self.buffer.scorer.layout.padded
            self._posterior = np.empty((self.data.rows.batch.n_tokens, width))

    def fork(self, n_jobs: int | None) -> Self:
        """A copy that can be used at the same time as this one."""
        twin = copy(self)
        twin._evaluator = self._evaluator.fork(n_jobs)
        return twin

    def _bind(self, model: ChainModel, margin: float) -> Shards[BoundShard]:
        return self.data.shards.transform(self._evaluator.bind)

    def _evaluate(self, x: np.ndarray, gains: np.ndarray, half: Half) -> tuple[float, np.ndarray]:
        self.buffer.place(x, gains)
        losses = self._bound.map(self._evaluator.add, half, self._posterior)
        return total_loss(chain.from_iterable(losses)), self._evaluator.collect(gains)

    def _probe(self, model: ChainModel) -> float:
        """The loss at random weights, which any change to the data would move."""
        size = len(flat_values(model.terms))
        weights = np.random.RandomState(0).normal(size=size)  # a stream that NumPy never changes
        with one_blas_thread():
            return self._evaluate(weights, np.ones(size), Half.BOTH)[0]


def total_loss(parts: Iterable[float]) -> float:
    """Their exact sum, rounded once, and so the same however they were grouped."""
    parts = list(parts)
    try:
        return math.fsum(parts)
    except (OverflowError, ValueError):  # a step that went much too far
        return sum(parts)


def _work(bound: BoundShard) -> float:
    return bound.cost * bound.problem.batch.n_tokens


def _round_to_grid(values: np.ndarray, rounder: float) -> np.ndarray:
    """Round to multiples of the rounder's last bit, so that sums are exact in any order."""
    return (values + rounder) - rounder
