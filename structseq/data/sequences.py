"""The ragged batch: flat values, and offsets that say where each sequence starts."""

from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np


class Ragged:
    """Sequence `s` holds the tokens from `offsets[s]` up to `offsets[s + 1]`."""

    def __init__(self, offsets: np.ndarray) -> None:
        self.offsets = offsets
        self.n_tokens: int = offsets.item(-1)
        self.longest = self.n_tokens if len(offsets) <= 2 else int(self.lengths.max())

    @staticmethod
    def of_lengths(lengths: list[int]) -> "Ragged":
        if len(lengths) == 1:
            return _one_sequence(lengths[0])
        return Ragged(np.array([0, *accumulate(lengths)], np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def firsts(self) -> np.ndarray:
        """The first token of each sequence that has one."""
        return self.offsets[:-1][self.lengths > 0]

    @property
    def lasts(self) -> np.ndarray:
        """The last token of each sequence that has one."""
        return self.offsets[1:][self.lengths > 0] - 1

    def sequence_of(self, tokens: Any) -> Any:
        """The number of each token's sequence."""
        return np.searchsorted(self.offsets, tokens, side="right") - 1

    def tokens_of(self, sequences: np.ndarray) -> np.ndarray:
        """The tokens of these sequences, in their order."""
        return ranges(self.offsets[sequences], self.lengths[sequences])

    def locate(self, token: int) -> str:
        """Where a token is, for a message."""
        sequence = self.sequence_of(token)
        return f"sequence {sequence}, position {token - self.offsets[sequence]}"

    def split(self, values: Any) -> list[Any]:
        """Cut a flat list or array into its sequences."""
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def blocks(self, n_tokens: int) -> list[tuple[int, int]]:
        """Runs of whole sequences, as (start, stop), of about `n_tokens` each."""
        if self.n_tokens <= n_tokens:
            return [(0, len(self))]
        cuts = np.searchsorted(self.offsets, np.arange(n_tokens, self.n_tokens, n_tokens))
        return list(pairwise(sorted({0, *cuts.tolist(), len(self)})))


@lru_cache(256)  # making the array is a tenth of the work on one short sentence
def _one_sequence(length: int) -> Ragged:
    offsets = np.array([0, length], np.int64)
    offsets.flags.writeable = False
    return Ragged(offsets)


def bounds_of(sizes: np.ndarray) -> np.ndarray:
    """Where each of some parts starts when they are put end to end, and where the last stops."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `start, ..., start + length - 1`, one after another."""
    bounds = bounds_of(lengths)
    return np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])
