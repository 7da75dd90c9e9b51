"""Running a trained network over sequences of any length, a window at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from structseq.data.corpus import MISSING, Corpus, find
from structseq.data.states import State, map_state
from structseq.neural.lstm.backend import forward_step, padded_size, to_numpy
from structseq.neural.lstm.design import PrefixMemory
from structseq.neural.lstm.networks import Network

_WINDOW = 32  # even, so that a bigram is even or odd in its window as in its sequence
_MOST_ROWS = 256
_MOST_FLOATS = 2**27


class _State(NamedTuple):
    """All that a batch's earlier codes leave behind."""

    memory: PrefixMemory
    recurrent: dict[str, np.ndarray]

    def take(self, rows: np.ndarray) -> "_State":
        recurrent = {name: each[rows] for name, each in self.recurrent.items()}
        return _State(self.memory.take(rows), recurrent)

    def as_arrays(self) -> State:
        return self.memory.last, tuple(self.memory.seen), tuple(self.recurrent.values())


class NetworkRunner:
    """A network's distributions, in double precision and only where they are wanted."""

    def __init__(self, network: Network) -> None:
        self.network, self.design = network, network.design
        self._forward = forward_step(network.window)

    def next(self, corpus: Corpus, wanted: np.ndarray) -> np.ndarray:
        """The distribution over codes at some ascending positions."""
        kept = np.empty((len(wanted), self.design.size // 2))
        for positions, hidden in self._hidden(corpus):
            found, places = find(wanted, positions)
            kept[places] = hidden[found]
        return np.exp(self._log_softmax(kept))

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        """The log-probability of the code at each position."""
        result = np.empty(len(corpus.codes))
        for positions, hidden in self._hidden(corpus):
            cells = np.arange(len(positions)), corpus.codes[positions]
            result[positions] = self._log_softmax(hidden)[cells]
        return result

    def blank(self, n_rows: int) -> State:
        """The state of empty prefixes, to be read a code at a time.

        With bigrams, a window must hold an even place and an odd one. It is then read twice,
        first with anything in its second place, and the memory moves on at every other code.
        """
        width = 2 if self.design.has_bigrams else 1
        codes = np.full((n_rows, width), self.design.n_codes - 1)
        levels = np.full((n_rows, width, len(self.design.scales)), MISSING, np.uint8)
        return self._at(np.zeros(n_rows, int), codes, levels, self._blank(n_rows).as_arrays())

    def advance(self, state: State, codes: np.ndarray, levels: np.ndarray) -> State:
        _, places, window, window_levels, before = state
        places = (places + 1) % window.shape[1]
        window, window_levels = window.copy(), window_levels.copy()
        cells = np.arange(len(places)), places
        window[cells], window_levels[cells] = codes, levels
        return self._at(places, window, window_levels, before)

    def distribution(self, state: State) -> np.ndarray:
        return np.exp(self._log_softmax(state[0]))

    def _at(
        self, places: np.ndarray, codes: np.ndarray, levels: np.ndarray, before: State
    ) -> State:
        """Read a window in which each row has reached a place. `before` is what preceded it."""
        last, seen, recurrent = before
        named = dict(zip(self.network.state_names, recurrent, strict=True))
        hidden, after = self._read(codes, levels, _State(PrefixMemory(last, list(seen)), named))
        after = after._replace(recurrent={name: after.recurrent[name] for name in named})
        is_full = places == codes.shape[1] - 1
        kept = map_state(
            lambda old, new: np.where(is_full, new.T, old.T).T, before, after.as_arrays()
        )
        return hidden[np.arange(len(places)), places], places, codes, levels, kept

    def _hidden(self, corpus: Corpus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions of the corpus, with the last hidden layer at each."""
        order = np.argsort(corpus.lengths, kind="stable")
        n_rows = max(1, min(_MOST_ROWS, _MOST_FLOATS // (_WINDOW * self.design.floats)))
        for first in range(0, len(order), n_rows):
            rows = order[first : first + n_rows]
            starts, left = corpus.starts[rows], corpus.lengths[rows]
            state = self._blank(len(rows))
            while len(left):
                longest = int(left.max())
                steps = np.arange(padded_size(min(_WINDOW, longest + longest % 2)))
                positions, is_real = starts[:, None] + steps, steps < left[:, None]
                codes = corpus.previous.take(positions, mode="clip")
                levels = corpus.previous_levels.take(positions, axis=0, mode="clip")
                hidden, state = self._read(codes, levels, state)
                yield positions[is_real], hidden[is_real]
                going_on = np.flatnonzero(left > _WINDOW)
                starts, left = starts[going_on] + _WINDOW, left[going_on] - _WINDOW
                state = state.take(going_on)

    def _blank(self, n_rows: int) -> _State:
        zeros = np.zeros((n_rows, self.design.size), np.float32)
        recurrent = dict.fromkeys(self.network.state_names, zeros)
        return _State(self.design.blank_memory(n_rows), recurrent)

    def _read(
        self, codes: np.ndarray, levels: np.ndarray, state: _State
    ) -> tuple[np.ndarray, _State]:
        """The last hidden layer over one window, and the state after it."""
        inputs, memory = self.design.inputs(codes, levels, state.memory)
        inputs |= state.recurrent
        n_rows = padded_size(len(codes))
        if n_rows > len(codes):
            inputs = {name: np.resize(x, (n_rows, *x.shape[1:])) for name, x in inputs.items()}
        outputs = {
            name: np.asarray(tensor)[: len(codes)].astype(np.float32, copy=False)
            for name, tensor in self._forward(inputs).items()
        }
        hidden = outputs.pop("hidden")
        return hidden, _State(memory, recurrent=outputs)

    def _log_softmax(self, hidden: np.ndarray) -> np.ndarray:
        kernel, bias = map(to_numpy, self.network.output.weights)
        return log_softmax(hidden.astype(float) @ kernel + bias, axis=1)
