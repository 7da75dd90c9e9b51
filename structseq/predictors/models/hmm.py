"""A hidden Markov model of codes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from structseq.data.corpus import Corpus
from structseq.data.states import State
from structseq.engine.chain import Chain
from structseq.predictors.models.base import CodeModel

_RUN = 2**13  # positions filtered at once


@dataclass(frozen=True, eq=False)
class HMM(CodeModel):
    """Probabilities. A belief is the distribution of the state that emits the next code."""

    start: np.ndarray
    transitions: np.ndarray
    emissions: np.ndarray

    def chain(self, corpus: Corpus, n_jobs: int | None) -> Chain:
        """The chain whose Z, for each sequence, is its probability."""
        unary = np.log(self.emissions.T)[corpus.codes]
        unary[~corpus.taught] = 0  # any code may have come there
        unary[corpus.starts] += np.log(self.start)
        return Chain(unary, np.log(self.transitions), corpus.lengths, n_jobs=n_jobs)

    def state_before(self, corpus: Corpus, wanted: np.ndarray) -> State:
        kept = np.empty((len(wanted), len(self.start)))
        for first, beliefs in self._filter(corpus):
            places = slice(*np.searchsorted(wanted, [first, first + len(beliefs)]))
            kept[places] = beliefs[wanted[places] - first]
        return (kept,)

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        probabilities = np.empty(len(corpus.codes))
        for first, beliefs in self._filter(corpus):
            run = slice(first, first + len(beliefs))
            probabilities[run] = np.einsum("ij,ij->i", beliefs, self.emissions.T[corpus.codes[run]])
        return np.log(probabilities)

    def blank(self, n_rows: int) -> State:
        return (np.tile(self.start, (n_rows, 1)),)

    def advance(self, state: State, codes: np.ndarray, levels: np.ndarray) -> State:
        joint = state[0] * self.emissions.T[codes]
        return ((joint / joint.sum(axis=1, keepdims=True)) @ self.transitions,)

    def distribution(self, state: State) -> np.ndarray:
        return state[0] @ self.emissions

    def _filter(self, corpus: Corpus) -> Iterator[tuple[int, np.ndarray]]:
        """The belief before each position, in runs, each with its first position."""
        belief, log_emissions = self.start, np.log(self.emissions.T)
        for first in range(0, len(corpus.codes), _RUN):
            codes = corpus.codes[first : first + _RUN]
            starts = np.flatnonzero(codes == corpus.end) + 1
            unary = log_emissions[np.append(codes, corpus.end)]  # the next run's first position
            unary[0] += np.log(belief)
            unary[starts] += np.log(self.start)
            lengths = np.diff(starts, prepend=0, append=len(unary))
            filtered = Chain(unary, np.log(self.transitions), lengths, n_jobs=1).filtered()
            beliefs = np.vstack([belief, filtered[:-1] @ self.transitions])
            beliefs[starts] = self.start
            yield first, beliefs[:-1]
            belief = beliefs[-1]
