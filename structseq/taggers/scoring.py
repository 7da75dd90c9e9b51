"""Binding a model's weights to a batch, so that the kernels can score it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from structseq._util.checks import check_memory
from structseq.data.labels import Targets
from structseq.data.sequences import Ragged
from structseq.engine.inference import Inference
from structseq.taggers.layout import Layout
from structseq.taggers.rows import Rows
from structseq.taggers.structure import Structure
from structseq.taggers.terms import Term

TOKENS, EDGES, EMISSIONS = range(3)

_CHECKED_CELLS = 2**24  # smaller lattices fit anywhere


class Problem(NamedTuple):
    """What `ModelBatch` and `HiddenBatch` are made from."""

    batch: Ragged
    tables: list[Any]
    n_states: int
    n_labels: int
    weights: np.ndarray
    local: bool
    independent: bool
    margin: float = 0.0
    targets: np.ndarray | None = None
    allowed: np.ndarray | None = None


class Scorer:
    """A structure, and a buffer of weights for the columns of its kernel.

    If `dense`, the token scores come from a product of matrices and not from a table.
    """

    def __init__(self, structure: Structure, terms: Sequence[Term], dense: bool = False) -> None:
        self.structure, self.dense = structure, dense and len(terms[TOKENS].indptr) > 4
        self.layout = layout = Layout(terms, structure.n_states, [TOKENS] * self.dense)
        self.n_attributes = len(terms[TOKENS].indptr) - 4
        self.weights = layout.new_buffer()
        self.closed = self._closed_slots()
        self.weights[layout.slots] = np.concatenate([term.values for term in terms])
        self.weights[self.closed] = -np.inf

    @classmethod
    def of_model(cls, structure: Structure, terms: Sequence[Term], dense: bool) -> "Scorer":
        return cls(structure, list(map(Term.tied, terms, structure.ties)), dense)

    def problem(
        self, rows: Rows, targets: Targets | None = None, units: np.ndarray | None = None
    ) -> Problem:
        structure, layout = self.structure, self.layout
        if (cells := (rows.batch.longest + structure.n_states) * layout.padded) > _CHECKED_CELLS:
            what = f"{structure.n_states:,} states on a sequence of {rows.batch.longest:,} tokens"
            check_memory(64 * cells, what, "Cut long sequences, or use fewer labels.")
        tables = [layout.table(TOKENS, rows, units, empty=self.multiplies(rows))]
        for term in range(EDGES, len(layout.placements)):
            tables.append(layout.table(term, rows, units))
        sizes = structure.n_states, structure.n_labels
        kind = structure.local, structure.independent
        problem = Problem(rows.batch, tables, *sizes, self.weights, *kind)
        return problem if targets is None else self.clamp(problem, targets)

    def clamp(self, problem: Problem, targets: Targets) -> Problem:
        """The problem with only these labels allowed."""
        mask = np.repeat(targets.allowed, self.structure.per_label, axis=1)
        allowed = np.full((len(mask), self.layout.kernels.padded(mask.shape[1])), -np.inf)
        allowed[:, : mask.shape[1]][mask] = 0
        return problem._replace(targets=targets.codes, allowed=allowed)

    def multiplies(self, rows: Rows) -> bool:
        return self.dense and rows.arrays is not None

    def matrix_in(self, buffer: np.ndarray) -> np.ndarray:
        """The token weights of a dense scorer, as (attributes, padded states)."""
        return self.layout.rows_in(buffer, TOKENS, 3 + self.n_attributes)[3:, 0]

    def dense_scores(self, rows: Rows, units: np.ndarray | None = None) -> np.ndarray | None:
        """The token scores that the tables leave out, if any."""
        if not self.multiplies(rows):
            return None
        matrix = self.matrix_in(self.weights) / (1 if units is None else units[:, None])
        blocks = rows.batch.blocks(2**17 // rows.n_columns + 1)
        return np.concatenate([rows.dense(*block) @ matrix for block in blocks])

    def new_kernel(self, problem: Problem, extra: np.ndarray | None = None) -> Any:
        kernels = self.layout.kernels
        kernel = (kernels.HiddenBatch if self.structure.hidden else kernels.ModelBatch)(problem)
        if extra is not None:
            kernel.add_scores(extra, 0)
        return kernel

    def cost(self, problem: Problem) -> float:
        """A rough count of the operations on a token."""
        structure, n = self.structure, max(problem.batch.n_tokens, 1)
        cost = structure.n_states * (structure.n_states + 8 * structure.n_labels * structure.hidden)
        for table, placement in zip(problem.tables, self.layout.placements, strict=True):
            cost += (table.n_rows * placement.width + 8 * table.n_singles) // n
        return cost

    def infer(self, rows: Rows, targets: Targets | None, n_jobs: int | None) -> Inference:
        return self.inference(self.problem(rows, targets), self.dense_scores(rows), n_jobs)

    def inference(
        self, problem: Problem, extra: np.ndarray | None, n_jobs: int | None
    ) -> Inference:
        cost = self.cost(problem) if len(problem.batch) > 1 else 0  # one sequence is never cut
        return Inference(problem.batch, partial(self.new_kernel, problem, extra), cost, n_jobs)

    def _closed_slots(self) -> np.ndarray:
        """Where the buffer holds -inf: in the padding, and for what is forbidden."""
        n, layout, forbidden = self.structure.n_states, self.layout, self.structure.closed
        tokens, edges = np.zeros((3, layout.padded), bool), np.ones((n, layout.padded), bool)
        tokens[0, n:], edges[:, :n] = True, False
        if forbidden is not None:
            tokens[1:, :n], edges[:, :n] = (forbidden[n, :n], forbidden[:n, n]), forbidden[:n, :n]
        starts = (placement.constant for placement in layout.placements)
        return np.concatenate(
            [
                start + np.flatnonzero(mask)
                for start, mask in zip(starts, (tokens, edges), strict=False)
            ]
        )
