"""What a predictor's model must offer."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from structseq.data.corpus import Corpus
from structseq.data.states import State
from structseq.storage import Stored

BLOCK_CELLS = 2**22  # probabilities that are held at once


class CodeModel(Stored, ABC):
    """p(code | the earlier events of its sequence). It never changes, and has no symbols."""

    def next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        """The distribution over codes at some ascending positions: (positions, codes)."""
        return self.distribution(self.state_before(corpus, positions))

    @abstractmethod
    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        """The log-probability of the code at each position."""

    @abstractmethod
    def blank(self, n_rows: int) -> State:
        """The state of so many empty prefixes. Its size never grows."""

    @abstractmethod
    def advance(self, state: State, codes: np.ndarray, levels: np.ndarray) -> State:
        """The state after one more event in each row."""

    @abstractmethod
    def distribution(self, state: State) -> np.ndarray:
        """Of the code that comes next in each row: (rows, codes)."""

    @abstractmethod
    def state_before(self, corpus: Corpus, wanted: np.ndarray) -> State:
        """The state of the prefix before each of some ascending positions."""


class Learnt(NamedTuple):
    """What training gives.

    Attributes:
        held_out: The log-probability of each held-out position. These come from before the model
            learnt from that part, so a mixture can trust them.
        facts: The estimator's attributes that describe the training, such as `history_`.
    """

    model: CodeModel
    held_out: np.ndarray
    facts: dict[str, Any]
