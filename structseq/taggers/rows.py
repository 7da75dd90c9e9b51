"""Sequences of tokens as the rows of one matrix, with a column for each attribute."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from structseq._ext import attributes
from structseq._ext.attributes import MAX_VALUE, TOKEN_SHAPE, Encoder, Vocabulary
from structseq.data.sequences import Ragged
from structseq.taggers import sparse

Columns = Vocabulary | int  # the attributes' names, or the width of the arrays
Sparse = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # indptr, ids, and values unless all 1

_DENSE_COLUMNS = 16  # narrower arrays gain nothing from BLAS


@dataclass(eq=False)
class Rows:
    """A batch's attributes. Wide arrays stay as they came, in `arrays`, and are never copied."""

    batch: Ragged
    columns: Columns
    encoded: Sparse | None = None
    arrays: list[np.ndarray] | None = None
    named: Sparse | None = None  # as `encoded`, with the attributes whose value was 0 or False

    @property
    def n_columns(self) -> int:
        return self.columns if isinstance(self.columns, int) else len(self.columns)

    @property
    def sparse(self) -> Sparse:
        return self.encoded or self._compressed

    @cached_property
    def _compressed(self) -> Sparse:
        return _compress(sparse.csr_array(self.dense(0, len(self.batch))))

    def dense(self, start: int, stop: int) -> np.ndarray:
        """The rows of some sequences, from `arrays`."""
        some = (self.arrays or [])[start:stop]
        return np.concatenate([np.empty((0, self.n_columns)), *some], dtype=np.float64)

    @cached_property
    def totals(self) -> np.ndarray:
        """For each attribute: its occurrences, and the sums of its absolute and squared values."""
        if self.encoded:
            return attributes.column_totals(*self.encoded[1:], self.n_columns)
        totals = np.zeros((3, self.n_columns))
        for block in self.batch.blocks(2**17 // self.n_columns + 1):
            sizes = np.abs(self.dense(*block))
            totals += (sizes > 0).sum(axis=0), sizes.sum(axis=0), np.square(sizes).sum(axis=0)
        return totals

    @property
    def counts(self) -> np.ndarray:
        return self.totals[0]

    @cached_property
    def units(self) -> np.ndarray | None:
        """Each attribute's typical size, unless all are 1. Training works in these units."""
        if self.encoded and self.encoded[2] is None:
            return None
        typical = self.totals[1] / np.maximum(self.counts, 1)
        return np.where(self.counts > 0, np.maximum(typical, 1 / MAX_VALUE), 1.0)


def encode(X: Any, columns: Columns | None = None, grow: bool = False) -> Rows:
    """Rows with the given columns, or those that X brings. New names count only if `grow`."""
    encoder, arrays, lengths = None, [], []
    for number, sequence in enumerate(iterate(X)):
        if type(sequence) is not list:
            if sparse.issparse(sequence) or _is_numeric(sequence):
                columns = _check_array(sequence, number, columns)
                arrays.append(sequence)
                lengths.append(sequence.shape[0])
                continue
            sequence = list(iterate(sequence, f"sequence {number}"))
        if sequence and isinstance(columns, int):
            raise TypeError(
                f"sequence {number} is a list of tokens, and this model takes (length, {columns}) "
                "arrays. Give every sequence in the same form."
            )
        if sequence and encoder is None:
            columns = columns if isinstance(columns, Vocabulary) else Vocabulary()
            encoder = Encoder(columns, grow)
        lengths.append(encoder.add(sequence, number) if sequence else 0)  # type: ignore[union-attr]
    batch = Ragged.of_lengths(lengths)
    if not isinstance(columns, int):
        columns = Vocabulary() if columns is None else columns
        indptr, ids, values = named = (encoder or Encoder(columns, grow)).rows()
        if values is None or not grow or values.all():
            return Rows(batch, columns, named)
        matrix = sparse.csr_array((values, ids, indptr), (batch.n_tokens, len(columns)), copy=True)
        return Rows(batch, columns, _compress(matrix), named=(indptr, ids, None))
    if columns >= _DENSE_COLUMNS and _mostly_filled(arrays):
        found = iter(array for array in arrays if len(array))
        empty = np.empty((0, columns))
        return Rows(batch, columns, arrays=[next(found) if n else empty for n in lengths])
    if any(map(sparse.issparse, arrays)):
        matrix = sparse.vstack(
            [sparse.csr_array(each, dtype=np.float64) for each in arrays], format="csr"
        )
    else:
        matrix = sparse.csr_array(
            np.concatenate([np.empty((0, columns)), *arrays], dtype=np.float64)
        )
    return Rows(batch, columns, _compress(matrix))


def iterate(values: Any, name: str = "X") -> Iterable[Any]:
    """The values, unless they are one token or text where a list is needed."""
    if type(values) is list:
        return values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"{name} is {values!r:.40}, which is not a list. {TOKEN_SHAPE}")
    if not isinstance(values, Iterator) and sparse.issparse(values):
        raise TypeError(f"{name} is one matrix. Give a list, with a matrix for each sequence.")
    return values


def _is_numeric(sequence: Any) -> bool:
    return isinstance(sequence, np.ndarray) and sequence.dtype.kind in "biuf" and sequence.size > 0


def _check_array(array: Any, number: int, columns: Columns | None) -> int:
    """The width of a sequence's array, which must be that of the others."""
    if array.ndim != 2 or not array.shape[1] or array.dtype.kind not in "biuf":
        raise TypeError(
            f"sequence {number} is a {array.dtype} array of shape {array.shape}. X is a list with "
            "a (length, features) array of real numbers for each sequence; for one, write [array]."
        )
    if isinstance(columns, Vocabulary):
        raise TypeError(
            f"sequence {number} is an array, and this model takes lists of tokens. Give every "
            "sequence in the same form."
        )
    if columns not in (None, array.shape[1]):
        raise ValueError(f"sequence {number} has {array.shape[1]} features, not {columns}")
    values = array.tocoo().data if sparse.issparse(array) else array
    if not max(float(values.max(initial=0)), -float(values.min(initial=0))) <= MAX_VALUE:
        entries = sparse.csr_array(array, dtype=np.float64).tocoo()
        bad = np.argmin(np.abs(entries.data) <= MAX_VALUE)
        fault = attributes.describe_bad_value(int(entries.col[bad]), entries.data[bad])
        raise ValueError(f"sequence {number}, position {entries.row[bad]}: {fault}")
    return int(array.shape[1])


def _mostly_filled(arrays: list[Any]) -> bool:
    if not arrays or any(map(sparse.issparse, arrays)):
        return False
    some = arrays[:: len(arrays) // 100 + 1]
    return 4 * sum(map(np.count_nonzero, some)) > sum(array.size for array in some)


def _compress(matrix: sparse.csr_array) -> Sparse:
    matrix.check_format()
    matrix.eliminate_zeros()
    values = None if (matrix.data == 1).all() else matrix.data
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), values
