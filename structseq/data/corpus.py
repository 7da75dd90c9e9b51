"""Sequences of symbols as one flat array of codes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from structseq.data.sequences import ranges
from structseq.data.symbols import END, UNKNOWN, Symbol

MISSING = 0  # the level of an attribute that an event lacks, or whose category is new
UNKNOWN_COLUMN = -2  # of a distribution over codes. The last is that of END.


class Scale(NamedTuple):
    """The levels 1 to `n_levels` of one attribute: categories or, if `ordered`, ranges."""

    n_levels: int
    ordered: bool


@dataclass(frozen=True, eq=False)
class Corpus:
    """Coded sequences, each closed by END. The last two codes are those of UNKNOWN and END.

    Attributes:
        running: For each position, whether it is the END of a sequence that in truth goes on.
        times: Of each event, in seconds, or NaN. At an END, until when its sequence was watched.
    """

    codes: np.ndarray
    n_codes: int
    levels: np.ndarray  # (positions, attributes) of uint8; all MISSING at an END
    scales: tuple[Scale, ...] = ()
    running: np.ndarray | None = None
    times: np.ndarray | None = None

    @classmethod
    def encode(cls, sequences: Iterable[Iterable[Symbol]], symbols: list[Symbol]) -> "Corpus":
        """Code each symbol by its place in `symbols`, which end with UNKNOWN and END."""
        index = code_book(symbols)
        unknown = index[UNKNOWN]
        codes = [index.get(symbol, unknown) for each in sequences for symbol in (*each, END)]
        no_levels = np.empty((len(codes), 0), np.uint8)
        return cls(np.array(codes, np.int32), len(symbols), no_levels)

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
    def depths(self) -> np.ndarray:
        """For each position, how many codes of its sequence precede it."""
        return np.arange(len(self.codes)) - np.repeat(self.starts, self.lengths)

    @cached_property
    def taught(self) -> np.ndarray:
        """For each position, whether its code is known, and so can be learnt from or scored."""
        return np.ones(len(self.codes), bool) if self.running is None else ~self.running

    @cached_property
    def waits(self) -> np.ndarray:
        """The seconds from the event before each position. At an END, that is the silence."""
        assert self.times is not None
        return np.where(self.depths > 0, np.maximum(np.diff(self.times, prepend=0.0), 0), np.nan)

    def loss(self, log_probabilities: np.ndarray) -> float:
        """The mean of -log p over the taught positions."""
        return float(-log_probabilities[self.taught].sum() / max(1, self.taught.sum()))

    def with_running(self, are_running: np.ndarray) -> "Corpus":
        """The corpus in which the sequences that are marked go on, and the others have ended."""
        running = np.zeros(len(self.codes), bool)
        running[self.ends] = are_running
        return replace(self, running=running)

    @cached_property
    def previous(self) -> np.ndarray:
        """The code before each position."""
        return np.roll(self.codes, 1)

    @cached_property
    def previous_levels(self) -> np.ndarray:
        """The levels before each position."""
        return np.roll(self.levels, 1, axis=0)

    def take(self, rows: np.ndarray) -> "Corpus":
        """The sequences with these numbers."""
        return self.at(ranges(self.starts[rows], self.lengths[rows]))

    def at(self, positions: np.ndarray | slice) -> "Corpus":
        """The corpus of these positions, the last of which must hold an END."""
        return replace(
            self,
            codes=self.codes[positions],
            levels=self.levels[positions],
            running=None if self.running is None else self.running[positions],
            times=None if self.times is None else self.times[positions],
        )

    def runs(self, n_positions: int) -> list["Corpus"]:
        """The corpus in order, cut between sequences about every `n_positions`."""
        opens_a_run = np.diff(self.starts // max(n_positions, 1), prepend=-1) > 0
        firsts = self.starts[opens_a_run]
        stops = np.append(firsts, len(self.codes))[1:]
        return [self.at(slice(first, stop)) for first, stop in zip(firsts, stops, strict=True)]

    def blocks(self, n_sequences: int) -> Iterator["Corpus"]:
        """The corpus in order, so many sequences at a time."""
        for first in range(0, len(self), n_sequences):
            yield self.take(np.arange(first, min(first + n_sequences, len(self))))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut an array with an entry for each position into one for each sequence."""
        return [values[start : end + 1] for start, end in zip(self.starts, self.ends, strict=True)]

    def with_dropout(self, share: float, rng: "np.random.Generator") -> "Corpus":
        """The corpus in which a share of the sequences lack their attributes from some event on.

        That is how a continuation looks to a model, which must have learnt to do without them.
        """
        n_kept = rng.integers(self.lengths)
        spared = rng.random(len(self)) >= share
        n_kept[spared] = self.lengths[spared]
        levels = self.levels.copy()
        levels[self.depths >= np.repeat(n_kept, self.lengths)] = MISSING
        return replace(self, levels=levels)


class Parts(NamedTuple):
    """A training set, and the same cut in two: one part to learn from, one to choose by."""

    whole: Corpus
    train: Corpus
    held_out: Corpus


def code_book(symbols: list[Symbol]) -> dict[Symbol, int]:
    """The code of each symbol."""
    codes = {symbol: code for code, symbol in enumerate(symbols)}
    return {_other_spelling(symbol): code for symbol, code in codes.items()} | codes


def _other_spelling(symbol: Symbol) -> Symbol:
    """A file cannot tell 1 from "1", so each stands for the other where only one is known."""
    if isinstance(symbol, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", symbol):
        return int(symbol)
    return str(symbol) if isinstance(symbol, int) else symbol


def find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `wanted` are among the sorted keys, and the places of those that are."""
    places = np.searchsorted(keys, wanted)
    found = places < len(keys)
    found[found] = keys[places[found]] == wanted[found]
    return found, places[found]


def background(n_codes: int) -> np.ndarray:
    """The distribution that smoothing falls back on: even, but with UNKNOWN kept small."""
    weights = np.ones(n_codes)
    weights[UNKNOWN_COLUMN] = min(1.0, n_codes / 1000)
    return weights / weights.sum()
