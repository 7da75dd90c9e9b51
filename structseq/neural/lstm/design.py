"""What a network is made of, and how codes become its inputs. Nothing here needs Keras."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structseq.data.corpus import Corpus, find
from structseq.encoding.piecewise import empty_piecewise, read_piecewise

ARCHITECTURES = ("simple", "sp2", "bigram", "combined")
WITH_PIECEWISE = ("sp2", "combined")
WITH_BIGRAMS = ("bigram", "combined")
EMBEDDING = 100

# What the inputs need to know of the codes read so far. Each array has a row for each sequence.
Memory = list[np.ndarray]


class Dropout(NamedTuple):
    """The rates of dropout: after an embedding, between the LSTMs, and in the last two layers."""

    embedding: float = 0.0
    between: float = 0.0
    joined: float = 0.0
    hidden: float = 0.0


@dataclass(frozen=True, eq=False)
class Design:
    """The shapes of a network's weights and inputs."""

    architecture: str
    size: int
    n_codes: int
    k: int
    bigrams: np.ndarray  # the sorted keys of those that have an embedding of their own

    @property
    def piecewise_width(self) -> int:
        """The length of an SP-k vector. UNKNOWN and END are not part of one."""
        return (self.n_codes - 2) ** (self.k - 1) if self.architecture in WITH_PIECEWISE else 0

    @property
    def multiplications(self) -> int:
        """The multiplications that one symbol costs on the way forward: one for each weight."""
        size, half = self.size, self.size // 2
        first_layer = 4 * size * (EMBEDDING + size)
        count = first_layer + 8 * size * size + size * half + half * self.n_codes
        if self.architecture in WITH_PIECEWISE:
            count += EMBEDDING * (self.piecewise_width + size) + size * half
        if self.architecture in WITH_BIGRAMS:
            count += first_layer + 2 * size * (4 * size if self.architecture == "bigram" else half)
        return count

    @property
    def floats(self) -> int:
        """About how many numbers training holds for each symbol of a batch."""
        return 100 * self.size + 3 * self.piecewise_width + 5 * self.n_codes

    def blank_memory(self, n_rows: int) -> Memory:
        """The memory before any code: the last code, then the subsequences met."""
        last = np.full(n_rows, self.n_codes - 1, np.int32)
        if not self.piecewise_width:
            return [last]
        return [last, *empty_piecewise(n_rows, self.n_codes - 2, self.k)]

    def inputs(self, codes: np.ndarray, memory: Memory) -> tuple[dict[str, np.ndarray], Memory]:
        """The network's inputs for `(rows, length)` codes, and the memory after them."""
        last, *seen = memory
        inputs = {"symbols": codes.astype(np.int32)}
        if self.piecewise_width:
            inputs["piecewise"], seen = read_piecewise(codes, seen, np.float32)
        if self.architecture in WITH_BIGRAMS:
            keys = _bigram_keys(np.column_stack([last, codes[:, :-1]]), codes, self.n_codes)
            found, places = find(self.bigrams, keys)
            inputs["bigrams"] = np.zeros(codes.shape, np.int32)  # the others share number 0
            inputs["bigrams"][found] = places + 1
        return inputs, [codes[:, -1], *seen]


def frequent_bigrams(corpus: Corpus, min_count: int = 1, most: int | None = None) -> np.ndarray:
    """The sorted keys of the commonest bigrams that a network reads in this corpus."""
    before = np.roll(corpus.previous, 1)
    before[corpus.starts] = corpus.end
    keys = _bigram_keys(before, corpus.previous, corpus.n_codes)
    keys, counts = np.unique(keys, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: (counts >= min_count).sum()]
    return np.sort(keys[commonest[:most]])


def _bigram_keys(first: np.ndarray, second: np.ndarray, n_codes: int) -> np.ndarray:
    return first.astype(np.int64) * n_codes + second
