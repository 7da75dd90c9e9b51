"""Continuing sequences: at random, or in the likeliest way."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from structseq.data.corpus import MISSING, UNKNOWN_COLUMN, Corpus, Reader, Step


def draw(
    reader: Reader, n_attributes: int, max_length: int, rng: np.random.Generator
) -> list[list[int]]:
    """A random sequence of codes for each row of a new reader. UNKNOWN is never drawn."""
    probabilities = next(reader)
    n_symbols = probabilities.shape[1] - 2
    samples: list[list[int]] = [[] for _ in probabilities]
    growing = samples
    for _ in range(max_length):
        # Without UNKNOWN, the last column is END and the others keep their codes.
        cumulative = np.delete(probabilities, UNKNOWN_COLUMN, axis=1).cumsum(axis=1)
        draws = rng.random((len(growing), 1)) * cumulative[:, -1:]
        codes = (cumulative <= draws).sum(axis=1)
        rows = np.flatnonzero(codes < n_symbols)
        if not len(rows):
            break
        growing = [growing[row] for row in rows]
        for sample, code in zip(growing, codes[rows].tolist(), strict=True):
            sample.append(code)
        probabilities = reader.send(Step(rows, codes[rows], _no_levels(len(rows), n_attributes)))
    return samples


class _Guesses(NamedTuple):
    """Continuations that have not ended. Each array has an entry for each."""

    rows: np.ndarray  # of the reader
    prefixes: np.ndarray  # the number of the prefix that each continues
    scores: np.ndarray  # log-probabilities
    lengths: np.ndarray
    nodes: np.ndarray  # in the `_Trie`

    def take(self, chosen: np.ndarray) -> "_Guesses":
        return _Guesses._make(field[chosen] for field in self)

    def join(self, other: "_Guesses") -> "_Guesses":
        return _Guesses._make(map(np.concatenate, zip(self, other, strict=True)))


class _Trie:
    """Sequences of codes that share their beginnings. Node 0 is the empty one."""

    def __init__(self) -> None:
        self._parents, self._codes = [0], [0]

    def extend(self, parents: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The nodes of these sequences, each with one more code."""
        first = len(self._codes)
        self._parents += parents.tolist()
        self._codes += codes.tolist()
        return np.arange(first, len(self._codes))

    def spell(self, node: int) -> list[int]:
        codes = []
        while node:
            codes.append(self._codes[node])
            node = self._parents[node]
        return codes[::-1]


class BeamSearch:
    """The likeliest continuations of prefixes, each with END after it or cut at `max_length`.

    A guess can only lose probability as it grows, so it is dropped once a finished one is as
    likely. Fewer than 1 / p guesses of one length are likelier than p: the search is exact
    wherever the best continuation has a probability of 1 / `width` or more.
    """

    def __init__(self, width: int, max_length: int) -> None:
        self.width, self.max_length = width, max_length

    def run(
        self, new_reader: Callable[[int], Reader], corpus: Corpus, wanted: np.ndarray
    ) -> list[list[int]]:
        """The continuation of the prefix before each of the positions `wanted`.

        The reader's first rows follow the sequences, and the guesses branch off them, so all
        the prefixes of a sequence share one reading of it.
        """
        prefix_at = np.full(len(corpus.codes), -1)
        prefix_at[wanted] = np.arange(len(wanted))
        self._trie = _Trie()
        self._best_scores = np.full(len(wanted), -np.inf)
        self._best_nodes = np.zeros(len(wanted), int)

        reader = new_reader(len(corpus))
        probabilities = next(reader)
        positions = corpus.starts
        guesses = _empty_guesses(rows=np.arange(0), prefixes=np.arange(0))
        while True:
            branching = np.flatnonzero(prefix_at[positions] >= 0)
            guesses = guesses.join(_empty_guesses(branching, prefix_at[positions[branching]]))
            guesses, codes = self._advance(guesses, probabilities)
            following = np.flatnonzero(corpus.codes[positions] != corpus.end)
            positions = positions[following]
            if not len(following) and not len(codes):
                return [self._trie.spell(node) for node in self._best_nodes.tolist()]
            unknown = _no_levels(len(codes), len(corpus.scales))
            step = Step(
                rows=np.concatenate([following, guesses.rows]),
                codes=np.concatenate([corpus.codes[positions], codes]),
                levels=np.concatenate([corpus.levels[positions], unknown]),
            )
            probabilities = reader.send(step)
            positions = positions + 1
            guesses = guesses._replace(rows=len(following) + np.arange(len(codes)))

    def _advance(self, guesses: _Guesses, probabilities: np.ndarray) -> tuple[_Guesses, np.ndarray]:
        """Let each guess end, and return the extensions that may yet win, with their new codes."""
        with np.errstate(divide="ignore"):
            scores = guesses.scores[:, None] + np.log(probabilities[guesses.rows])
        is_cut = guesses.lengths == self.max_length
        self._finish(guesses, np.where(is_cut, guesses.scores, scores[:, -1]))

        scores = scores[:, :UNKNOWN_COLUMN]  # without UNKNOWN and END
        may_win = scores > self._best_scores[guesses.prefixes, None]
        parents, codes = np.nonzero(may_win & ~is_cut[:, None])
        scores = scores[parents, codes]
        kept = _best_of_each(guesses.prefixes[parents], scores, self.width)
        longer, codes = guesses.take(parents[kept]), codes[kept]
        nodes = self._trie.extend(longer.nodes, codes)
        return longer._replace(scores=scores[kept], lengths=longer.lengths + 1, nodes=nodes), codes

    def _finish(self, guesses: _Guesses, scores: np.ndarray) -> None:
        best = _best_of_each(guesses.prefixes, scores, 1)
        best = best[scores[best] > self._best_scores[guesses.prefixes[best]]]
        self._best_scores[guesses.prefixes[best]] = scores[best]
        self._best_nodes[guesses.prefixes[best]] = guesses.nodes[best]


def _empty_guesses(rows: np.ndarray, prefixes: np.ndarray) -> _Guesses:
    zeros = np.zeros(len(rows), int)
    return _Guesses(rows, prefixes, scores=np.zeros(len(rows)), lengths=zeros, nodes=zeros)


def _best_of_each(groups: np.ndarray, scores: np.ndarray, n: int) -> np.ndarray:
    """The places of the `n` highest scores in each group."""
    order = np.lexsort((-scores, groups))
    groups = groups[order]
    rank_in_group = np.arange(len(groups)) - np.searchsorted(groups, groups)
    return order[rank_in_group < n]


def _no_levels(n_rows: int, n_attributes: int) -> np.ndarray:
    return np.full((n_rows, n_attributes), MISSING, np.uint8)
