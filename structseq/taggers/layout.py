"""Where the kernels find each weight: one buffer, of padded rows and then single weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from structseq import _ext
from structseq.taggers.rows import Rows
from structseq.taggers.terms import Term, check_size

_ROW_FILL = 6  # a whole row is quicker than its weights once it has one in so many


class Layout:
    """`buffer[slots]` holds the terms' values, in order.

    A term's columns come in blocks of `block` columns, and each block is padded to whole vectors.
    The attributes of a term in `whole` all get rows, which then form one matrix for BLAS.
    """

    def __init__(self, terms: Sequence[Term], block: int, whole: Sequence[int] = ()) -> None:
        self.kernels, self.block = _ext.kernels, block
        self.padded = self.kernels.padded(block)
        self.size = 0
        self.placements: list[Any] = []
        parts = [self._place(term, number in whole) for number, term in enumerate(terms)]
        self.slots = np.concatenate(parts)

    def new_buffer(self) -> np.ndarray:
        return self.kernels.aligned_zeros(self.size)

    def rows_in(self, buffer: np.ndarray, term: int, n_rows: int) -> np.ndarray:
        """A view of a term's first rows, as (rows, blocks, padded)."""
        start, width = self.placements[term].constant, self.placements[term].width
        return buffer[start : start + n_rows * width].reshape(n_rows, -1, self.padded)

    def table(self, term: int, rows: Rows, units: np.ndarray | None, empty: bool = False) -> Any:
        """A term bound to the tokens of a batch. If `empty`, only its constants count."""
        placement = self.placements[term]
        if empty or not placement.has_attributes:
            return self.kernels.Table(placement, rows.batch.n_tokens)
        return self.kernels.Table(placement, rows.batch.n_tokens, *rows.sparse, units)

    def _place(self, term: Term, whole: bool) -> np.ndarray:
        width, n = term.n_columns // self.block * self.padded, term.n_constants
        sizes = np.diff(term.indptr)
        has_row = (sizes * _ROW_FILL > width) & (sizes > 1) | whole
        has_row[:n] = True
        is_single = np.repeat(~has_row, sizes)
        n_in_rows, n_singles = int(has_row.sum()) * width, int(is_single.sum())
        end = self.size + n_in_rows + n_singles
        check_size(max(len(term.values), end if end >= 2**31 else end // 10))
        places = np.where(has_row, self.size + (np.cumsum(has_row) - 1) * width, -1).astype(
            np.int32
        )
        columns = term.columns + term.columns // self.block * np.int32(self.padded - self.block)
        slots = np.repeat(places, sizes) + columns
        slots[is_single] = np.arange(end - n_singles, end, dtype=np.int32)
        first = term.indptr[n]
        of_attributes = places[n:], term.indptr[n:] - first, slots[first:], columns[first:]
        self.placements.append(self.kernels.Placement(self.size, width, *of_attributes))
        self.size = self.kernels.padded(end)
        return slots
