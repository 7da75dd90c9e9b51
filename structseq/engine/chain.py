"""Exact inference on linear chains, for scores of your own."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from structseq import _ext
from structseq._util.checks import check_memory
from structseq.data.sequences import Ragged
from structseq.engine.inference import Inference, check_possible


class Expectations(NamedTuple):
    """log Z of each sequence, and the gradient of their sum in the unary and edge scores."""

    log_partition: np.ndarray
    marginals: np.ndarray
    pair_marginals: np.ndarray


class BestPaths(NamedTuple):
    """The best state of every token, and each sequence's score on that path."""

    states: np.ndarray
    scores: np.ndarray


class Chain:
    """A batch of chains, where p(y) is proportional to exp(sum_t U[t, y_t] + E[t, y_{t-1}, y_t]).

    Scores are log-potentials of any size, and `-inf` forbids. Results that have a row for each
    token are flat, as `unary` is; `split` cuts them into sequences.

    Args:
        unary: `(tokens, states)`, with the sequences one after another.
        edges: `(states, states)` or `(tokens, states, states)`, as `[previous, current]`.
            The matrix of a sequence's first token is not used.
        lengths: The length of each sequence. By default there is one.
        start: `(states,)`, added at the first token of each sequence.
        end: `(states,)`, added at the last.
        n_jobs: Threads. Results do not depend on it.
        log_space: Use only the log-space recursion, and never its faster, scaled equivalent.
    """

    def __init__(
        self,
        unary: ArrayLike,
        edges: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        n_jobs: int | None = -1,
        log_space: bool = False,
    ) -> None:
        unary = _scores("unary", unary)
        if unary.ndim != 2 or unary.shape[1] == 0:
            raise ValueError(f"unary must have the shape (tokens, states), not {unary.shape}")
        n, k = self._shape = unary.shape
        edges = _scores("edges", edges, (k, k), (n, k, k))
        self._shared = edges.ndim == 2
        self._batch = batch = _batch_of(lengths, n)
        if start is not None or end is not None:
            unary = unary.copy()
            for name, scores, tokens in ("start", start, batch.firsts), ("end", end, batch.lasts):
                if scores is not None:
                    unary[tokens] += _scores(name, scores, (k,))
        scores = unary, edges.reshape(-1, k, k)
        kernel = partial(_ext.kernels.ArrayBatch, batch.offsets, batch.longest, *scores, log_space)
        self._inference = Inference(batch, kernel, k * k * (1 if self._shared else 8), n_jobs)

    def log_partition(self) -> np.ndarray:
        """log Z of each sequence; `-inf` where every path is forbidden."""
        return self._inference.log_partition()

    def marginals(self) -> np.ndarray:
        """p(y_t), as `(tokens, states)`."""
        return self._inference.marginals(self._shape[1])

    def pair_marginals(self) -> np.ndarray:
        """p(y_{t-1}, y_t), as `(tokens, states, states)`; zeros at a sequence's first token."""
        return self._expect(summed=False).pair_marginals

    def expectations(self) -> Expectations:
        """All that a gradient needs, in one pass. Pair marginals come in the shape of `edges`."""
        return self._expect(summed=self._shared)

    def viterbi(self) -> BestPaths:
        """The likeliest path of each sequence."""
        return BestPaths(*self._inference.viterbi())

    def nbest(self, n: int) -> list[list[tuple[np.ndarray, float]]]:
        """For each sequence, up to `n` of `(path, log_probability)`, best first."""
        return self._inference.nbest(n)

    def sample(self, n: int = 1, random_state: Any = None) -> np.ndarray:
        """Independent draws of every sequence's path, as `(n, tokens)`."""
        return self._inference.sample(n, np.random.default_rng(random_state))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut an array that has a row for each token into sequences."""
        return self._batch.split(values)

    def _expect(self, summed: bool) -> Expectations:
        n, k = self._shape
        n_matrices = 0 if summed else n
        check_memory(8 * n_matrices * k * k, "The pair marginals", "Use expectations().")
        log_z, marginals = np.empty(len(self._batch)), np.empty((n, k))
        by_token = np.zeros((n_matrices, k, k))

        def work(kernel: Any, start: int, stop: int) -> np.ndarray:
            pairs = np.zeros((1, k, k)) if summed else by_token
            kernel.add_pairs_to(pairs)
            kernel.marginals(start, stop, log_z, marginals, True)
            return pairs

        parts = self._inference.each_block(work)
        check_possible(log_z)
        return Expectations(log_z, marginals, np.sum(parts, axis=(0, 1)) if summed else by_token)


def _scores(name: str, values: ArrayLike, *shapes: tuple[int, ...]) -> np.ndarray:
    scores = np.ascontiguousarray(values, dtype=np.float64)
    if shapes and scores.shape not in shapes:
        wanted = " or ".join(map(str, shapes))
        raise ValueError(f"{name} must have the shape {wanted}, not {scores.shape}")
    if not scores.max(initial=0.0) < np.inf:
        where = np.argwhere(~(scores < np.inf))[0].tolist()
        raise ValueError(f"{name}{where} is {scores[*where]}; a score must be finite or -inf")
    return scores


def _batch_of(lengths: ArrayLike | None, n_tokens: int) -> Ragged:
    sizes = np.asarray([n_tokens] if lengths is None else lengths)
    if sizes.ndim != 1 or (sizes.size and sizes.dtype.kind not in "iu"):
        raise TypeError("lengths must be a list of integers, one for each sequence")
    if (sizes < 0).any():
        raise ValueError(f"lengths cannot be negative; got {sizes.min()}")
    if (total := sum(sizes.tolist())) != n_tokens:
        raise ValueError(f"lengths add up to {total}, but unary has {n_tokens} rows")
    return Ragged.of_lengths(sizes.tolist())
