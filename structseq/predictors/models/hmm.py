"""A hidden Markov model of codes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from structseq.data.corpus import Corpus, State, find
from structseq.engine.chain import Chain
from structseq.predictors.models.base import CodeModel

_RUN = 2**18  # positions filtered at once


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

    def next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        kept = np.empty((len(positions), len(self.start)))
        for reached, beliefs in self._filter(corpus):
            found, places = find(positions, reached)
            kept[places] = beliefs[found]
        return kept @ self.emissions

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        probabilities = np.empty(len(corpus.codes))
        first = 0
        for run in corpus.runs(_RUN):
            for positions, beliefs in self._filter(run):
                joint = beliefs * self.emissions.T[run.codes[positions]]
                probabilities[first + positions] = joint.sum(axis=1)
            first += len(run.codes)
        return np.log(probabilities)

    def blank(self, n_rows: int) -> State:
        return (np.tile(self.start, (n_rows, 1)),)

    def advance(self, state: State, codes: np.ndarray, levels: np.ndarray) -> State:
        return (self._update(state[0], codes),)

    def distribution(self, state: State) -> np.ndarray:
        return state[0] @ self.emissions

    def _filter(self, corpus: Corpus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """At each time, the positions and the beliefs of the sequences that have not ended."""
        positions = corpus.starts
        beliefs = np.tile(self.start, (len(positions), 1))
        while len(positions):
            yield positions, beliefs
            codes = corpus.codes[positions]
            going_on = codes != corpus.end
            positions = positions[going_on] + 1
            beliefs = self._update(beliefs[going_on], codes[going_on])

    def _update(self, beliefs: np.ndarray, codes: np.ndarray) -> np.ndarray:
        joint = beliefs * self.emissions.T[codes]
        return (joint / joint.sum(axis=1, keepdims=True)) @ self.transitions
