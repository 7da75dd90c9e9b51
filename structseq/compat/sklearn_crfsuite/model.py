"""CRFsuite's own model, as an ICRF."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from structseq.data.labels import Label
from structseq.taggers.crf import ICRF
from structseq.taggers.objective import Data
from structseq.taggers.structure import Structure
from structseq.taggers.support import new_term, used_columns
from structseq.taggers.terms import Term
from structseq.training.optimize import Stopping


@dataclass(kw_only=True, eq=False, repr=False)
class SuiteCRF(ICRF):
    """No bias, start or end weights, and only the pairs that were seen `min_freq` times."""

    min_freq: float = 0.0
    all_transitions: bool = False
    stopping: Any = ()

    def _order(self, labels: list[Label]) -> list[Label]:
        return labels

    def _stopping(self) -> Stopping:
        return Stopping(*self.stopping)

    def _new_terms(self, structure: Structure, data: Data) -> list[Term]:
        rows, k = data.rows, structure.n_labels
        on_tokens, (_, steps) = used_columns(structure, data.targets, rows.batch)
        counts = np.bincount(steps, minlength=k * k)
        transitions = (counts >= self.min_freq) & ((counts > 0) | self.all_transitions)
        every_label = self.all_pairs and self.min_freq <= 0  # an unseen pair's count is 0
        no_constants, wanted = np.zeros((3, k), bool), rows.counts > 0
        states = new_term(rows, no_constants, wanted, every_label, on_tokens, self.min_freq)
        return [states, Term.of(transitions[None], 1)]
