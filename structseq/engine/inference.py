"""Queries on a batch of chains, spread over threads, whatever supplies the scores."""

import heapq
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq._util.errors import InputError
from structseq._util.parallel import map_threads
from structseq.data.sequences import Ragged

if TYPE_CHECKING:
    from structseq._ext.portable import Batch

Kernel = TypeVar("Kernel")
ChainKernel = TypeVar("ChainKernel", bound="Batch")
Result = TypeVar("Result")

TOKEN_OVERHEAD = 200  # operations that a token costs, however few the states

_BLOCK_WORK = 2**21  # a millisecond or two: long beside a thread switch, short beside Ctrl-C
_LEAST_BLOCK = 256  # tokens; each block pays once for exp(edges) and its transpose


class BestPaths(NamedTuple):
    """The best state of every token, and each sequence's score on that path."""

    states: np.ndarray
    scores: np.ndarray


class Detours(NamedTuple):
    """Arrays of (tokens, states), about the best path that has that state at that token."""

    regrets: np.ndarray  # what it scores less than the best of all; inf if there is none
    before: np.ndarray  # its state at the token before
    after: np.ndarray


class Inference(Generic[Kernel]):
    """Runs kernels, one for each thread, over blocks of sequences that depend on the data alone.

    `cost` is a rough count of the operations on one token.
    """

    def __init__(
        self, batch: Ragged, new_kernel: Callable[[], Kernel], cost: float, n_jobs: int | None
    ) -> None:
        self.batch, self.new_kernel, self.cost, self.n_jobs = batch, new_kernel, cost, n_jobs
        n_tokens = _BLOCK_WORK / (cost + TOKEN_OVERHEAD)
        if n_tokens < _LEAST_BLOCK:
            n_tokens = min(64 * n_tokens, _LEAST_BLOCK)
        self._block_size = int(n_tokens) + 1
        self._blocks = batch.blocks(self._block_size)
        self._idle: list[Kernel] = []

    def each_block(
        self, work: Callable[[Kernel, int, int], Result], part: Ragged | None = None
    ) -> list[Result]:
        """`work(kernel, start, stop)` for every block of the batch, or of a `part` of it."""

        def run(block: tuple[int, int]) -> Result:
            try:
                kernel = self._idle.pop()
            except IndexError:
                kernel = self.new_kernel()
            try:
                return work(kernel, *block)
            finally:
                self._idle.append(kernel)

        blocks = self._blocks if part is None else part.blocks(self._block_size)
        return map_threads(run, blocks, self.n_jobs)

    def accumulate(
        self, work: Callable[[Kernel, int, int], object], part: Ragged | None = None
    ) -> list[Kernel]:
        """As `each_block`, for kernels that keep a sum. Returns those that took part."""

        def work_and_tell(kernel: Kernel, start: int, stop: int) -> Kernel:
            work(kernel, start, stop)
            return kernel

        return list(dict.fromkeys(self.each_block(work_and_tell, part)))

    def log_partition(self: "Inference[ChainKernel]") -> np.ndarray:
        log_z = np.empty(len(self.batch))
        self.each_block(lambda kernel, start, stop: kernel.marginals(start, stop, log_z))
        return log_z

    def marginals(self: "Inference[ChainKernel]", n_columns: int) -> np.ndarray:
        log_z, out = np.empty(len(self.batch)), np.empty((self.batch.n_tokens, n_columns))
        self.each_block(lambda kernel, start, stop: kernel.marginals(start, stop, log_z, out))
        check_possible(log_z)
        return out

    def filtered(self: "Inference[ChainKernel]", n_states: int) -> np.ndarray:
        log_z, out = np.empty(len(self.batch)), np.empty((self.batch.n_tokens, n_states))
        self.each_block(lambda kernel, start, stop: kernel.filtered(start, stop, log_z, out))
        check_possible(log_z)
        return out

    def detours(self: "Inference[ChainKernel]", n_states: int) -> Detours:
        """Of a batch of one sequence, which has a path."""
        shape = self.batch.n_tokens, n_states
        found = Detours(np.empty(shape), np.zeros(shape, np.int32), np.zeros(shape, np.int32))
        if self.batch.n_tokens:
            self.new_kernel().detours(0, *found)
        return found

    def viterbi(self: "Inference[ChainKernel]") -> BestPaths:
        scores, states = np.empty(len(self.batch)), np.empty(self.batch.n_tokens, np.int32)
        self.each_block(lambda kernel, start, stop: kernel.viterbi(start, stop, scores, states))
        check_possible(scores)
        return BestPaths(states, scores)

    def sample(self: "Inference[ChainKernel]", n: int, rng: "np.random.Generator") -> np.ndarray:
        check_integer("n", n)
        check_memory(12 * n * self.batch.n_tokens, f"{n} samples", "Ask for fewer at a time.")
        return self.sample_with(rng.random((n, self.batch.n_tokens)))

    def sample_with(self: "Inference[ChainKernel]", uniforms: np.ndarray) -> np.ndarray:
        """A path for each row of `uniforms`, which has a number from 0 to 1 for each token."""
        log_z, paths = np.empty(len(self.batch)), np.empty(uniforms.shape, np.int32)
        self.each_block(
            lambda kernel, start, stop: kernel.sample(start, stop, log_z, uniforms, paths)
        )
        check_possible(log_z)
        return paths

    def nbest(self: "Inference[ChainKernel]", n: int) -> list[list[tuple[np.ndarray, float]]]:
        check_integer("n", n)
        kernel, found = self.new_kernel(), []
        for sequence, length in enumerate(self.batch.lengths.tolist()):
            best, log_z = kernel.start_search(sequence)
            check_possible(np.array([log_z]), sequence)
            found.append(_best_paths(kernel, length, min(best - log_z, 0.0), n))
        return found


