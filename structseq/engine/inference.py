"""Queries on a batch of chains, spread over threads, whatever supplies the scores."""

import heapq
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq._util.parallel import map_threads
from structseq.data.sequences import Ragged

Result = TypeVar("Result")

_BLOCK_WORK = 2**21  # a millisecond or two: long beside a thread switch, short beside Ctrl-C


class Inference:
    """Runs kernels, one for each thread, over blocks of sequences that depend on the data alone.

    `cost` is a rough count of the operations on one token.
    """

    def __init__(
        self, batch: Ragged, new_kernel: Callable[[], Any], cost: float, n_jobs: int | None
    ) -> None:
        self.batch, self.new_kernel, self.n_jobs = batch, new_kernel, n_jobs
        # With many states, blocks grow: each pays once for exp(edges) and its transpose.
        n_tokens = _BLOCK_WORK / (cost + 200)
        self.block_size = int(max(n_tokens, min(64 * n_tokens, 256))) + 1
        self.blocks = batch.blocks(self.block_size)
        self.idle: list[Any] = []

    def each_block(
        self, work: Callable[[Any, int, int], Result], part: Ragged | None = None
    ) -> list[Result]:
        """`work(kernel, start, stop)` for every block of the batch, or of a `part` of it."""

        def run(block: tuple[int, int]) -> Result:
            try:
                kernel = self.idle.pop()
            except IndexError:
                kernel = self.new_kernel()
            try:
                return work(kernel, *block)
            finally:
                self.idle.append(kernel)

        return map_threads(run, part.blocks(self.block_size) if part else self.blocks, self.n_jobs)

    def log_partition(self) -> np.ndarray:
        log_z = np.empty(len(self.batch))
        self.each_block(lambda kernel, start, stop: kernel.marginals(start, stop, log_z))
        return log_z

    def marginals(self, n_columns: int) -> np.ndarray:
        log_z, out = np.empty(len(self.batch)), np.empty((self.batch.n_tokens, n_columns))
        self.each_block(lambda kernel, start, stop: kernel.marginals(start, stop, log_z, out))
        check_possible(log_z)
        return out

    def viterbi(self) -> tuple[np.ndarray, np.ndarray]:
        scores, paths = np.empty(len(self.batch)), np.empty(self.batch.n_tokens, np.int32)
        self.each_block(lambda kernel, start, stop: kernel.viterbi(start, stop, scores, paths))
        check_possible(scores)
        return paths, scores

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        check_integer("n", n)
        check_memory(12 * n * self.batch.n_tokens, f"{n} samples", "Ask for fewer at a time.")
        uniforms = rng.random((n, self.batch.n_tokens))
        log_z, paths = np.empty(len(self.batch)), np.empty(uniforms.shape, np.int32)
        self.each_block(lambda kernel, *block: kernel.sample(*block, log_z, uniforms, paths))
        check_possible(log_z)
        return paths

    def nbest(self, n: int) -> list[list[tuple[np.ndarray, float]]]:
        check_integer("n", n)
        kernel, found = self.new_kernel(), []
        for sequence, length in enumerate(self.batch.lengths.tolist()):
            best, log_z = kernel.start_search(sequence)
            check_possible(np.array([log_z]), sequence)
            found.append(_best_paths(kernel, length, min(best - log_z, 0.0), n))
        return found


def _best_paths(kernel: Any, length: int, best: float, n: int) -> list[tuple[np.ndarray, float]]:
    # Read from its end, every path follows a better one, turns off it at some position, and
    # from there takes the best way back to the start. So each path found proposes its turns.
    found: list[tuple[np.ndarray, float]] = []
    turns = [(-best, -1, length, 0)]  # (-log p, the path followed, position, state)
    while turns and len(found) < n:
        cost, parent, position, state = heapq.heappop(turns)
        path = found[parent][0].copy() if found else np.empty(length, np.int32)
        path[position : position + 1] = state
        regrets = kernel.complete(path, position)
        flat, wanted = regrets.ravel(), n - len(found) - 1
        cheapest = (
            np.argpartition(flat, wanted)[:wanted] if wanted < flat.size else range(flat.size)
        )
        for turn in cheapest:
            if flat[turn] < np.inf:
                position, state = divmod(int(turn), regrets.shape[1])
                heapq.heappush(turns, (cost + float(flat[turn]), len(found), position, state))
        found.append((path, -cost))
    return found


def check_possible(scores: np.ndarray, first: int = 0) -> None:
    """Refuse sequences whose log Z or best score is not finite."""
    if not all(map(math.isfinite, scores.tolist())):  # quicker than NumPy for one sequence
        bad = int(np.argmin(np.isfinite(scores)))
        cause = "every path is forbidden" if scores[bad] < 0 else "the scores overflow"
        raise ValueError(f"sequence {first + bad} has no labelling: {cause}")
