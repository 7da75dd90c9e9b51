"""Exact inference on linear chains, for scores of your own."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from structseq import _ext
from structseq._util.checks import check_memory
from structseq._util.errors import InputError, InputTypeError
from structseq.data.sequences import Ragged
from structseq.engine.inference import BestPaths, Inference, check_possible

if TYPE_CHECKING:
    from structseq._ext.portable import ArrayBatch
    from structseq._util.seeds import Seed  # which loads NumPy's generators

_COST_OF_EXP = 8  # in multiplications; edges that differ by token need one for every entry


class Expectations(NamedTuple):
    """log Z of each sequence, and the gradient of their sum in the unary and edge scores."""

    log_partition: np.ndarray
    marginals: np.ndarray
    pair_marginals: np.ndarray


class Chain:
    """A batch of chains, where p(y) is proportional to exp(sum_t U[t, y_t] + E[t, y_{t-1}, y_t]).

    Scores are log-potentials, and `-inf` forbids. Results that have a row for each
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
        unary = _as_scores("unary", unary)
        if unary.ndim != 2 or unary.shape[1] == 0:
            raise InputError(f"unary must have the shape (tokens, states), not {unary.shape}")
        n_tokens, n_states = unary.shape
        matrix = (n_states, n_states)
        edges = _as_scores("edges", edges, shapes=[matrix, (n_tokens, *matrix)])
        batch = _batch_of(lengths, n_tokens)

        if start is not None or end is not None:
            unary = unary.copy()
        if start is not None:
            unary[batch.firsts] += _as_scores("start", start, shapes=[(n_states,)])
        if end is not None:
            unary[batch.lasts] += _as_scores("end", end, shapes=[(n_states,)])

        self._batch, self._n_states = batch, n_states
        self._shares_edges = edges.ndim == 2
        new_kernel = partial(
            _ext.kernels.ArrayBatch,
            offsets=batch.offsets,
            longest=batch.longest,
            unary=unary,
            edges=edges.reshape(-1, n_states, n_states),
            log_space=log_space,
        )
        cost = n_states**2
        if not self._shares_edges:
            cost *= _COST_OF_EXP
        self._inference = Inference(batch, new_kernel, cost, n_jobs)

    def log_partition(self) -> np.ndarray:
        """log Z of each sequence; `-inf` where every path is forbidden."""
        return self._inference.log_partition()

    def marginals(self) -> np.ndarray:
        """p(y_t), as `(tokens, states)`."""
        return self._inference.marginals(self._n_states)

    def filtered(self) -> np.ndarray:
        """p(y_t) given only the scores up to t, as `(tokens, states)`: the forward algorithm."""
        return self._inference.filtered(self._n_states)

    def pair_marginals(self) -> np.ndarray:
        """p(y_{t-1}, y_t), as `(tokens, states, states)`; zeros at a sequence's first token."""
        return self._pairs_by_token().pair_marginals

    def expectations(self) -> Expectations:
        """All that a gradient needs, in one pass. Pair marginals come in the shape of `edges`."""
        if self._shares_edges:
            return self._pairs_in_total()
        return self._pairs_by_token()

    def viterbi(self) -> BestPaths:
        """The likeliest path of each sequence."""
        return self._inference.viterbi()

    def nbest(self, n: int) -> list[list[tuple[np.ndarray, float]]]:
        """For each sequence, up to `n` of `(path, log_probability)`, best first."""
        return self._inference.nbest(n)

    def sample(self, n: int = 1, random_state: "Seed" = None) -> np.ndarray:
        """Independent draws of every sequence's path, as `(n, tokens)`."""
        return self._inference.sample(n, np.random.default_rng(random_state))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut an array that has a row for each token into sequences."""
        return self._batch.split(values)

    def _pairs_by_token(self) -> Expectations:
        result = self._blank_expectations(self._batch.n_tokens)

        def work(kernel: "ArrayBatch", start: int, stop: int) -> None:
            _expect(kernel, start, stop, result, result.pair_marginals)

        self._inference.each_block(work)
        check_possible(result.log_partition)
        return result

    def _pairs_by_sequence(self) -> Expectations:
        """With the pairs summed within each sequence, for a layer's gradient of each."""
        result = self._blank_expectations(len(self._batch))

        def work(kernel: "ArrayBatch", start: int, stop: int) -> None:
            for sequence in range(start, stop):
                pairs = result.pair_marginals[sequence : sequence + 1]
                _expect(kernel, sequence, sequence + 1, result, pairs)

        self._inference.each_block(work)
        check_possible(result.log_partition)
        return result

    def _pairs_in_total(self) -> Expectations:
        result = self._blank_expectations(1)

        def work(kernel: "ArrayBatch", start: int, stop: int) -> np.ndarray:
            pairs = np.zeros_like(result.pair_marginals)
            _expect(kernel, start, stop, result, pairs)
            return pairs[0]

        # Each block has its own sum. They are added in order, so threads cannot change a bit.
        total = np.sum(self._inference.each_block(work), axis=0)
        check_possible(result.log_partition)
        return result._replace(pair_marginals=total)

    def _blank_expectations(self, n_matrices: int) -> Expectations:
        n_states = self._n_states
        check_memory(8 * n_matrices * n_states**2, "The pair marginals", "Use expectations().")
        return Expectations(
            log_partition=np.empty(len(self._batch)),
            marginals=np.empty((self._batch.n_tokens, n_states)),
            pair_marginals=np.zeros((n_matrices, n_states, n_states)),
        )


def _expect(
    kernel: "ArrayBatch", start: int, stop: int, result: Expectations, pairs: np.ndarray
) -> None:
    """Fill `result` for some sequences. `pairs` is one matrix for them all, or one for a token."""
    kernel.add_pairs_to(pairs)
    kernel.marginals(start, stop, result.log_partition, result.marginals, with_pairs=True)


def _as_scores(name: str, values: ArrayLike, shapes: Sequence[tuple[int, ...]] = ()) -> np.ndarray:
    scores = np.ascontiguousarray(values, dtype=np.float64)
    if shapes and scores.shape not in shapes:
        wanted = " or ".join(map(str, shapes))
        raise InputError(f"{name} must have the shape {wanted}, not {scores.shape}")
    if not scores.max(initial=0.0) < np.inf:  # a NaN fails this too
        where = np.argwhere(~(scores < np.inf))[0].tolist()
        raise InputError(f"{name}{where} is {scores[*where]}; a score must be finite or -inf")
    return scores


def _batch_of(lengths: ArrayLike | None, n_tokens: int) -> Ragged:
    if lengths is None:
        return Ragged.of_lengths([n_tokens])
    sizes = np.asarray(lengths)
    if sizes.ndim != 1 or (sizes.size and sizes.dtype.kind not in "iu"):
        raise InputTypeError("lengths must be a list of integers, one for each sequence")
    if (sizes < 0).any():
        raise InputError(f"lengths cannot be negative; got {sizes.min()}")
    total = sum(sizes.tolist())  # Python's integers cannot overflow
    if total != n_tokens:
        raise InputError(f"lengths add up to {total}, but unary has {n_tokens} rows")
    return Ragged.of_lengths(sizes.tolist())
