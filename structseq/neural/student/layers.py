"""The parts of a student's token scores, each with its own rule for a step of training."""

from collections import Counter
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from structseq.data.lookups import summing_by
from structseq.data.rows import SparseRows
from structseq.neural.vectors.extractions import WindowVectors, Words
from structseq.neural.vectors.network import (
    NetworkScores,
    Reach,
    convolution_gradients,
    convolve,
    shape_of,
)

Arrays = dict[str, np.ndarray]

_DISTANCES = 1, 2, 1, 4  # in turn; with three layers a token sees four on each side
_DROPOUT = 0.2
_LEAST_WORDS_A_SHAPE = 3
_ATTRIBUTE_RATE, _FIRST_SQUARES = 0.07, 0.01  # AdaGrad's
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99  # Adam's


class Adam:
    """Moves `weights` in place, with decoupled weight decay.

    The rows of "input" share their second moments. With its own, a minor component of the vectors
    would move as fast as a major one, and words would be learnt by their noise.
    """

    def __init__(self, weights: Arrays, peak_rate: float, decay: float = 0.0) -> None:
        self._weights, self._peak_rate, self._decay, self._n_steps = weights, peak_rate, decay, 0
        self._means = {name: np.zeros_like(each) for name, each in weights.items()}
        self._squares = {name: np.zeros_like(each) for name, each in weights.items()}

    def step(self, gradients: Arrays, share_of_peak: float) -> None:
        self._n_steps += 1
        rate = self._peak_rate * share_of_peak
        debiased = (1 - _SQUARE_DECAY**self._n_steps) ** 0.5 / (1 - _MEAN_DECAY**self._n_steps)
        for name, gradient in gradients.items():
            weights, mean, square = self._weights[name], self._means[name], self._squares[name]
            # The constants keep an idle weight's moments from the slow, denormal numbers.
            mean += (1 - _MEAN_DECAY) * (gradient - mean) + 1e-20
            squared = gradient * gradient
            if name == "input":
                squared = squared.mean(axis=0)
            square += (1 - _SQUARE_DECAY) * (squared - square) + 1e-14
            weights *= 1 - rate * self._decay
            weights -= rate * debiased * mean / np.sqrt(square)


class AttributeLayer:
    """A weight for each attribute and label, by AdaGrad, which touches only those of a batch."""

    def __init__(self, rows: SparseRows, usable: np.ndarray, n_labels: int) -> None:
        values = np.ones(len(rows.ids), np.float32) if rows.values is None else rows.values
        whole = csr_array((values, rows.ids, rows.indptr), (len(rows.indptr) - 1, len(usable)))
        self._matrix = whole[:, np.flatnonzero(usable)].astype(np.float32)
        self.weights = np.zeros((usable.sum(), n_labels), np.float32)
        self.counts = np.bincount(self._matrix.indices, minlength=len(self.weights)).clip(1)
        self._squares = np.full(len(self.weights), _FIRST_SQUARES, np.float32)
        self._places = np.empty(len(self.weights), np.int32)

    def scores(self, tokens: np.ndarray) -> np.ndarray:
        self._batch = self._matrix[tokens]
        return self._batch @ self.weights

    def step(self, slopes: np.ndarray, share_of_peak: float) -> None:
        """`slopes` is the loss's gradient in the latest scores."""
        ids, entries = self._batch.indices, np.arange(self._batch.nnz, dtype=np.int32)
        self._places[ids] = entries  # one entry of each attribute stays, which needs no sorting
        present = ids[self._places[ids] == entries]
        self._places[present] = entries[: len(present)]
        transposed = self._batch.data, self._places[ids], self._batch.indptr
        gradient = csc_array(transposed, (len(present), len(slopes))) @ slopes
        self._squares[present] += np.einsum("ak,ak->a", gradient, gradient)
        gradient *= (_ATTRIBUTE_RATE * share_of_peak / np.sqrt(self._squares[present]))[:, None]
        self.weights[present] -= gradient


