"""The vectorizer of tokens that are attributes already: dicts, lists of names, or arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from structseq._ext.attributes import MAX_VALUE, RowBuilder, Vocabulary, describe_bad_value
from structseq._util.checks import check_integer
from structseq._util.errors import InputError, InputTypeError
from structseq.data.containers import is_sparse_matrix, iterate, tokens_in
from structseq.data.lookups import Lookups
from structseq.data.rows import Rows, SparseRows
from structseq.data.sequences import Ragged
from structseq.encoding.extraction import Extracted
from structseq.encoding.joined import JoinedVectorizer, SideBySide
from structseq.encoding.vectorizer import Sequences, Vectorized, Vectorizer
from structseq.storage import Stored

_DENSE_COLUMNS = 16  # narrower arrays gain nothing from BLAS
_SAMPLED_ARRAYS = 100  # enough to tell whether a batch is mostly zeros


@dataclass(frozen=True, eq=False)
class AttributeVectorizer(Stored):
    """It takes named attributes if it has a `vocabulary`, and arrays if it has a `width`.

    With neither, it has learnt nothing yet, and the first sequence that it meets decides.
    """

    vocabulary: Vocabulary | None = None
    width: int | None = None

    @property
    def n_columns(self) -> int:
        return self.n_numbered if self.vocabulary is None else len(self.vocabulary)

    @property
    def n_numbered(self) -> int:
        return self.width or 0

    def names(self, columns: Sequence[int] | None = None) -> list[str] | None:
        return None if self.vocabulary is None else self.vocabulary.names(columns)

    def encode(self, X: Sequences) -> Rows:
        return _Collector(self.vocabulary, self.width, grow=False).rows_of(X)

    def learn(self, X: Sequences) -> Vectorized:
        if isinstance(X, SideBySide):
            return JoinedVectorizer(numbered=self, inner=self).learn(X)
        copy = None if self.vocabulary is None else Vocabulary(*self.vocabulary.arrays())
        collector = _Collector(copy, self.width, grow=True)
        rows = collector.rows_of(X)
        return Vectorized(AttributeVectorizer(collector.vocabulary, collector.width), rows)

    def select_attributes(self, kept: np.ndarray) -> Vectorizer:
        if self.vocabulary is None:
            return self
        text, ends = self.vocabulary.arrays()
        lengths = np.diff(ends, prepend=0)
        vocabulary = Vocabulary(text[np.repeat(kept, lengths)], np.cumsum(lengths[kept]))
        return AttributeVectorizer(vocabulary)

    def __reduce__(self) -> tuple[Any, ...]:
        """A file never holds one that has learnt nothing, but a worker may be sent one."""
        return AttributeVectorizer, (self.vocabulary, self.width)

    def _to_fields(self) -> dict[str, Any]:
        if self.vocabulary is None:
            return {"width": self.width}
        text, ends = self.vocabulary.arrays()
        return {"names": text, "name_ends": ends}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        if "width" in fields:
            check_integer("the width of its arrays", fields["width"])
            return cls(width=fields["width"])
        return cls(Vocabulary(fields["names"], fields["name_ends"]))


class _Collector:
    """Gathers the sequences of one batch, and holds them all to one form."""

    def __init__(self, vocabulary: Vocabulary | None, width: int | None, grow: bool) -> None:
        self.vocabulary, self.width, self.grow = vocabulary, width, grow
        self.builder = None if vocabulary is None else RowBuilder(vocabulary, grow)
        self.arrays: list[Any] = []

    def rows_of(self, X: Sequences) -> Rows:
        if self.vocabulary is None and isinstance(X, Lookups) and self.width in (None, X.width):
            self.width = X.width
            return Rows(X.batch, X.width, arrays=X, n_dense=X.width)
        lengths: list[int] = []
        if isinstance(X, Extracted) and self.width is None:
            for names in X.batches:
                (self.builder or self._new_builder()).add_names(names)
                lengths += names.lengths()
        else:
            for number, sequence in enumerate(iterate(X)):
                lengths.append(self._add(sequence, number))
        batch = Ragged.of_lengths(lengths)
        if self.width is None:
            return self._named_rows(batch)
        return _array_rows(self.arrays, batch, self.width)

    def _add(self, sequence: Any, number: int) -> int:
        """Take in one sequence, and return its length."""
        if type(sequence) is not list:
            sequence = tokens_in(sequence, number, named=True)
        if type(sequence) is not list:
            self._add_array(sequence, number)
            return sequence.shape[0]
        if not sequence:
            return 0
        if self.width is not None:
            raise InputTypeError(
                f"sequence {number} is a list of tokens, and this model takes (length, "
                f"{self.width}) arrays. Give every sequence in the same form."
            )
        return (self.builder or self._new_builder()).add(sequence, number)

    def _new_builder(self) -> RowBuilder:
        self.vocabulary = Vocabulary()
        self.builder = RowBuilder(self.vocabulary, self.grow)
        return self.builder

    def _add_array(self, array: Any, number: int) -> None:
        if array.ndim != 2 or not array.shape[1] or array.dtype.kind not in "biuf":
            raise InputTypeError(
                f"sequence {number} is a {array.dtype} array of shape {array.shape}. X is a list "
                "with a (length, features) array of real numbers for each sequence; for one, "
                "write [array]."
            )
        if self.vocabulary is not None:
            raise InputTypeError(
                f"sequence {number} is an array, and this model takes lists of tokens. Give every "
                "sequence in the same form."
            )
        if self.width not in (None, array.shape[1]):
            raise InputError(f"sequence {number} has {array.shape[1]} features, not {self.width}")
        _check_values(array, number)
        self.width = int(array.shape[1])
        self.arrays.append(array)

    def _named_rows(self, batch: Ragged) -> Rows:
        named = SparseRows(*(self.builder or self._new_builder()).rows())
        n_columns = len(self.vocabulary or ())
        return named_rows(batch, n_columns, named) if self.grow else Rows(batch, n_columns, named)


def named_rows(batch: Ragged, n_columns: int, named: SparseRows) -> Rows:
    """From the rows of a `RowBuilder` that grows, and so keeps zeros."""
    if named.values is None or named.values.all():
        return Rows(batch, n_columns, named)
    without_zeros = SparseRows.of_entries(batch.n_tokens, *named.entries())
    return Rows(batch, n_columns, without_zeros, mentioned=named._replace(values=None))


def _array_rows(arrays: list[Any], batch: Ragged, width: int) -> Rows:
    """Wide, full arrays stay dense, for BLAS. Others are quicker in the sparse form."""
    if any(map(is_sparse_matrix, arrays)):
        return Rows(batch, width, _stacked(arrays))
    empty = np.empty((0, width))
    if width >= _DENSE_COLUMNS and _mostly_filled(arrays):
        remaining = iter(arrays)
        of_sequences = [next(remaining) if length else empty for length in batch.lengths]
        return Rows(batch, width, arrays=of_sequences, n_dense=width)
    matrix = np.concatenate([empty, *arrays], dtype=np.float64)
    return Rows(batch, width, SparseRows.of_matrix(matrix))


def _stacked(matrices: list[Any]) -> SparseRows:
    from scipy import sparse

    parts = [sparse.csr_array(matrix, dtype=np.float64) for matrix in matrices]
    stacked = sparse.vstack(parts, format="csr")
    stacked.check_format()  # the kernels check no index
    entries = SparseRows(stacked.indptr, stacked.indices, stacked.data).entries()
    return SparseRows.of_entries(stacked.shape[0], *entries)


def _check_values(array: Any, number: int) -> None:
    values = array.tocoo().data if is_sparse_matrix(array) else array
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if largest <= MAX_VALUE:  # false for NaN
        return
    from scipy import sparse

    entries = sparse.csr_array(array, dtype=np.float64).tocoo()
    bad = np.argmin(np.abs(entries.data) <= MAX_VALUE)
    fault = describe_bad_value(int(entries.col[bad]), entries.data[bad])
    raise InputError(f"sequence {number}, position {entries.row[bad]}: {fault}")


def _mostly_filled(arrays: list[np.ndarray]) -> bool:
    some = arrays[:: len(arrays) // _SAMPLED_ARRAYS + 1]
    return 4 * sum(map(np.count_nonzero, some)) > sum(array.size for array in some)
