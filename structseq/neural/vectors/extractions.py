"""Extractions that give each token its own and its neighbours' vectors, or their scores."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq.data.lookups import Lookup, Lookups
from structseq.data.sequences import Ragged
from structseq.encoding.extraction import ColumnExtraction, column_batches
from structseq.encoding.vectorizer import Sequences
from structseq.neural.vectors.table import WordTable


class Words(NamedTuple):
    """Token t of the batch is `distinct[codes[t]]`."""

    batch: Ragged
    distinct: list[str]
    codes: np.ndarray

    def window(self) -> list[np.ndarray]:
        """The code of each token, of the one before and of the one after; -1 for none."""
        before, after = np.roll(self.codes, 1), np.roll(self.codes, -1)
        before[self.batch.firsts] = after[self.batch.lasts] = -1
        return [self.codes, before, after]


@dataclass(frozen=True, eq=False, kw_only=True)
class TableExtraction(ColumnExtraction):
    """It reads each token's first column, and holds all that it needs for that."""

    table: WordTable

    def words_in(self, X: Sequences) -> Words:
        numbers: dict[str, int] = defaultdict(count().__next__)
        sequences: list[list[int]] = []
        for batch in column_batches(X, self.n_columns, self.fillers):
            if batch.n_tokens:
                words = batch.fields[0]
                sequences += words.sequences(list(map(numbers.__getitem__, words.values())))
            else:
                sequences += [[]] * len(batch)
        ragged = Ragged.of_lengths(list(map(len, sequences)))
        index = np.fromiter(chain.from_iterable(sequences), np.int64, ragged.n_tokens)
        return Words(ragged, list(numbers), index)

    def _rows_of(self, words: Words) -> np.ndarray:
        """A row for each distinct word, and last one of zeros, for no word."""
        return self.table.look_up([*words.distinct, ""])

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.table, WordTable):
            raise InputError("it has no word vectors")


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowVectors(TableExtraction):
    """A word's vector, and then the first `n_shared` numbers of each neighbour's, times `scale`."""

    n_shared: int
    scale: float

    def extract(self, X: Sequences) -> Any:
        words = self.words_in(X)
        vectors = self._rows_of(words).astype(np.float64) * self.scale
        shared = np.ascontiguousarray(vectors[:, : self.n_shared])
        indices = [index % len(vectors) for index in words.window()]
        return Lookups(words.batch, tuple(map(Lookup, [vectors, shared, shared], indices)))

    def folded(self, weights: np.ndarray) -> "FoldedVectors":
        """The extraction that gives the product of this one's output and the weights."""
        own, *others = np.split(weights, [self.table.width, self.table.width + self.n_shared])
        below = [(0, self.table.width - self.n_shared), (0, 0)]
        matrix = self.scale * np.hstack([own, *(np.pad(each, below) for each in others)])
        return FoldedVectors(
            version=self.version,
            n_columns=self.n_columns,
            fillers=self.fillers,
            table=self.table.times(matrix),
            weights=weights,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FoldedVectors(TableExtraction):
    """A word's row holds scores: for its own token, for the one after it and for the one before.

    `weights` are those that were folded into the table, from which training can go on.
    """

    weights: np.ndarray

    def extract(self, X: Sequences) -> Any:
        words = self.words_in(X)
        by_place = np.split(self._rows_of(words), 3, axis=1)
        own, before, after = map(np.take, by_place, words.window(), [0] * 3)
        return Lookups.of_matrix(words.batch, (own + before + after).astype(np.float64))
