"""A weighted mean of models."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from structseq.data.corpus import Corpus, Reader
from structseq.predictors.models.base import CodeModel


@dataclass(frozen=True, eq=False)
class MixtureModel(CodeModel):
    members: tuple[CodeModel, ...]
    weights: np.ndarray

    def next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        return self._mix([member.next(corpus, positions) for member in self.members])

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        return self.mix_logs([member.log_probabilities(corpus) for member in self.members])

    def reader(self, n_rows: int) -> Reader:
        readers = [member.reader(n_rows) for member in self.members]
        step = yield self._mix([next(reader) for reader in readers])
        while True:
            step = yield self._mix([reader.send(step) for reader in readers])

    def _mix(self, probabilities: list[np.ndarray]) -> np.ndarray:
        return np.tensordot(self.weights, probabilities, axes=1)

    def mix_logs(self, logs: list[np.ndarray]) -> np.ndarray:
        return logsumexp(logs, b=self.weights[:, None], axis=0)
