"""A trained LSTM. Only making or loading one imports Keras."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.data.corpus import Corpus, Scale, find
from structseq.data.states import State, join_rows, take_rows
from structseq.neural.lstm.design import Dropout, NetworkDesign
from structseq.predictors.models.base import CodeModel

if TYPE_CHECKING:
    from structseq.neural.lstm.inference import NetworkRunner


@dataclass(frozen=True, eq=False)
class NetworkModel(CodeModel):
    """A file holds the network's design and its weights, from which it is built again."""

    inference: "NetworkRunner"
    dropout: Dropout

    def next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        return self.inference.next(corpus, positions)

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        return self.inference.log_probabilities(corpus)

    def blank(self, n_rows: int) -> State:
        return self.inference.blank(n_rows)

    def advance(self, state: State, codes: np.ndarray, levels: np.ndarray) -> State:
        return self.inference.advance(state, codes, levels)

    def distribution(self, state: State) -> np.ndarray:
        return self.inference.distribution(state)

    def state_before(self, corpus: Corpus, wanted: np.ndarray) -> State:
        sequences, counts = np.unique(np.searchsorted(corpus.ends, wanted), return_counts=True)
        positions, lasts = corpus.starts[sequences], wanted[np.cumsum(counts) - 1]
        state, kept, places = self.blank(len(positions)), [], []
        while True:
            found, reached = find(wanted, positions)
            if len(reached):
                kept.append(take_rows(state, found))
                places.append(reached)
            if not (going_on := positions < lasts).any():
                return take_rows(join_rows(kept), np.argsort(np.concatenate(places)))
            positions, lasts = positions[going_on], lasts[going_on]
            state = take_rows(state, going_on)
            state = self.advance(state, corpus.codes[positions], corpus.levels[positions])
            positions = positions + 1

    def _to_fields(self) -> dict[str, Any]:
        return {
            "design": vars(self.inference.design),
            "dropout": self.dropout._asdict(),
            "weights": self.inference.network.model.get_weights(),
        }

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        from structseq.neural.lstm.inference import NetworkRunner
        from structseq.neural.lstm.networks import Network

        design, dropout = NetworkDesign(**fields["design"]), Dropout(**fields["dropout"])
        design = replace(design, scales=tuple(map(Scale._make, design.scales)))
        if design.multiplications > 2 * sum(each.size for each in fields["weights"]):
            raise InputError("the network is larger than its weights")
        network = Network(design, dropout)
        network.model.set_weights(fields["weights"])
        return cls(NetworkRunner(network), dropout)
