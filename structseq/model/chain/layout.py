"""Where the kernels find each weight: one buffer, of padded rows and then single weights."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from structseq import _ext
from structseq.data.rows import Rows, SparseRows
from structseq.data.sequences import bounds_of
from structseq.model.chain.terms import Term, Terms, check_size, flat_values

if TYPE_CHECKING:
    from structseq._ext.portable import Placement, Table

_ROW_FILL = 4  # a whole row is quicker than its weights once it has one in so many
_HOT_ROW_FILL = 9  # the same for an attribute whose row will be in the cache
_HOT_ROW, _HOT_SINGLE = 100, 8  # occurrences
_SLOTS_A_WEIGHT = 10  # padding costs memory too, but far less than a weight that is trained


class Layout:
    """`buffer[slots]` holds the terms' values, in order.

    A term's columns come in blocks of `block` columns, and each block is padded to whole vectors.
    Those of the `unblocked` terms are all one block.
    The first `n_dense` attributes of the first term all get rows, which form a matrix for BLAS.
    With the attributes' `counts`, the frequent ones lie together, and so stay in the cache.
    """

    def __init__(
        self,
        terms: Terms,
        block: int,
        n_dense: int = 0,
        unblocked: Collection[str] = (),
        counts: np.ndarray | None = None,
    ) -> None:
        self.kernels = _ext.kernels
        self.padded: int = self.kernels.padded(block)
        self.size = 0
        self.placements: dict[str, Placement] = {}
        self._first_attribute: dict[str, int] = {}  # of those that have weights in each term
        slots = []
        for name, term in terms.items():
            own_block = term.n_columns if name in unblocked else block
            slots.append(self._place(name, term, own_block, n_dense, counts))
            n_dense = 0
        self.slots = np.concatenate(slots)

    def new_buffer(self, terms: Terms) -> np.ndarray:
        buffer = self.kernels.aligned_zeros(self.size)
        buffer[self.slots] = flat_values(terms)
        return buffer

    def rows_in(self, buffer: np.ndarray, name: str, n_rows: int) -> np.ndarray:
        """A view of a term's first rows, with their padding."""
        start, width = self.placements[name].constant, self.placements[name].width
        return buffer[start : start + n_rows * width].reshape(n_rows, width)

    def table(
        self, name: str, rows: Rows, units: np.ndarray | None, skip_dense: bool = False
    ) -> "Table":
        """A term bound to the tokens of a batch, whose values are to be divided by `units`."""
        placement = self.placements[name]
        entries: SparseRows | None = None
        if placement.has_attributes:
            reads_dense = not skip_dense and self._first_attribute[name] < rows.n_dense
            entries = rows.all_sparse if reads_dense else rows.sparse
        if entries is None:
            return self.kernels.Table(placement, rows.batch.n_tokens)
        return self.kernels.Table(
            placement, rows.batch.n_tokens, entries.indptr, entries.ids, entries.values, units
        )

    def _place(
        self, name: str, term: Term, block: int, n_dense: int, counts: np.ndarray | None
    ) -> np.ndarray:
        """Add a term at the end of the buffer, and return the slots of its weights."""
        padded = self.kernels.padded(block)
        width = term.n_columns // block * padded
        sizes = np.diff(term.indptr)
        uses = np.zeros(len(sizes))
        if counts is not None:
            uses[term.n_constants :] = counts[: term.n_attributes]
        fill = np.where(uses >= _HOT_ROW, _HOT_ROW_FILL, _ROW_FILL)
        has_row = (sizes * fill > width) & (sizes > 1)
        has_row[: term.n_constants + n_dense] = True
        is_single = np.repeat(~has_row, sizes)
        singles_start = self.size + int(has_row.sum()) * width
        end = singles_start + int(is_single.sum())
        check_size(end if end >= 2**31 else max(len(term.values), end // _SLOTS_A_WEIGHT))

        row_starts = self.size + (np.cumsum(has_row) - 1) * width
        places = np.where(has_row, row_starts, -1 - sizes).astype(np.int32)
        columns = term.columns + term.columns // block * np.int32(padded - block)
        slots = np.repeat(places, sizes) + columns
        is_hot = np.repeat(uses >= _HOT_SINGLE, sizes)
        singles = np.append(np.flatnonzero(is_single & is_hot), np.flatnonzero(is_single & ~is_hot))
        slots[singles] = np.arange(singles_start, end, dtype=np.int32)

        weighted = np.flatnonzero(sizes[term.n_constants :])
        self._first_attribute[name] = int(weighted[0]) if len(weighted) else term.n_attributes
        self.placements[name] = self.kernels.Placement(
            constant=self.size,
            width=width,
            has_attributes=len(weighted) > 0,
            places=places[term.n_constants :],
            entries=bounds_of((sizes * ~has_row)[term.n_constants :]).astype(np.int32),
            slots=slots[is_single],
            columns=columns[is_single],
        )
        self.size = self.kernels.padded(end)
        return slots


def as_scores(allowed: np.ndarray) -> np.ndarray:
    """The rows of a mask, padded: 0 for what is allowed, and -inf for all else."""
    n_rows, n_columns = allowed.shape
    scores = np.full((n_rows, _ext.kernels.padded(n_columns)), -np.inf)
    scores[:, :n_columns][allowed] = 0
    return scores