class _Layer(NamedTuple):
    """What one convolution's gradient needs."""

    hidden: np.ndarray
    gate: np.ndarray  # 0 where a unit was off or dropped
    reach: Reach


class NetworkLayers:
    """The network of `NetworkScores` while it is trained, on vectors that do not change."""

    def __init__(
        self,
        vectors: WindowVectors,
        words: Words,
        width: int,
        depth: int,
        n_labels: int,
        rng: np.random.Generator,
    ) -> None:
        self._extraction, self._index, self._rng = vectors, words.codes, rng
        self._distances = tuple(islice(cycle(_DISTANCES), depth))
        self._gain = vectors.table.width**0.5  # for a variance of about 1
        self._vectors = vectors.table.look_up(words.distinct) * self._gain
        shapes = list(map(shape_of, words.distinct))
        self._shapes = tuple(s for s, n in Counter(shapes).items() if n >= _LEAST_WORDS_A_SHAPE)
        numbers = {name: number for number, name in enumerate(self._shapes)}
        self._shape_of_word = np.array([numbers.get(name, len(numbers)) for name in shapes])

        def normal(deviation: float, *shape: int) -> np.ndarray:
            return deviation * rng.standard_normal(shape, np.float32)

        self.weights = {
            "input": normal(1 / self._gain, vectors.table.width, width),
            "shape_rows": normal(0, len(numbers) + 1, width),
            "kernels": normal((12 * width) ** -0.5, depth, 3, width, width),
            "biases": normal(0, depth, width),
            "output": normal(0.1 * width**-0.5, width, n_labels),
        }

    def scores(self, tokens: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """With dropout."""
        weights, words = self.weights, self._index[tokens]
        self._inputs = self._dropped(self._vectors[words])
        self._batch_shapes = self._shape_of_word[words]
        hidden = self._inputs @ weights["input"] + weights["shape_rows"][self._batch_shapes]
        self._layers = []
        for number, distance in enumerate(self._distances):
            reach = Reach.of(distance, lengths)
            update = convolve(hidden, weights["kernels"][number], reach) + weights["biases"][number]
            self._layers.append(_Layer(hidden, self._dropped(update > 0), reach))
            hidden = hidden + update * self._layers[-1].gate
        self._hidden = hidden
        return hidden @ weights["output"]

    def gradients(self, slopes: np.ndarray) -> Arrays:
        """`slopes` is the loss's gradient in the latest scores."""
        weights = self.weights
        found = {name: np.empty_like(weights[name]) for name in ("kernels", "biases")}
        found["output"] = self._hidden.T @ slopes
        slopes = slopes @ weights["output"].T
        for number, (hidden, gate, reach) in reversed(list(enumerate(self._layers))):
            of_update = slopes * gate
            found["biases"][number] = of_update.sum(axis=0)
            of_hidden, found["kernels"][number] = convolution_gradients(
                of_update, hidden, weights["kernels"][number], reach
            )
            slopes += of_hidden
        found["input"] = self._inputs.T @ slopes
        by_shape = summing_by(self._batch_shapes, len(weights["shape_rows"]), np.float32)
        return found | {"shape_rows": by_shape @ slopes}

    def extraction(self) -> NetworkScores:
        vectors, weights = self._extraction, dict(self.weights)
        return NetworkScores(
            version=vectors.version,
            n_columns=vectors.n_columns,
            fillers=vectors.fillers,
            table=vectors.table.times(self._gain * weights.pop("input")),
            shapes=self._shapes,
            distances=self._distances,
            **weights,
        )

    def _dropped(self, values: np.ndarray) -> np.ndarray:
        draws = self._rng.bit_generator.random_raw(values.size // 8 + 1).view(np.uint8)
        kept = draws[: values.size].reshape(values.shape) >= round(256 * _DROPOUT)
        return np.multiply(values * kept, 1 / (1 - _DROPOUT), dtype=np.float32)
