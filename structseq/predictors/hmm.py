"""Hidden Markov models of sequences."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq._util.files import PathLike
from structseq._util.parallel import thread_count
from structseq._util.progress import progress
from structseq._util.seeds import Seed
from structseq.data.corpus import Corpus, Parts, Reader
from structseq.data.symbols import Symbol
from structseq.predictors.base import Predictor
from structseq.predictors.baum_welch import HMM, BaumWelch, Counts

_SIZES = 2, 4, 8, 16, 32, 64, 128
_PATIENCE = 2  # sizes tried beyond the best
_LEAST_GAIN = 2e-4  # in nats a symbol


class HMMPredictor(Predictor):
    """A hidden Markov model, trained by EM on the chain engine.

    p(x) = sum_h start[h_1] prod_t transitions[h_{t-1}, h_t] emissions[h_t, x_t], END included.

    EM finds only local optima, so the model is grown by doubling. At each size, the last model
    with its states split races against random starts, and the best is trained to the end.

    Args:
        n_states: "auto" chooses among the powers of two up to 128, on held-out sequences.
        n_init: Starts at each size.
        alphabet: Symbols to know besides those of the training data.
        n_jobs: Threads. Results do not depend on it.
        random_state: Seeds the held-out part and the starts.

    Attributes:
        symbols_: The known symbols, then UNKNOWN and END.
        n_states_: The number of states.
        start_, transitions_, emissions_: Probabilities, with a row for each state.
        history_: For each `n_states` tried, the held-out loss (`validation`) in nats a symbol.
    """

    def __init__(
        self,
        n_states: int | str = "auto",
        *,
        n_init: int = 3,
        alphabet: Iterable[Symbol] | None = None,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
    ) -> None:
        self.n_states = n_states
        self.n_init = n_init
        self.alphabet = alphabet
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._chosen("n_states")
        check_integer("n_init", self.n_init, high=10_000)
        thread_count(self.n_jobs)

    def _check_size(self, parts: Parts) -> None:
        k = self._sizes()[-1]
        cells = k * (k * 64 + parts.whole.n_codes * 8 + 3 * int(parts.whole.lengths.max()))
        check_memory(8 * cells, f"an HMM of {k:,} states", "Use a smaller n_states.")

    def _sizes(self) -> list[int]:
        if (n_states := self._chosen("n_states")) is None:
            return list(_SIZES)
        return [-(-n_states // 2**n) for n in reversed(range(max(1, (n_states - 1).bit_length())))]

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> np.ndarray:
        trainer = BaumWelch(parts, np.random.default_rng(seed), self.n_jobs)
        self.history_: list[dict[str, Any]] = []
        best_loss, misses = np.inf, 0
        for counts in self._grown(trainer):
            loss = trainer.held_out_loss(counts)
            self.history_.append({"n_states": len(counts.start), "validation": loss})
            if loss < best_loss - _LEAST_GAIN or self.n_states != "auto":
                best, best_loss, misses = counts, loss, 0
            elif (misses := misses + 1) == _PATIENCE:
                break
        held_out = trainer.estimate(best).log_probabilities(parts.held_out)
        self.start_, self.transitions_, self.emissions_ = trainer.finish(best)
        self.n_states_ = len(self.start_)
        return held_out

    def _grown(self, trainer: BaumWelch) -> Iterator[Counts]:
        """The best model found of each size."""
        counts, sizes = None, self._sizes()
        with progress("HMM sizes", len(sizes)) as advance:
            for size in sizes:
                starts: list[Counts] = [trainer.split(counts, size)] if counts else []
                starts += [trainer.random(size) for _ in range(self.n_init - len(starts))]
                counts = trainer.race(starts)
                advance(f"{size} states")
                yield counts

    @property
    def _hmm(self) -> HMM:
        return HMM(self.start_, self.transitions_, self.emissions_)

    def _next(self, prefixes: Corpus) -> np.ndarray:
        return self._hmm.next(prefixes)

    def _log_probabilities(self, corpus: Corpus) -> np.ndarray:
        return self._hmm.log_probabilities(corpus)

    def _reader(self, n_rows: int) -> Reader:
        return self._hmm.reader(n_rows)
