"""Sequences of symbols as one flat array of codes."""

from collections.abc import Generator, Iterable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from structseq.data.symbols import END, UNKNOWN, Symbol

# Yields the next code's distribution in each row. Is sent the rows that go on, and their codes.
Reader = Generator[np.ndarray, tuple[np.ndarray, np.ndarray], None]

_HELD_OUT_SHARE = 0.1
_HELD_OUT_SYMBOLS = 40_000  # more would add little to an estimate


@dataclass(frozen=True, eq=False)
class Corpus:
    """Coded sequences, each closed by END. The last two codes are those of UNKNOWN and END."""

    codes: np.ndarray
    n_codes: int

    @classmethod
    def encode(cls, sequences: list[list[Any]], symbols: list[Symbol]) -> "Corpus":
        """Code each symbol by its place in `symbols`, which end with UNKNOWN and END."""
        index = {symbol: code for code, symbol in enumerate(symbols)}
        unknown = index[UNKNOWN]
        codes = [index.get(symbol, unknown) for each in sequences for symbol in (*each, END)]
        return cls(np.array(codes, dtype=np.int32), len(symbols))

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def end(self) -> int:
        """The code of END. As an input it stands for the start of a sequence."""
        return self.n_codes - 1

    @cached_property
    def ends(self) -> np.ndarray:
        """The position of each sequence's END."""
        return np.flatnonzero(self.codes == self.end)

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each sequence's length, its END included."""
        return np.diff(self.ends, prepend=-1)

    @cached_property
    def starts(self) -> np.ndarray:
        """The position of each sequence's first code."""
        return self.ends + 1 - self.lengths

    @cached_property
    def previous(self) -> np.ndarray:
        """The code before each position."""
        return np.roll(self.codes, 1)

    def take(self, rows: np.ndarray) -> "Corpus":
        """The sequences with these numbers."""
        return Corpus(self.codes[spans(self.starts[rows], self.lengths[rows])], self.n_codes)

    def runs(self, n_positions: int) -> list["Corpus"]:
        """The corpus in order, cut between sequences about every `n_positions`."""
        first = np.diff(self.starts // max(n_positions, 1), prepend=-1) > 0
        return [Corpus(part, self.n_codes) for part in np.split(self.codes, self.starts[first])[1:]]


class Parts(NamedTuple):
    """A training set, and the same cut in two: one part to learn from, one to choose by."""

    whole: Corpus
    train: Corpus
    held_out: Corpus


def hold_out(corpus: Corpus, rng: np.random.Generator) -> Parts:
    """Hold out a random tenth of the sequences, or the last tenth of a lone sequence."""
    share = min(_HELD_OUT_SHARE, _HELD_OUT_SYMBOLS / len(corpus.codes))
    if len(corpus) == 1:
        head, tail = np.split(corpus.codes, [int(len(corpus.codes) * (1 - share))])
        head = np.append(head, corpus.codes[-1:])
        return Parts(corpus, Corpus(head, corpus.n_codes), Corpus(tail, corpus.n_codes))
    held, rest = np.split(rng.permutation(len(corpus)), [max(1, round(share * len(corpus)))])
    return Parts(corpus, corpus.take(np.sort(rest)), corpus.take(np.sort(held)))


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `start, ..., start + length - 1`, one after another."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `wanted` are among the sorted keys, and the places of those that are."""
    places = np.searchsorted(keys, wanted)
    found = places < len(keys)
    found[found] = keys[places[found]] == wanted[found]
    return found, places[found]


def background(n_codes: int) -> np.ndarray:
    """The distribution that smoothing falls back on: even, but with UNKNOWN kept small."""
    weights = np.ones(n_codes)
    weights[-2] = min(1.0, n_codes / 1000)
    return weights / weights.sum()


def check_sequences(sequences: Any, name: str) -> list[list[Any]]:
    """The sequences as lists, or an error that shows the right shape."""
    shape = f"{name} must be a list of sequences, each a list of symbols, like [['a', 'b'], ['c']]"
    if not _is_sequence(sequences):
        raise TypeError(f"{shape}; got a {type(sequences).__name__}")
    lists = []
    for number, sequence in enumerate(sequences):
        if not _is_sequence(sequence):
            raise TypeError(
                f"{shape}; {name}[{number}] is {sequence!r:.40}. Put a single sequence in a list, "
                "and cut a string into symbols with list(text) or text.split()."
            )
        lists.append(sequence.tolist() if isinstance(sequence, np.ndarray) else list(sequence))
    if not all(map(is_symbol_type, set(map(type, chain.from_iterable(lists))))):
        for number, sequence in enumerate(lists):
            for position, symbol in enumerate(sequence):
                if not is_symbol_type(type(symbol)) and symbol is not UNKNOWN:
                    hint = ", and END is added for you" if symbol is END else ""
                    raise TypeError(
                        f"{name}[{number}][{position}] is {symbol!r:.40}: "
                        f"a symbol must be a string or an integer{hint}"
                    )
    return lists


def is_symbol_type(kind: type) -> bool:
    """Whether values of this type can be symbols."""
    return issubclass(kind, str | Integral) and kind is not bool


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)
