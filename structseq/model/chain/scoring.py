"""Binding a chain's weights to a batch, so that the kernels can score it."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, TypeVar

import numpy as np

from structseq._util.checks import check_memory
from structseq.data.labels import Label, Targets
from structseq.data.rows import Rows, SparseRows
from structseq.data.sequences import Ragged
from structseq.engine.inference import Inference
from structseq.model.chain.edges import ListedEdges, listed_edges
from structseq.model.chain.layout import Layout, as_scores
from structseq.model.chain.lists import Lists
from structseq.model.chain.spaces import (
    BIAS,
    EDGES,
    END,
    N_TOKEN_CONSTANTS,
    START,
    TOKENS,
    StateSpace,
)
from structseq.model.chain.terms import Term, Terms

if TYPE_CHECKING:
    from structseq._ext.portable import Decoder, ModelBatch, Table, TokenTie

# "local" normalises each step by itself. "independent" has no edges, so both ways are the same.
Normalisation = Literal["global", "local", "independent"]

Kernel = TypeVar("Kernel", bound="ModelBatch")

_CHECKED_CELLS = 2**24  # smaller lattices fit anywhere
_SINGLE_COST = 8  # of a weight that is fetched alone, against one in a row


class Problem(NamedTuple):
    """What `ModelBatch` and `HiddenBatch` are made from."""

    batch: Ragged
    tables: "dict[str, Table]"
    n_states: int
    n_labels: int
    weights: np.ndarray
    local: bool
    independent: bool
    margin: float = 0.0  # the wrong labels' lead
    targets: np.ndarray | None = None  # a row of `allowed` for each token
    allowed: np.ndarray | None = None  # 0 or -inf for each of the kernel's outputs
    clamps: bool = True  # queries keep to the targets; if not, those serve only the margin
    # These are the same for any batch, so `Scorer.new_kernel` adds them.
    tie: "TokenTie | None" = None
    listed: ListedEdges | None = None


class Scorer:
    """A buffer of weights, in the columns that the kernels read.

    The token scores of the first `n_dense` attributes come from a product of matrices. With
    `whole_edges`, the buffer has all pairs of states, as experts need. See `Layout` for `counts`.

    Attributes:
        tied: The terms to which the space's ties have been applied.
    """

    def __init__(
        self,
        space: StateSpace,
        terms: Terms,
        normalisation: Normalisation = "global",
        n_dense: int = 0,
        *,
        whole_edges: bool = False,
        counts: np.ndarray | None = None,
    ) -> None:
        self.space, self.normalisation = space, normalisation
        self.n_dense = min(n_dense, terms[TOKENS].n_attributes)
        self.listed = None if whole_edges else space.listed_edges(terms[EDGES])
        self._has_matrix = self.listed is None
        ties = space.ties if self._has_matrix else {}
        self.tied = {name: tie.apply(terms[name]) for name, tie in ties.items()}
        terms = {**terms, **{name: tied.term for name, tied in self.tied.items()}}
        unblocked = [TOKENS] if self._has_matrix else [TOKENS, EDGES]
        self.layout = Layout(terms, space.n_states, self.n_dense, unblocked, counts)
        if self._has_matrix:
            self.listed = self._listed_edges(terms[EDGES])
        self.tie = self._token_tie()
        self.closed = self._closed_slots()
        self.weights = self.layout.new_buffer(terms)
        self.weights[self.closed] = -np.inf

    def with_own_weights(self) -> Self:
        """A copy whose buffer can be written while this one is in use."""
        twin = copy(self)
        twin.weights = self.layout.kernels.aligned_zeros(self.layout.size)
        twin.weights[:] = self.weights
        return twin

    def problem(
        self, rows: Rows, targets: Targets | None = None, units: np.ndarray | None = None
    ) -> Problem:
        """A batch with only the `targets` allowed, and with its values divided by `units`."""
        space, layout = self.space, self.layout
        n_cells = (rows.batch.longest + space.n_states) * layout.padded
        if n_cells > _CHECKED_CELLS:
            what = f"{space.n_states:,} states on a sequence of {rows.batch.longest:,} tokens"
            check_memory(64 * n_cells, what, "Cut long sequences, or use fewer labels.")
        multiplied = TOKENS if self.multiplies(rows) else None
        problem = Problem(
            batch=rows.batch,
            tables={
                name: layout.table(name, rows, units, skip_dense=name == multiplied)
                for name in layout.placements
            },
            n_states=space.n_states,
            n_labels=space.n_labels,
            weights=self.weights,
            local=self.normalisation == "local",
            independent=self.normalisation == "independent",
        )
        if targets is None:
            return problem
        allowed = as_scores(targets.allowed[:, space.output_labels])
        return problem._replace(targets=targets.codes, allowed=allowed)

    def multiplies(self, rows: Rows) -> bool:
        """Whether the dense block of these rows is left to BLAS."""
        return 0 < self.n_dense == rows.n_dense

    def matrix_in(self, buffer: np.ndarray) -> np.ndarray:
        """A view of the dense block's token weights, as (n_dense, padded columns)."""
        rows = self.layout.rows_in(buffer, TOKENS, N_TOKEN_CONSTANTS + self.n_dense)
        return rows[N_TOKEN_CONSTANTS:]

    def dense_scores(self, rows: Rows, units: np.ndarray | None = None) -> np.ndarray | None:
        """The token scores that the tables leave out, if any."""
        if not self.multiplies(rows):
            return None
        matrix = self.matrix_in(self.weights)
        if units is not None:
            matrix = matrix / units[: self.n_dense, None]
        return rows.dense_times(matrix)

    def new_kernel(self, problem: Problem, dense_scores: np.ndarray | None = None) -> "ModelBatch":
        kernels = self.layout.kernels
        kind: type[ModelBatch] = kernels.HiddenBatch if self.space.is_hidden else kernels.ModelBatch
        return self.new_kernel_of(kind, problem, dense_scores)

    def new_kernel_of(
        self, kind: Callable[[Problem], Kernel], problem: Problem, dense_scores: np.ndarray | None
    ) -> Kernel:
        kernel = kind(problem._replace(tie=self.tie, listed=self.listed))
        if dense_scores is not None:
            kernel.add_scores(dense_scores, 0)
        return kernel

    def new_decoder(self, longest: int, classes: Sequence[Label]) -> "Decoder":
        """A kernel for one sequence after another, in a chain whose states tell their labels."""
        blank = SparseRows(np.zeros(longest + 1, np.int64), np.zeros(0, np.int32), None)
        problem = self.problem(Rows(Ragged.of_lengths([longest]), 0, blank))
        kind = partial(
            self.layout.kernels.Decoder,
            tokens=self.layout.placements[TOKENS],
            edges=self.layout.placements[EDGES],
            labels=tuple(classes[code] for code in self.space.output_labels),
        )
        return self.new_kernel_of(kind, problem, None)

    def cost(self, problem: Problem) -> float:
        """A rough count of the operations on a token."""
        space, n_tokens = self.space, max(problem.batch.n_tokens, 1)
        cost = space.n_states**2 if self.listed is None else self.listed.cost
        if space.is_hidden:
            cost += 8 * space.n_labels * space.n_states
        for name, table in problem.tables.items():
            in_rows = table.n_rows * self.layout.placements[name].width
            cost += (in_rows + _SINGLE_COST * table.n_singles) // n_tokens
        return cost

    def inference(
        self, problem: Problem, dense_scores: np.ndarray | None, n_jobs: int | None
    ) -> "Inference[ModelBatch]":
        cost = self.cost(problem) if len(problem.batch) > 1 else 0  # one sequence is never cut
        new_kernel = partial(self.new_kernel, problem, dense_scores)
        return Inference(problem.batch, new_kernel, cost, n_jobs)

    def _token_tie(self) -> "TokenTie | None":
        tie = self.space.token_tie
        if tie is None:
            return None
        closed = np.where(self._closed_states(), -np.inf, 0.0)
        width = self.layout.placements[TOKENS].width
        by_state = Lists.of(tie.takers, tie.taken, tie.n_columns)
        by_column = Lists.of(tie.taken, tie.takers, width)
        return self.layout.kernels.TokenTie(by_state, by_column, closed, width)

    def _listed_edges(self, edges: Term) -> ListedEdges | None:
        if len(edges.values) > edges.indptr[edges.n_constants]:  # they differ from token to token
            return None
        n, forbidden = self.space.n_states, self.space.forbidden_steps
        steps = None if forbidden is None else forbidden[:n, :n]
        return listed_edges(edges.columns, steps, n, self.layout.padded)

    def _closed_states(self) -> np.ndarray:
        """Like the token term's constant rows, a mask of the padding and of the forbidden ends."""
        n = self.space.n_states
        closed = np.zeros((N_TOKEN_CONSTANTS, self.layout.padded), bool)
        closed[BIAS, n:] = True
        closed[[START, END], :n] = self.space.forbidden_ends
        return closed

    def _closed_slots(self) -> np.ndarray:
        """Where the buffer holds -inf: in the padding, and for what is forbidden."""
        n, layout, slots = self.space.n_states, self.layout, [np.zeros(0, np.int64)]
        if self.tie is None:  # which would close the states itself
            slots.append(layout.placements[TOKENS].constant + np.flatnonzero(self._closed_states()))
        if self._has_matrix:
            edges = np.zeros((n, layout.padded), bool)
            edges[:, n:] = True
            if self.space.forbidden_steps is not None:
                edges[:, :n] = self.space.forbidden_steps[:n, :n]
            slots.append(layout.placements[EDGES].constant + np.flatnonzero(edges))
        return np.concatenate(slots)
