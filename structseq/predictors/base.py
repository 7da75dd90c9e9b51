"""What every predictor offers, written once over the distribution of the next code."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Self

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq._util.files import PathLike
from structseq._util.seeds import Seed, check_seed, draw_seed
from structseq.data.corpus import Corpus, Parts, Reader, check_sequences, hold_out, is_symbol_type
from structseq.data.symbols import END, UNKNOWN, Symbol
from structseq.estimator import Estimator

Sequences = Iterable[Iterable[Symbol]]

_BLOCK_CELLS = 2**22  # probabilities held at once while ranking or sampling
_BLOCK_ROWS = 4096


class Predictor(Estimator):
    """A distribution over sequences: p(x) = p(x_1) p(x_2 | x_1) ... p(END | x_1 ... x_n).

    A subclass works on codes, and supplies `_learn`, `_next`, `_log_probabilities` and `_reader`.
    """

    alphabet: Iterable[Symbol] | None
    random_state: Seed
    symbols_: list[Symbol]

    def fit(self, sequences: Sequences, y: None = None) -> Self:
        """Learn from sequences of strings or integers. `y` is there for scikit-learn only."""
        return self._fit(sequences, y, checkpoint=None)

    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        """The distribution of the symbol after each prefix. Columns follow `symbols_`."""
        corpus = self._encode(prefixes, "prefixes")
        what = f"{len(corpus):,} distributions over {corpus.n_codes:,} symbols"
        check_memory(16 * len(corpus) * corpus.n_codes, what, "Use rank, or fewer prefixes.")
        return np.concatenate([np.empty((0, corpus.n_codes)), *self._distributions(corpus)])

    def rank(self, prefixes: Sequences, k: int = 5) -> list[list[Symbol]]:
        """The `k` likeliest symbols after each prefix, best first. UNKNOWN is never among them."""
        check_integer("k", k)
        corpus = self._encode(prefixes, "prefixes")
        symbols = [symbol for symbol in self.symbols_ if symbol is not UNKNOWN]
        return [
            [symbols[code] for code in row]
            for block in self._distributions(corpus)
            for row in np.argsort(-np.delete(block, -2, axis=1), kind="stable")[:, :k].tolist()
        ]

    def log_likelihood(self, sequences: Sequences) -> np.ndarray:
        """The natural logarithm of each whole sequence's probability, its end included."""
        corpus = self._encode(sequences, "sequences")
        if not len(corpus):
            return np.empty(0)
        return np.add.reduceat(self._log_probabilities(corpus), corpus.starts)

    def score(self, sequences: Sequences, y: None = None) -> float:
        """The mean log-probability of a symbol, ends included. `exp(-score)` is the perplexity."""
        corpus = self._encode(sequences, "sequences")
        if not len(corpus):
            raise ValueError("there are no sequences to score")
        return float(self._log_probabilities(corpus).mean())

    def sample(
        self, n: int = 1, max_length: int = 1000, random_state: Seed = None
    ) -> list[list[Symbol]]:
        """Draw `n` sequences, without their END. One that reaches `max_length` is cut there."""
        self._require("symbols_")
        check_integer("n", n, low=0)
        check_integer("max_length", max_length, low=0)
        check_memory(64 * n, f"{n:,} samples", "Draw fewer.")
        rng = np.random.default_rng(draw_seed(random_state))
        samples: list[list[Symbol]] = [[] for _ in range(n)]
        for first in range(0, n, self._block_rows()):
            self._grow(samples[first : first + self._block_rows()], max_length, rng)
        return samples

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> np.ndarray:
        """Fit the model, and return the log-probability of each held-out position.

        Those come from before the model learns from the held-out part, so a mixture can trust them.
        """
        raise NotImplementedError

    def _next(self, prefixes: Corpus) -> np.ndarray:
        """The distribution over codes at each END: (prefixes, codes)."""
        raise NotImplementedError

    def _log_probabilities(self, corpus: Corpus) -> np.ndarray:
        """The log-probability of the code at each position, given those before it."""
        raise NotImplementedError

    def _reader(self, n_rows: int) -> Reader:
        """Read `n_rows` sequences side by side, one code at a time."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        self._declared_symbols()
        check_seed(self.random_state)

    def _check_size(self, parts: Parts) -> None:
        """Refuse, before any training, a model of this data that cannot fit in memory."""

    def _declared_symbols(self) -> list[Any]:
        if self.alphabet is None:
            return []
        if not isinstance(self.alphabet, Iterable) or isinstance(self.alphabet, Iterator):
            raise TypeError(
                f"alphabet must be a list of symbols, such as range(20), not {self.alphabet!r}"
            )
        if isinstance(self.alphabet, range):
            check_memory(200 * len(self.alphabet), "this alphabet", "Leave it out.")
        symbols = [each for each in self.alphabet if each is not END and each is not UNKNOWN]
        if not all(is_symbol_type(type(symbol)) for symbol in symbols):
            raise TypeError("alphabet must hold only strings and integers")
        return symbols

    def _fit(self, sequences: Sequences, y: None, checkpoint: PathLike | None) -> Self:
        if y is not None:
            raise TypeError(
                f"{type(self).__name__} learns from the sequences alone, and takes no y"
            )
        self._check_parameters()
        lists = check_sequences(sequences, "sequences")
        seen = {*chain.from_iterable(lists), *self._declared_symbols()} - {UNKNOWN}
        if not lists or not seen:
            raise ValueError("there is nothing to learn from: no sequences, or only empty ones")
        with self._fitting():
            integers = sorted(int(symbol) for symbol in seen if not isinstance(symbol, str))
            strings = sorted(str(symbol) for symbol in seen if isinstance(symbol, str))
            self.symbols_ = [*integers, *strings, UNKNOWN, END]
            seed = self._seed(checkpoint)
            parts = self._split(Corpus.encode(lists, self.symbols_), seed)
            self._check_size(parts)
            self._learn(parts, seed, checkpoint)
        return self

    def _split(self, corpus: Corpus, seed: int) -> Parts:
        return hold_out(corpus, np.random.default_rng(seed))

    def _seed(self, checkpoint: PathLike | None) -> int:
        # A fit can go on from a checkpoint only if it makes the same random choices again.
        return 0 if checkpoint and self.random_state is None else draw_seed(self.random_state)

    def _encode(self, sequences: Sequences, name: str) -> Corpus:
        self._require("symbols_")
        return Corpus.encode(check_sequences(sequences, name), self.symbols_)

    def _block_rows(self) -> int:
        return max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // len(self.symbols_)))

    def _distributions(self, prefixes: Corpus) -> Iterator[np.ndarray]:
        rows = np.arange(len(prefixes))
        for first in rows[:: self._block_rows()]:
            yield self._next(prefixes.take(rows[first : first + self._block_rows()]))

    def _grow(self, samples: list[list[Symbol]], max_length: int, rng: np.random.Generator) -> None:
        reader = self._reader(len(samples))
        probabilities = next(reader)
        for _ in range(max_length):
            # Without UNKNOWN, the last column is END and the others keep their codes.
            cumulative = np.delete(probabilities, -2, axis=1).cumsum(axis=1)
            draws = rng.random((len(samples), 1)) * cumulative[:, -1:]
            codes = (cumulative <= draws).sum(axis=1)
            going_on = np.flatnonzero(codes < len(self.symbols_) - 2)
            if not going_on.size:
                return
            samples = [samples[row] for row in going_on]
            for sample, code in zip(samples, codes[going_on], strict=True):
                sample.append(self.symbols_[code])
            probabilities = reader.send((going_on, codes[going_on]))

    def _get_state(self) -> dict[str, Any]:
        state = super()._get_state()
        return state and {**state, "symbols_": self.symbols_[:-2]}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state and {**state, "symbols_": [*state["symbols_"], UNKNOWN, END]})


class ResumablePredictor(Predictor):
    """A predictor whose fits are long enough to be worth taking up again."""

    def fit(
        self, sequences: Sequences, y: None = None, *, checkpoint: PathLike | None = None
    ) -> Self:
        """Learn from sequences of strings or integers. `y` is there for scikit-learn only.

        With a `checkpoint` folder, an LSTM is saved there after each epoch, and the same fit goes
        on from its last epoch, to the result that it would have reached without a break.
        """
        return self._fit(sequences, y, checkpoint)
