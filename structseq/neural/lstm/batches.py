"""Training batches: sequences of similar length, padded on the right."""

from collections.abc import Callable

import numpy as np

from structseq.data.corpus import Corpus, spans
from structseq.neural.lstm.design import Design, Memory

Batch = tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]  # inputs, targets, 0/1 weights


class Pieces:
    """A corpus with its long sequences cut up, which bounds the memory that a gradient needs.

    The LSTMs start afresh in each piece, but its inputs know the whole of its past.
    """

    def __init__(self, corpus: Corpus, design: Design, longest: int) -> None:
        self.corpus, self.design = corpus, design
        counts = -(-corpus.lengths // longest)
        offsets = longest * spans(np.zeros_like(counts), counts)
        self.starts = np.repeat(corpus.starts, counts) + offsets
        self.lengths = np.diff(self.starts, append=len(corpus.codes))
        self._memories: dict[int, Memory] = {}
        for piece in np.flatnonzero(offsets).tolist():
            codes = corpus.previous[None, self.starts[piece - 1] : self.starts[piece]]
            memory = self._memories.get(piece - 1) or design.blank_memory(1)
            self._memories[piece] = design.inputs(codes, memory)[1]

    def by_count(self, n_rows: int, rng: np.random.Generator) -> list[np.ndarray]:
        """An epoch's batches, each of `n_rows` pieces that are neighbours in length."""
        order = self._by_length(rng.permutation(len(self.starts)))
        batches = np.split(order, range(n_rows, len(order), n_rows))
        return [batches[number] for number in rng.permutation(len(batches))]

    def by_symbols(self, n_symbols: int, pool: int, rng: np.random.Generator) -> list[np.ndarray]:
        """An epoch's batches, each of about `n_symbols`.

        Pieces are sorted only within a random pool of a few batches. Sorting them all would let
        a run of batches say that every sequence ends at the same place.
        """
        batches = []
        for some in self._cut(rng.permutation(len(self.starts)), pool * n_symbols):
            parts = self._cut(self._by_length(some), n_symbols)
            batches += [parts[number] for number in rng.permutation(len(parts))]
        return batches

    def batch(self, pieces: np.ndarray, pad: Callable[[int], int] = int) -> Batch:
        """The arrays of one batch. `pad` may lengthen both axes."""
        rows = np.resize(pieces, pad(len(pieces)))
        steps = np.arange(pad(int(self.lengths[pieces].max())))
        positions = self.starts[rows, None] + steps
        real = steps < self.lengths[rows, None]
        real[len(pieces) :] = False
        memory = self.design.blank_memory(len(rows))
        for row, piece in enumerate(pieces.tolist()):
            for array, remembered in zip(memory, self._memories.get(piece, ()), strict=False):
                array[row] = remembered[0]
        inputs, _ = self.design.inputs(self.corpus.previous.take(positions, mode="clip"), memory)
        return inputs, self.corpus.codes.take(positions, mode="clip"), real.astype(np.float32)

    def _by_length(self, pieces: np.ndarray) -> np.ndarray:
        return pieces[np.argsort(self.lengths[pieces], kind="stable")]

    def _cut(self, pieces: np.ndarray, n_symbols: int) -> list[np.ndarray]:
        """Equal runs of about `n_symbols`."""
        before = np.cumsum(self.lengths[pieces]) - self.lengths[pieces]
        total = int(self.lengths[pieces].sum())
        run = before * max(1, round(total / n_symbols)) // total
        return np.split(pieces, np.flatnonzero(np.diff(run)) + 1)
