"""CRFsuite's own model, as an ICRF."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from structseq.model.spaces import EDGES, TOKENS, LabelStates
from structseq.model.terms import Term, Terms
from structseq.taggers.base import Features
from structseq.taggers.crf import ICRF
from structseq.training.optimize import Stopping
from structseq.training.support import Seen, new_term
from structseq.training.survey import TrainingSet


@dataclass(kw_only=True, eq=False, repr=False)
class SuiteCRF(ICRF):
    """No bias, start or end weights, and only the pairs that were seen `min_freq` times."""

    min_freq: float = 0.0
    all_transitions: bool = False
    stopping: Any = ()  # the fields of `Stopping`, in order

    _sorts_classes = False

    def _stopping(self) -> Stopping:
        return Stopping(*self.stopping)

    def _new_terms(self, space: LabelStates, data: TrainingSet, features: Features) -> Terms:
        uses = space.uses(data.targets, data.rows.batch)
        counts = np.bincount(uses[EDGES].columns, minlength=space.n_labels**2)
        transitions = counts >= self.min_freq
        if not self.all_transitions:
            transitions &= counts > 0

        no_constants, occurring = np.zeros(space.shapes[TOKENS], bool), data.survey.counts > 0
        if self.all_pairs and self.min_freq <= 0:  # an unseen pair's count is 0
            states = new_term(data, no_constants, full=occurring)
        else:
            seen = Seen(occurring, uses[TOKENS], least=self.min_freq)
            states = new_term(data, no_constants, full=np.zeros_like(occurring), seen=seen)
        return {TOKENS: states, EDGES: Term.of_constants(transitions[None])}
