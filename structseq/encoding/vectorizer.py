"""What a vectorizer is: the part of a tagger that turns its input into rows of numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from structseq.data.containers import iterate
from structseq.data.rows import Rows
from structseq.storage import Stored

Sequences = Iterable[Any]  # each a list of tokens, or a (length, features) array
RAW_SHAPE = "X must hold a list of tokens for each sequence, as in [['It', 'rains'], ['Oh']]"


class Vectorizer(Protocol):
    """Gives each attribute a column. A vectorizer never changes; learning gives a new one."""

    @property
    def n_columns(self) -> int: ...

    @property
    def n_numbered(self) -> int:
        """How many of the first columns are places in an array, so that none can be dropped."""

    def names(self, columns: Sequence[int] | None = None) -> list[str] | None:
        """The names of these columns, or of all; None if columns have only numbers."""

    def encode(self, X: Sequences) -> Rows:
        """The rows of X. Attributes that have no column are left out."""

    def learn(self, X: Sequences) -> "Vectorized":
        """Add a column, after those there are, for each attribute that X brings."""

    def select_attributes(self, kept: np.ndarray) -> "Vectorizer":
        """The vectorizer with only the columns that this mask marks, in the same order."""


class Vectorized(NamedTuple):
    """A vectorizer that knows all the attributes of some sequences, and their rows."""

    vectorizer: Vectorizer
    rows: Rows


class Extraction(Protocol):
    """Turns raw tokens into tokens that are attributes."""

    @property
    def n_columns(self) -> int | None:
        """How many columns a token must have, if it says."""

    def extract(self, X: Sequences) -> Sequences: ...


@dataclass(frozen=True, eq=False)
class ExtractingVectorizer(Stored):
    """A vectorizer of raw tokens: an extraction, and then a vectorizer of its attributes."""

    extraction: Extraction
    inner: Vectorizer

    @property
    def n_columns(self) -> int:
        return self.inner.n_columns

    @property
    def n_numbered(self) -> int:
        return self.inner.n_numbered

    def names(self, columns: Sequence[int] | None = None) -> list[str] | None:
        return self.inner.names(columns)

    def encode(self, X: Sequences) -> Rows:
        return self.inner.encode(self.extraction.extract(X))

    def learn(self, X: Sequences) -> Vectorized:
        learnt = self.inner.learn(self.extraction.extract(X))
        return Vectorized(replace(self, inner=learnt.vectorizer), learnt.rows)

    def select_attributes(self, kept: np.ndarray) -> Vectorizer:
        return replace(self, inner=self.inner.select_attributes(kept))


@dataclass(frozen=True, eq=False)
class UsersExtraction:
    """A fitted transformer that is not structseq's own. It can be pickled, but not saved."""

    transformer: Any
    n_columns = None

    def extract(self, X: Sequences) -> Sequences:
        return self.transformer.transform(list(iterate(X, shape=RAW_SHAPE)))


def rereadable(X: Sequences, shape: str) -> list[Any]:
    """The sequences in a list, none of them a generator. `shape` is as for `iterate`."""
    sequences = iterate(X, shape=shape)
    return [list(tokens) if isinstance(tokens, Iterator) else tokens for tokens in sequences]
