"""Trees over a summary of the prefix, which correct a bigram model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from structseq.data.corpus import Corpus, Scale
from structseq.data.states import State
from structseq.predictors.models.base import BLOCK_CELLS, CodeModel
from structseq.predictors.models.forest import Forest, softmax
from structseq.predictors.models.summaries import Summaries


@dataclass(frozen=True, eq=False)
class BoostedModel(CodeModel):
    """`commonest` and `scales` are those of its `Summaries`; `log_bigrams` is (previous, code)."""

    commonest: np.ndarray
    scales: tuple[tuple[int, bool], ...]
    log_bigrams: np.ndarray
    forest: Forest

    @cached_property
    def summaries(self) -> Summaries:
        scales = tuple(map(Scale._make, self.scales))
        return Summaries(self.commonest, len(self.log_bigrams), scales)

    def state_before(self, corpus: Corpus, wanted: np.ndarray) -> State:
        return self.summaries.of(corpus)[wanted], corpus.previous[wanted]

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        rows = self.summaries.of(corpus)
        result = np.empty(len(rows))
        n_rows = max(1, BLOCK_CELLS // corpus.n_codes)
        for first in range(0, len(rows), n_rows):
            block = slice(first, first + n_rows)
            p = self.distribution((rows[block], corpus.previous[block]))
            result[block] = np.log(p[np.arange(len(p)), corpus.codes[block]])
        return result

    def blank(self, n_rows: int) -> State:
        return self.summaries.blank(n_rows), np.full(n_rows, len(self.log_bigrams) - 1)

    def advance(self, state: State, codes: np.ndarray, levels: np.ndarray) -> State:
        return self.summaries.after(state[0], codes, levels), codes

    def distribution(self, state: State) -> np.ndarray:
        rows, previous = state
        return softmax(self.log_bigrams[previous] + self.forest.scores(rows))
