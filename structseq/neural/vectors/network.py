"""A small convolutional network over word vectors, in NumPy, with its gradient."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from structseq._ext.attributes import shape
from structseq._util.errors import InputError
from structseq.data.lookups import Lookups
from structseq.encoding.vectorizer import Sequences
from structseq.neural.vectors.extractions import TableExtraction

_SHAPE_LENGTH = 5
_BLOCK_TOKENS = 512  # whose layers stay in the cache


def shape_of(word: str) -> str:
    """What a word's vector leaves out: its letter case, and in raw text the space before it."""
    return shape(word)[:_SHAPE_LENGTH]


class Reach(NamedTuple):
    """A distance, and the tokens that have no token so far before them, or after them."""

    distance: int
    near_start: np.ndarray
    near_end: np.ndarray

    @classmethod
    def of(cls, distance: int, lengths: np.ndarray) -> "Reach":
        ends = np.repeat(np.cumsum(lengths), lengths)
        after = ends - 1 - np.arange(len(ends))
        before = np.repeat(lengths, lengths) - 1 - after
        return cls(distance, np.flatnonzero(before < distance), np.flatnonzero(after < distance))


def convolve(hidden: np.ndarray, kernel: np.ndarray, reach: Reach) -> np.ndarray:
    """out[t] = hidden[t] @ kernel[0] + hidden[t - d] @ kernel[1] + hidden[t + d] @ kernel[2]."""
    own, forwards, backwards = hidden @ kernel
    forwards[reach.near_end] = backwards[reach.near_start] = 0
    own[reach.distance :] += forwards[: -reach.distance]
    own[: -reach.distance] += backwards[reach.distance :]
    return own


def convolution_gradients(
    slopes: np.ndarray, hidden: np.ndarray, kernel: np.ndarray, reach: Reach
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients in `hidden` and in `kernel`, given that in the output of `convolve`."""
    spread = np.empty((3, *slopes.shape), slopes.dtype)
    spread[0] = slopes
    spread[1, : -reach.distance] = slopes[reach.distance :]
    spread[2, reach.distance :] = slopes[: -reach.distance]
    spread[1, reach.near_end] = spread[2, reach.near_start] = 0
    return (spread @ kernel.transpose(0, 2, 1)).sum(axis=0), hidden.T @ spread


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkScores(TableExtraction):
    """Each token's score for each label.

    The first layer is folded into the table: h = table(word) + shape_rows[shape(word)]. Each later
    one adds max(0, convolve(h) + bias) to h, and the scores are h @ output.
    """

    shapes: tuple[str, ...]
    shape_rows: np.ndarray  # (shapes + 1, width): the last is for any other shape
    distances: tuple[int, ...]
    kernels: np.ndarray  # (layers, 3, width, width)
    biases: np.ndarray  # (layers, width)
    output: np.ndarray  # (width, labels)

    def extract(self, X: Sequences) -> Any:
        batch, distinct, index = self.words_in(X)
        shapes = [self._shape_numbers.get(shape_of(word), -1) for word in distinct]
        first_layer = self.table.look_up(distinct) + self.shape_rows[np.array(shapes, np.int64)]
        scores, lengths = np.empty((batch.n_tokens, self.output.shape[1])), batch.lengths
        for start, stop in batch.blocks(_BLOCK_TOKENS):
            tokens = slice(batch.offsets[start], batch.offsets[stop])
            scores[tokens] = self._scores(first_layer[index[tokens]], lengths[start:stop])
        return Lookups.of_matrix(batch, scores)

    def _scores(self, hidden: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        reaches = {distance: Reach.of(distance, lengths) for distance in set(self.distances)}
        for distance, kernel, bias in zip(self.distances, self.kernels, self.biases, strict=True):
            update = convolve(hidden, kernel, reaches[distance])
            update += bias
            hidden += np.maximum(update, 0, out=update)
        return hidden @ self.output

    @cached_property
    def _shape_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.shapes)}

    def _check(self) -> None:
        super()._check()
        width, depth = self.table.width, len(self.distances)
        shapes = (
            self.shape_rows.shape,
            self.kernels.shape,
            self.biases.shape,
            self.output.shape[:-1],
        )
        wanted = (len(self.shapes) + 1, width), (depth, 3, width, width), (depth, width), (width,)
        if shapes != wanted or min(self.distances, default=1) < 1:
            raise InputError("the layers of its network do not fit together")
