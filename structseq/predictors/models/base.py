"""What a predictor's model must offer."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from structseq.data.corpus import Corpus, Reader
from structseq.storage import Stored


class CodeModel(Stored, ABC):
    """p(code | the earlier events of its sequence). It never changes, and has no symbols."""

    @abstractmethod
    def next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        """The distribution over codes at some ascending positions: (positions, codes)."""

    @abstractmethod
    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        """The log-probability of the code at each position."""

    @abstractmethod
    def reader(self, n_rows: int) -> Reader:
        """Read `n_rows` sequences side by side, one code at a time."""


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
