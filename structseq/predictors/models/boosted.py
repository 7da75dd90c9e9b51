"""Trees over a summary of the prefix, which correct a bigram model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from structseq.data.corpus import Corpus, Reader, Scale
from structseq.predictors.models.base import CodeModel
from structseq.predictors.models.forest import Forest
from structseq.predictors.models.summaries import Summaries

_BLOCK_CELLS = 2**22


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

    def _log_distributions(self, rows: np.ndarray, previous: np.ndarray) -> np.ndarray:
        return log_softmax(self.log_bigrams[previous] + self.forest.scores(rows), axis=1)

    def next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        rows = self.summaries.of(corpus)[positions]
        return np.exp(self._log_distributions(rows, corpus.previous[positions]))

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        rows = self.summaries.of(corpus)
        result = np.empty(len(rows))
        n_rows = max(1, _BLOCK_CELLS // corpus.n_codes)
        for first in range(0, len(rows), n_rows):
            block = slice(first, first + n_rows)
            logs = self._log_distributions(rows[block], corpus.previous[block])
            result[block] = logs[np.arange(len(logs)), corpus.codes[block]]
        return result

    def reader(self, n_rows: int) -> Reader:
        rows, previous = self.summaries.blank(n_rows), np.full(n_rows, len(self.log_bigrams) - 1)
        while True:
            step = yield np.exp(self._log_distributions(rows, previous))
            rows, previous = (
                self.summaries.after(rows[step.rows], step.codes, step.levels),
                step.codes,
            )
