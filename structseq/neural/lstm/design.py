"""What a network is made of, and how events become its inputs. Nothing here needs Keras."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from structseq.data.corpus import Corpus, Scale, find
from structseq.encoding.piecewise import empty_piecewise, read_piecewise

ARCHITECTURES = ("simple", "sp2", "bigram", "combined")
EMBEDDING = 100  # the paper's, and the widest that a recipe chooses
_MOST_KNOTS = 12  # inputs for one number

Inputs = dict[str, np.ndarray]


class Dropout(NamedTuple):
    """The rates of dropout: after an embedding, between the LSTMs, and in the last two layers."""

    embedding: float = 0.0
    between: float = 0.0
    joined: float = 0.0
    hidden: float = 0.0


class PrefixMemory(NamedTuple):
    """What the inputs need to know of the codes read so far. Arrays have a row a sequence."""

    last: np.ndarray  # code
    seen: list[np.ndarray]  # subsequences, by length; empty without an SP-k branch

    def take(self, rows: np.ndarray) -> "PrefixMemory":
        return PrefixMemory(self.last[rows], [each[rows] for each in self.seen])

    def put(self, row: int, other: "PrefixMemory") -> None:
        """Overwrite a row with the memory of one sequence."""
        self.last[row] = other.last[0]
        for ours, theirs in zip(self.seen, other.seen, strict=True):
            ours[row] = theirs[0]


@dataclass(frozen=True, eq=False)
class NetworkDesign:
    """The shapes of a network's weights and inputs."""

    architecture: str
    size: int
    n_codes: int
    k: int
    bigrams: np.ndarray  # the sorted keys of those that have an embedding of their own
    scales: tuple[Scale, ...] = ()  # of the events' attributes
    linear_piecewise: bool = False  # the first SP-k layer has no ReLU
    side_scale: float = 1.0  # multiplies the SP-k and bigram branches of "combined"
    embedding: int = EMBEDDING  # the width of the first layer of every branch

    @property
    def has_piecewise(self) -> bool:
        return self.architecture in ("sp2", "combined")

    @property
    def has_bigrams(self) -> bool:
        return self.architecture in ("bigram", "combined")

    @property
    def is_damped(self) -> bool:
        """Whether the side branches are held back, so that the two LSTMs learn first."""
        return self.side_scale < 1

    @property
    def piecewise_width(self) -> int:
        """The length of an SP-k vector. UNKNOWN and END are not part of one."""
        if not self.has_piecewise:
            return 0
        return (self.n_codes - 2) ** (self.k - 1)

    @property
    def attribute_width(self) -> int:
        """The length of the vector that holds an event's attributes."""
        return sum(map(_n_inputs, self.scales))

    @property
    def multiplications(self) -> int:
        """The multiplications that one symbol costs on the way forward: one for each weight."""
        size, half = self.size, self.size // 2
        first_lstm, second_lstm = 4 * size * (self.embedding + size), 8 * size * size
        count = first_lstm + second_lstm + size * half + half * self.n_codes
        if self.has_piecewise:
            count += self.embedding * (self.piecewise_width + size) + size * half
        if self.scales:
            count += self.embedding * (self.attribute_width + size) + size * half
        if self.architecture == "bigram":  # the two bigram states enter the second LSTM
            count += first_lstm + 2 * size * 4 * size
        if self.architecture == "combined":  # they enter the hidden layer
            count += first_lstm + 2 * size * half
        return count

    @property
    def floats(self) -> int:
        """About how many numbers training holds for each symbol of a batch."""
        vectors = self.piecewise_width + self.attribute_width
        return 100 * self.size + 3 * vectors + 5 * self.n_codes

    def blank_memory(self, n_rows: int) -> PrefixMemory:
        """The memory before any code."""
        last = np.full(n_rows, self.n_codes - 1, np.int32)
        if not self.has_piecewise:
            return PrefixMemory(last, seen=[])
        return PrefixMemory(last, seen=empty_piecewise(n_rows, self.n_codes - 2, self.k))

    def inputs(
        self, codes: np.ndarray, levels: np.ndarray, memory: PrefixMemory
    ) -> tuple[Inputs, PrefixMemory]:
        """The inputs for `(rows, length)` codes with their levels, and the memory after them."""
        inputs = {"symbols": codes.astype(np.int32)}
        seen = memory.seen
        if self.has_piecewise:
            inputs["piecewise"], seen = read_piecewise(codes, seen, np.uint8)
        if self.has_bigrams:
            before = np.column_stack([memory.last, codes[:, :-1]])
            found, places = find(self.bigrams, _bigram_keys(before, codes, self.n_codes))
            inputs["bigrams"] = np.zeros(codes.shape, np.int32)  # the others share number 0
            inputs["bigrams"][found] = places + 1
        if self.scales:
            vectors = [_vectors(scale)[levels[..., n]] for n, scale in enumerate(self.scales)]
            inputs["attributes"] = np.concatenate(vectors, axis=-1)
        return inputs, PrefixMemory(codes[:, -1], seen)


def frequent_bigrams(corpus: Corpus, min_count: int = 1, most: int | None = None) -> np.ndarray:
    """The sorted keys of the commonest bigrams that a network reads in this corpus."""
    before = np.roll(corpus.previous, 1)
    before[corpus.starts] = corpus.end
    keys = _bigram_keys(before, corpus.previous, corpus.n_codes)
    keys, counts = np.unique(keys, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")
    commonest = commonest[counts[commonest] >= min_count]
    return np.sort(keys[commonest[:most]])


def _bigram_keys(first: np.ndarray, second: np.ndarray, n_codes: int) -> np.ndarray:
    return first.astype(np.int64) * n_codes + second


def _n_inputs(scale: Scale) -> int:
    return min(scale.n_levels, _MOST_KNOTS) if scale.ordered else scale.n_levels


@lru_cache(maxsize=256)
def _vectors(scale: Scale) -> np.ndarray:
    """The inputs for each level, as (levels, inputs). Those of MISSING are all 0.

    A category has an input of its own. A number shares its 1 between the two nearest of a few
    evenly spaced knots, so that near levels have near vectors.
    """
    knots = np.arange(_n_inputs(scale))
    places = np.linspace(0, len(knots) - 1, scale.n_levels)
    vectors = np.zeros((scale.n_levels + 1, len(knots)), np.float32)
    vectors[1:] = np.maximum(0, 1 - np.abs(places[:, None] - knots))
    return vectors
