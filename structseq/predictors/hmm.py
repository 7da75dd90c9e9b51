"""Hidden Markov models of sequences."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq._util.files import PathLike
from structseq._util.parallel import thread_count
from structseq._util.progress import progress
from structseq._util.seeds import Seed
from structseq.data.corpus import Parts
from structseq.data.symbols import Symbol
from structseq.predictors.base import Predictor
from structseq.predictors.models.base import Learnt
from structseq.predictors.models.hmm import HMM
from structseq.predictors.training.baum_welch import BaumWelch, Counts, Winner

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
        stop_reason_: Why EM stopped at that size: "converged" when the held-out loss no longer
            fell, or "budget" when its fixed amount of arithmetic was spent.
        size_reason_: Why there are no more states: "given", "validation" when more did not
            help, or "limit" when the largest size still did, and a larger `n_states` may.
        history_: For each `n_states` tried, the held-out loss (`validation`) in nats a symbol,
            and the `stop_reason`.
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

    @property
    def start_(self) -> np.ndarray:
        """Each state's probability at the start."""
        return self._model(HMM).start

    @property
    def transitions_(self) -> np.ndarray:
        """p(next state | state), with a row for each state."""
        return self._model(HMM).transitions

    @property
    def emissions_(self) -> np.ndarray:
        """p(symbol | state), with a row for each state."""
        return self._model(HMM).emissions

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._chosen("n_states")
        check_integer("n_init", self.n_init, high=10_000)
        thread_count(self.n_jobs)

    def _check_size(self, parts: Parts) -> None:
        n_states, longest = self._sizes()[-1], int(parts.whole.lengths.max())
        cells = n_states * (64 * n_states + 8 * parts.whole.n_codes + 3 * longest)
        check_memory(8 * cells, f"an HMM of {n_states:,} states", "Use a smaller n_states.")

    def _sizes(self) -> list[int]:
        """The numbers of states to grow through, each about twice the one before."""
        n_states = self._chosen("n_states")
        if n_states is None:
            return list(_SIZES)
        sizes = [n_states]
        while sizes[0] > 2:
            sizes.insert(0, math.ceil(sizes[0] / 2))
        return sizes

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> Learnt:
        trainer = BaumWelch(parts, np.random.default_rng(seed), self.n_jobs)
        history: list[dict[str, Any]] = []
        best_loss, misses = np.inf, 0
        for winner in self._grown(trainer):
            loss = trainer.held_out_loss(winner.counts)
            n_states = len(winner.counts.start)
            history.append(
                {"n_states": n_states, "validation": loss, "stop_reason": winner.stop_reason}
            )
            if loss < best_loss - _LEAST_GAIN or self.n_states != "auto":
                best, best_loss, misses = winner, loss, 0
            else:
                misses += 1
                if misses == _PATIENCE:
                    break
        size_reason = "validation" if misses else "limit"
        held_out = trainer.estimate(best.counts).log_probabilities(parts.held_out)
        hmm = trainer.finish(best.counts)
        facts = {
            "n_states_": len(hmm.start),
            "stop_reason_": best.stop_reason,
            "size_reason_": size_reason if self.n_states == "auto" else "given",
            "history_": history,
        }
        return Learnt(hmm, held_out, facts)

    def _grown(self, trainer: BaumWelch) -> Iterator[Winner]:
        """The best model found of each size."""
        winner, sizes = None, self._sizes()
        with progress("HMM sizes", len(sizes)) as advance:
            for size in sizes:
                starts: list[Counts] = []
                if winner is not None:
                    starts.append(trainer.split(winner.counts, size))
                while len(starts) < self.n_init:
                    starts.append(trainer.random(size))
                winner = trainer.race(starts)
                advance(f"{size} states")
                yield winner
