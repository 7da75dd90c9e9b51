"""A weighted mean of models."""

from dataclasses import dataclass

import numpy as np

from structseq.data.corpus import Corpus
from structseq.data.states import State
from structseq.predictors.models.base import CodeModel


@dataclass(frozen=True, eq=False)
class MixtureModel(CodeModel):
    members: tuple[CodeModel, ...]
    weights: np.ndarray

    def next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        return self._mix([member.next(corpus, positions) for member in self.members])

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        return self.mix_logs([member.log_probabilities(corpus) for member in self.members])

    def state_before(self, corpus: Corpus, wanted: np.ndarray) -> State:
        return tuple(member.state_before(corpus, wanted) for member in self.members)

    def blank(self, n_rows: int) -> State:
        return tuple(member.blank(n_rows) for member in self.members)

    def advance(self, state: State, codes: np.ndarray, levels: np.ndarray) -> State:
        pairs = zip(self.members, state, strict=True)
        return tuple(member.advance(own, codes, levels) for member, own in pairs)

    def distribution(self, state: State) -> np.ndarray:
        pairs = zip(self.members, state, strict=True)
        return self._mix([member.distribution(own) for member, own in pairs])

    def _mix(self, probabilities: list[np.ndarray]) -> np.ndarray:
        first, *others = map(np.multiply, self.weights, probabilities)
        return sum(others, first)

    def mix_logs(self, logs: list[np.ndarray]) -> np.ndarray:
        return np.logaddexp.reduce(np.log(self.weights)[:, None] + logs)
