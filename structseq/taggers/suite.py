"""CRFsuite's own model, as an ICRF."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from structseq.model.chain.constraints import AUTO, Constraints, forbidden_pairs
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import EDGES, TOKENS, LabelStates
from structseq.model.chain.terms import Term, Terms
from structseq.taggers.crf import ICRF
from structseq.taggers.features import Features
from structseq.training.chain.learning import UpdateRule
from structseq.training.chain.observed import Observer
from structseq.training.chain.support import new_term
from structseq.training.chain.validation import HeldOut
from structseq.training.corpus.seen import Seen, TermUses, count_columns
from structseq.training.corpus.survey import TrainingSet
from structseq.training.optimize import Stopping
from structseq.training.trainer import Trainer


@dataclass(kw_only=True, eq=False, repr=False)
class SuiteCRF(ICRF):
    """No bias, start or end weights, and only the pairs whose absolute values sum to `min_freq`."""

    constraints: Constraints = None
    min_freq: float = 0.0
    all_transitions: bool = False
    stopping: Any = ()  # the fields of `Stopping`, in order; by default `max_iter` and `tol` count
    rule: Any = None  # the fields of `UpdateRule` by name; by default `optimizer` and `c2` count

    _sorts_classes = False

    def _stopping(self, epsilon: float) -> Stopping:
        return Stopping(*self.stopping) if self.stopping else super()._stopping(epsilon)

    def _rule(self) -> UpdateRule:
        if self.rule and self.rule["name"] == self.optimizer:
            return UpdateRule(**self.rule)
        return super()._rule()

    def _observed_trainer(self, held_out: HeldOut | None, observe: Observer) -> Trainer[ChainModel]:
        return replace(self._trainer(held_out), observe=observe)

    def _new_model(self, data: TrainingSet, features: Features) -> ChainModel:
        classes, n_dense = data.survey.classes, data.survey.n_dense
        space = LabelStates(len(classes))
        space.check_size()
        model = ChainModel(classes, space, self._new_terms(space, data), n_dense=n_dense)
        if self.constraints in (None, AUTO):
            return model
        return model.with_forbidden(forbidden_pairs(self.constraints, classes))

    def _new_terms(self, space: LabelStates, data: TrainingSet) -> Terms:
        counts = count_columns(data, TermUses(space, EDGES), space.n_labels**2)
        transitions = counts >= self.min_freq
        if not self.all_transitions:
            transitions &= counts > 0

        no_constants, occurring = np.zeros(space.shapes[TOKENS], bool), data.survey.counts > 0
        if self.min_freq > 0:  # an unseen pair's sum is 0, so `all_pairs` adds nothing
            states = _frequent_pairs(space, data, self.min_freq)
        elif self.all_pairs and self.all_pairs != "auto":
            states = new_term(data, no_constants, full=occurring)
        else:
            seen = Seen(occurring, TermUses(space, TOKENS))
            states = new_term(data, no_constants, full=np.zeros_like(occurring), seen=seen)
        return {TOKENS: states, EDGES: Term.of_constants(transitions[None])}


def _frequent_pairs(space: LabelStates, data: TrainingSet, least: float) -> Term:
    """CRFsuite sums the values with their signs, which drops half of any centred feature."""
    rows, shape = data.rows, space.shapes[TOKENS]
    tokens, attributes, values = rows.all_sparse.entries()
    n_tokens = rows.batch.n_tokens
    sizes = sparse.csr_array((np.abs(values), (attributes, tokens)), (rows.n_columns, n_tokens))
    uses = space.uses(data.targets, rows.batch)[TOKENS]
    labels = sparse.csr_array((np.ones(len(uses.tokens)), uses), (n_tokens, shape.n_columns))
    attributes, columns = ((sizes @ labels) >= least).nonzero()
    keys = (shape.n_constants + attributes.astype(np.int64)) * shape.n_columns + columns
    return Term.of_keys(np.sort(keys), shape.n_constants + rows.n_columns, shape)
