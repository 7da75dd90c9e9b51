"""Running a trained network over sequences of any length, a window at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from structseq.data.corpus import Corpus, Reader
from structseq.neural.lstm.backend import forward_step, padded_size, to_numpy
from structseq.neural.lstm.design import Memory
from structseq.neural.lstm.networks import Network

_WINDOW = 32  # even, so that a bigram is even or odd in its window as in its sequence
_MOST_ROWS = 256
_MOST_FLOATS = 2**27


class _State(NamedTuple):
    """All that a batch's earlier codes leave behind."""

    memory: Memory
    recurrent: dict[str, np.ndarray]

    def take(self, rows: np.ndarray) -> "_State":
        recurrent = {name: each[rows] for name, each in self.recurrent.items()}
        return _State([each[rows] for each in self.memory], recurrent)


class Inference:
    """A network's distributions, in double precision and only where they are wanted."""

    def __init__(self, network: Network) -> None:
        self.network, self.design = network, network.design
        self._forward = forward_step(network.window)

    def next(self, prefixes: Corpus) -> np.ndarray:
        """The distribution over codes at each END."""
        last = np.empty((len(prefixes), self.design.size // 2))
        for positions, hidden in self._hidden(prefixes):
            at_end = prefixes.codes[positions] == prefixes.end
            last[np.searchsorted(prefixes.ends, positions[at_end])] = hidden[at_end]
        return np.exp(self._log_softmax(last))

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        """The log-probability of the code at each position."""
        result = np.empty(len(corpus.codes))
        for positions, hidden in self._hidden(corpus):
            cells = np.arange(len(positions)), corpus.codes[positions]
            result[positions] = self._log_softmax(hidden)[cells]
        return result

    def reader(self, n_rows: int) -> Reader:
        """Read a code at a time. Windows are even, so the state moves on at every other code."""
        state = self._blank(n_rows)
        pair = np.full((n_rows, 2), self.design.n_codes - 1)
        while True:
            for place in (0, 1):
                hidden, after = self._read(pair, state)
                rows, codes = yield np.exp(self._log_softmax(hidden[:, place]))
                state, pair = (after if place else state).take(rows), pair[rows]
                pair[:, 1 - place] = codes

    def _hidden(self, corpus: Corpus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions of the corpus, with the last hidden layer at each."""
        order = np.argsort(corpus.lengths, kind="stable")
        n_rows = max(1, min(_MOST_ROWS, _MOST_FLOATS // (_WINDOW * self.design.floats)))
        for first in range(0, len(order), n_rows):
            rows = order[first : first + n_rows]
            starts, left = corpus.starts[rows], corpus.lengths[rows]
            state = self._blank(len(rows))
            while len(left):
                steps = np.arange(padded_size(int(min(_WINDOW, left[-1] + left[-1] % 2))))
                positions, real = starts[:, None] + steps, steps < left[:, None]
                hidden, state = self._read(corpus.previous.take(positions, mode="clip"), state)
                yield positions[real], hidden[real]
                going_on = np.flatnonzero(left > _WINDOW)
                starts, left = starts[going_on] + _WINDOW, left[going_on] - _WINDOW
                state = state.take(going_on)

    def _blank(self, n_rows: int) -> _State:
        zeros = np.zeros((n_rows, self.design.size), np.float32)
        recurrent = dict.fromkeys(self.network.state_names, zeros)
        return _State(self.design.blank_memory(n_rows), recurrent)

    def _read(self, codes: np.ndarray, state: _State) -> tuple[np.ndarray, _State]:
        inputs, memory = self.design.inputs(codes, state.memory)
        inputs |= state.recurrent
        if (n_rows := padded_size(len(codes))) > len(codes):
            inputs = {name: np.resize(x, (n_rows, *x.shape[1:])) for name, x in inputs.items()}
        outputs = {name: np.asarray(x)[: len(codes)] for name, x in self._forward(inputs).items()}
        return outputs.pop("hidden"), _State(memory, outputs)

    def _log_softmax(self, hidden: np.ndarray) -> np.ndarray:
        kernel, bias = map(to_numpy, self.network.output.weights)
        return log_softmax(hidden.astype(float) @ kernel + bias, axis=1)
