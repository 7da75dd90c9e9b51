"""What an encoder is: the part of a tagger that turns its input into rows of numbers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from structseq._ext.attributes import TOKEN_SHAPE
from structseq._util.errors import InputTypeError
from structseq.data.rows import Rows
from structseq.storage import Stored

Sequences = Iterable[Any]  # each a list of tokens, or a (length, features) array
RAW_SHAPE = "X must hold a list of tokens for each sequence, as in [['It', 'rains'], ['Oh']]"


class Encoder(Protocol):
    """Gives each attribute a column. An encoder never changes; learning gives a new one."""

    @property
    def n_columns(self) -> int: ...

    @property
    def n_numbered(self) -> int:
        """How many of the first columns are places in an array, so that none can be dropped."""

    def names(self, columns: Sequence[int] | None = None) -> list[str] | None:
        """The names of these columns, or of all; None if columns have only numbers."""

    def encode(self, X: Sequences) -> Rows:
        """The rows of X. Attributes that have no column are left out."""

    def learn(self, X: Sequences) -> "Learnt":
        """Add a column, after those there are, for each attribute that X brings."""

    def keeping(self, kept: np.ndarray) -> "Encoder":
        """The encoder with only the columns that this mask marks, in the same order."""


class Learnt(NamedTuple):
    """An encoder that knows all the attributes of some sequences, and their rows."""

    encoder: Encoder
    rows: Rows


class Extraction(Protocol):
    """Turns raw tokens into tokens that are attributes."""

    def extract(self, X: Sequences) -> Sequences: ...


@dataclass(frozen=True, eq=False)
class ExtractingEncoder(Stored):
    """An encoder of raw tokens: an extraction, and then an encoder of its attributes."""

    extraction: Extraction
    inner: Encoder

    @property
    def n_columns(self) -> int:
        return self.inner.n_columns

    @property
    def n_numbered(self) -> int:
        return self.inner.n_numbered

    def names(self, columns: Sequence[int] | None = None) -> list[str] | None:
        return self.inner.names(columns)

    def encode(self, X: Sequences) -> Rows:
        return self.inner.encode(self.extraction.extract(iterate(X, shape=RAW_SHAPE)))

    def learn(self, X: Sequences) -> Learnt:
        learnt = self.inner.learn(self.extraction.extract(iterate(X, shape=RAW_SHAPE)))
        return Learnt(replace(self, inner=learnt.encoder), learnt.rows)

    def keeping(self, kept: np.ndarray) -> Encoder:
        return replace(self, inner=self.inner.keeping(kept))


@dataclass(frozen=True, eq=False)
class UsersExtraction:
    """A fitted transformer that is not structseq's own. It can be pickled, but not saved."""

    transformer: Any

    def extract(self, X: Sequences) -> Sequences:
        return self.transformer.transform(list(X))


def iterate(values: Any, name: str = "X", shape: str = TOKEN_SHAPE) -> Iterable[Any]:
    """The values, unless they are one token, text or matrix where a list is needed."""
    if type(values) is list:
        return values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputTypeError(f"{name} is {values!r:.40}, which is not a list. {shape}")
    if not isinstance(values, Iterator) and is_sparse_matrix(values):
        raise InputTypeError(f"{name} is one matrix. Give a list, with a matrix for each sequence.")
    return values


def is_sparse_matrix(value: Any) -> bool:
    """As `scipy.sparse.issparse`, which takes longer to import than a short file takes to tag."""
    return hasattr(value, "tocsr")
