"""The training loss, sum(-log p) + c1 sum|w| + c2 sum(w^2), as a function of one vector."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from structseq.data.labels import Targets
from structseq.engine.inference import Inference
from structseq.taggers import sparse
from structseq.taggers.rows import Rows
from structseq.taggers.scoring import Scorer
from structseq.taggers.structure import Structure
from structseq.taggers.terms import Term, with_values
from structseq.training.optimize import in_chunks

CLAMPED, FREE, BOTH = 1, 2, 3  # the halves of -log p = log Z_free - log Z_clamped


class Data(NamedTuple):
    """A training set."""

    rows: Rows
    targets: Targets
    sample_weight: np.ndarray

    @property
    def rounder(self) -> float:
        """Its last bit is the step of a grid on which every partial gradient is exact."""
        most = max(self.rows.batch.n_tokens, self.rows.counts.max(initial=0))
        return 1.5 * 2.0 ** math.frexp(8 * most * self.sample_weight.max())[1]


class Objective:
    """Calling it gives the smooth part of the loss, and its gradient. `l1` holds the rest.

    Its argument x is preconditioned: a weight is `scales * x`, so that the loss curves about as
    much in every direction. That changes the path to the optimum, and not the optimum.
    """

    def __init__(
        self,
        structure: Structure,
        terms: Sequence[Term],
        data: Data,
        c1: float,
        c2: float,
        margin: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        rows = data.rows
        self.terms, self.data, self.rounder = terms, data, data.rounder
        tied = list(map(Term.tied, terms, structure.ties))
        self.tie = _tie_between(terms, tied, structure.ties)
        self.scorer = Scorer(structure, tied, dense=rows.arrays is not None)
        self.problem = self.scorer.problem(rows, data.targets, rows.units)._replace(
            local=structure.local or structure.independent, margin=margin
        )
        self._start_threads(n_jobs)

        units, squares = attribute_scales(terms, rows)
        self.gains, self.linear = np.ones(len(units)), np.zeros(len(units))
        self.half = BOTH
        self.frozen: np.ndarray | None = None
        if data.targets.complete and not structure.hidden:
            self.freeze(self.linear)  # the labels give the clamped counts once and for all
        elif structure.forbidden is not None:
            self._run(self.linear, CLAMPED)

        # A diagonal as steep as the Hessian's leads out of the span of the data, where only the
        # penalty pulls back. A far gentler one, measured on three corpora, saves the most steps.
        weight = data.sample_weight.mean()
        counts = np.abs(self.linear) / weight if self.half == FREE else squares / structure.n_labels
        steepness = 0.2 * (math.sqrt(c2 * weight) + 0.01 * weight)
        curvature = 2 * c2 / units**2 + steepness * (squares * (counts + 1)) ** 0.25
        self.gains = 1 / np.sqrt(curvature)  # from x to the kernel's units
        self.linear *= self.gains
        self.scales = self.gains if rows.units is None else self.gains / units
        self.square, self.l1 = c2 * self.scales**2, c1 * self.scales if c1 else None

    def __len__(self) -> int:
        return len(self.gains)

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        return self._run(x, self.half, penalised=True)

    def freeze(self, x: np.ndarray) -> None:
        """The E step: from now on, the clamped posterior is the one at x."""
        structure = self.scorer.structure
        if structure.hidden and structure.local and self.frozen is None:
            self.frozen = np.empty((self.problem.batch.n_tokens, self.scorer.layout.padded))
        self.half, self.linear = FREE, self._run(x, CLAMPED)[1]

    def total(self, x: np.ndarray, value: float) -> float:
        """The whole loss at x, from the value that a call gave."""
        return value if self.l1 is None else value + float((self.l1 * np.abs(x)).sum())

    def fork(self, n_jobs: int | None) -> Objective:
        """A copy that can be used at the same time as this one."""
        twin = copy(self)
        twin.scorer = copy(self.scorer)
        twin.scorer.weights = self.scorer.layout.new_buffer()
        twin.problem = self.problem._replace(weights=twin.scorer.weights)
        twin._start_threads(n_jobs)
        return twin

    def weights_at(self, x: np.ndarray) -> list[Term]:
        return with_values(self.terms, x * self.scales)

    def place(self, x: np.ndarray) -> None:
        """Give the scorer the weights at x."""
        scorer = self.scorer
        slots, weights = scorer.layout.slots, scorer.weights
        if self.tie is None:
            in_chunks(
                scorer.layout.kernels.spread, len(x), self.n_jobs, x, self.gains, slots, weights
            )
        else:
            weights[slots] = self.tie @ (self.gains * x)
        weights[scorer.closed] = -np.inf

    def _start_threads(self, n_jobs: int | None) -> None:
        scorer, problem, rows = self.scorer, self.problem, self.data.rows
        cost = scorer.cost(problem) + 16 * rows.n_columns * scorer.dense
        self.n_jobs = n_jobs
        self.inference = Inference(rows.batch, lambda: scorer.new_kernel(problem), cost, n_jobs)

    def _run(self, x: np.ndarray, half: int, penalised: bool = False) -> tuple[float, np.ndarray]:
        self.place(x)
        rows, _, sample_weight = self.data
        losses = np.empty(len(rows.batch))
        arguments = half, sample_weight, self.rounder, losses, None if half == BOTH else self.frozen
        work: Any = self._dense_loss if self.scorer.dense else _loss
        self.inference.each_block(lambda kernel, *block: work(kernel, *block, arguments))
        gradient = self._collect()
        if half == CLAMPED and np.isinf(losses).any():
            raise ValueError(
                f"sequence {np.argmax(np.isinf(losses))} has no labelling that obeys the "
                "constraints. Correct the labels, or train without the constraints."
            )
        value = float((losses * sample_weight).sum())
        if penalised:
            add, parts = self.scorer.layout.kernels.add_quadratic, (self.linear, self.square)
            value += sum(in_chunks(add, len(x), self.n_jobs, x, *parts, gradient))
        return value, gradient

    def _dense_loss(self, kernel: Any, start: int, stop: int, arguments: tuple[Any, ...]) -> None:
        rows, scorer = self.data.rows, self.scorer
        block, units = rows.dense(start, stop), rows.units[:, None]  # type: ignore[index]
        scores = block @ (scorer.matrix_in(scorer.weights) / units)
        kernel.add_scores(scores, rows.batch.offsets[start])
        kernel.loss(start, stop, *arguments)
        scorer.matrix_in(kernel.gradient)[:] += (
            block.T @ scores / units + self.rounder - self.rounder
        )

    def _collect(self) -> np.ndarray:
        layout = self.scorer.layout
        gradients = [kernel.gradient for kernel in self.inference.idle]
        out = np.empty(len(layout.slots))
        gains = self.gains if self.tie is None else np.ones(len(out))
        in_chunks(
            layout.kernels.collect, len(out), self.n_jobs, gains, layout.slots, gradients, out
        )
        return out if self.tie is None else self.gains * (out @ self.tie)


def attribute_scales(terms: Sequence[Term], rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """For each weight: its attribute's unit, and the sum of its squared values in that unit."""
    units = np.ones(rows.n_columns) if rows.units is None else rows.units

    def for_each_weight(constant: float, values: np.ndarray) -> np.ndarray:
        by_row = (
            np.append(np.full(term.n_constants, constant), values)[: len(term.indptr) - 1]
            for term in terms
        )
        return np.concatenate(list(map(np.repeat, by_row, (np.diff(t.indptr) for t in terms))))

    squares = np.maximum(rows.totals[2] / units**2, 1)
    return for_each_weight(1, units), for_each_weight(rows.batch.n_tokens, squares)


def _loss(kernel: Any, start: int, stop: int, arguments: tuple[Any, ...]) -> None:
    kernel.loss(start, stop, *arguments)


def _tie_between(
    terms: Sequence[Term], tied: Sequence[Term], ties: Sequence[sparse.csr_array | None]
) -> sparse.csr_array | None:
    """The matrix from the values of `terms` to those of `tied`."""
    if all(tie is None for tie in ties):
        return None
    blocks = []
    for term, wide, tie in zip(terms, tied, ties, strict=False):
        reach = (sparse.eye_array(term.n_columns, format="csr") if tie is None else tie)[
            term.columns
        ]
        keys = np.repeat(term.rows, np.diff(reach.indptr)) * wide.n_columns + reach.indices
        entries = reach.data, np.searchsorted(wide.keys, keys), reach.indptr
        blocks.append(sparse.csr_array(entries, (len(term.values), len(wide.values))).T)
    return sparse.csr_array(sparse.block_diag(blocks))