class _Turn(NamedTuple):
    """A path that follows path `parent` from its end, and leaves it for `state` at `position`."""

    cost: float  # -log p
    parent: int
    position: int
    state: int


def _best_paths(
    kernel: "Batch", length: int, best: float, n: int
) -> list[tuple[np.ndarray, float]]:
    # Read from its end, every path follows a better one, turns off it at some position, and
    # from there takes the best way back to the start. So each path found proposes its turns.
    paths: list[np.ndarray] = []
    log_probabilities: list[float] = []
    turns = [_Turn(cost=-best, parent=-1, position=length, state=0)]
    worst = math.inf  # a turn that costs more will never be taken
    while turns and len(paths) < n:
        turn = heapq.heappop(turns)
        if paths:
            path = paths[turn.parent].copy()
            path[turn.position] = turn.state
        else:
            path = np.empty(length, np.int32)
        regrets = kernel.complete(path, turn.position)
        if not paths:
            n_paths = min(n, regrets.shape[1] ** min(length, 64))
            check_memory(n_paths * (600 + 12 * length), f"the {n:,} best", "Ask for fewer.")
        if len(turns) > 2 * n:  # only so many can still be taken, and a sorted list is a heap
            turns = heapq.nsmallest(n - len(paths), turns)
            worst = turns[-1].cost
        regrets = np.where(turn.cost + regrets <= worst, regrets, np.inf)
        for position, state in _least(regrets, n - len(paths) - 1):
            cost = turn.cost + float(regrets[position, state])
            heapq.heappush(turns, _Turn(cost, len(paths), position, state))
        paths.append(path)
        log_probabilities.append(-turn.cost)
    return list(zip(paths, log_probabilities, strict=True))


def _least(matrix: np.ndarray, n: int) -> list[tuple[int, int]]:
    """The places of up to n of the least finite entries."""
    flat = matrix.ravel()
    places = np.argpartition(flat, n)[:n] if n < flat.size else np.arange(flat.size)
    return [divmod(place, matrix.shape[1]) for place in places[flat[places] < np.inf].tolist()]


def check_possible(scores: np.ndarray, first: int = 0) -> None:
    """Refuse sequences whose log Z or best score is not finite."""
    if not all(map(math.isfinite, scores.tolist())):  # quicker than NumPy for one sequence
        bad = int(np.argmin(np.isfinite(scores)))
        cause = "every path is forbidden" if scores[bad] < 0 else "the scores overflow"
        raise InputError(f"sequence {first + bad} has no labelling: {cause}")
