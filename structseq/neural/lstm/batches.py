"""Training batches: sequences of similar length, padded on the right."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.constants import golden_ratio

from structseq.data.corpus import Corpus
from structseq.data.sequences import ranges
from structseq.neural.lstm.design import Inputs, NetworkDesign, PrefixMemory


class Batch(NamedTuple):
    inputs: Inputs
    targets: np.ndarray  # (rows, length)
    real: np.ndarray  # 1 where there is a target, and 0 in the padding


class CutCorpus:
    """A corpus with its long sequences cut up, which bounds the memory that a gradient needs.

    The LSTMs start afresh in each piece, but its inputs know the whole of its past.
    """

    def __init__(self, corpus: Corpus, design: NetworkDesign, longest: int) -> None:
        self.corpus, self.design = corpus, design
        counts = np.ceil(corpus.lengths / longest).astype(int)
        offsets = longest * ranges(np.zeros_like(counts), counts)
        self.starts = np.repeat(corpus.starts, counts) + offsets
        self.lengths = np.diff(self.starts, append=len(corpus.codes))
        self._memories: dict[int, PrefixMemory] = {}  # of the pieces that do not open a sequence
        for piece in np.flatnonzero(offsets).tolist():
            earlier = slice(self.starts[piece - 1], self.starts[piece])
            codes, levels = corpus.previous[None, earlier], corpus.previous_levels[None, earlier]
            memory = self._memories.get(piece - 1, design.blank_memory(1))
            _, self._memories[piece] = design.inputs(codes, levels, memory)

    def by_count(self, n_rows: int, rng: np.random.Generator) -> list[np.ndarray]:
        """An epoch's batches, each of `n_rows` pieces that are neighbours in length."""
        order = self._by_length(rng.permutation(len(self.starts)))
        batches = np.split(order, range(n_rows, len(order), n_rows))
        return [batches[number] for number in rng.permutation(len(batches))]

    def by_symbols(self, n_symbols: int, pool: int, rng: np.random.Generator) -> list[np.ndarray]:
        """An epoch's batches, each of about `n_symbols`.

        Pieces are sorted only within a random pool of `pool` batches. Sorting them all would let
        a run of batches say that every sequence ends at the same place. For the same reason,
        each batch of a pool is far in length from the one before: they step by the golden ratio.
        """
        batches = []
        for some in self._cut(rng.permutation(len(self.starts)), pool * n_symbols):
            parts = self._cut(self._by_length(some), n_symbols)
            places = (rng.random() + golden_ratio * np.arange(len(parts))) % 1
            ranks = places.argsort().argsort()
            batches += [parts[rank] for rank in ranks]
        return batches

    def batch(self, pieces: np.ndarray, pad: Callable[[int], int] = int) -> Batch:
        """The arrays of one batch. `pad` may lengthen both axes."""
        rows = np.resize(pieces, pad(len(pieces)))
        steps = np.arange(pad(int(self.lengths[pieces].max())))
        positions = self.starts[rows, None] + steps
        real = steps < self.lengths[rows, None]
        real &= self.corpus.taught.take(positions, mode="clip")
        real[len(pieces) :] = False
        memory = self.design.blank_memory(len(rows))
        for row, piece in enumerate(pieces.tolist()):
            if piece in self._memories:
                memory.put(row, self._memories[piece])
        codes = self.corpus.previous.take(positions, mode="clip")
        levels = self.corpus.previous_levels.take(positions, axis=0, mode="clip")
        inputs, _ = self.design.inputs(codes, levels, memory)
        targets = self.corpus.codes.take(positions, mode="clip")
        return Batch(inputs, targets, real.astype(np.float32))

    def _by_length(self, pieces: np.ndarray) -> np.ndarray:
        return pieces[np.argsort(self.lengths[pieces], kind="stable")]

    def _cut(self, pieces: np.ndarray, n_symbols: int) -> list[np.ndarray]:
        """Equal runs of about `n_symbols`."""
        before = np.cumsum(self.lengths[pieces]) - self.lengths[pieces]
        total = int(self.lengths[pieces].sum())
        n_runs = max(1, round(total / n_symbols))
        run = before * n_runs // total
        return np.split(pieces, np.flatnonzero(np.diff(run)) + 1)
