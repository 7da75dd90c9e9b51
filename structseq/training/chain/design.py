"""From a chain tagger's arguments and its data to a model in which every weight is 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from structseq.data.labels import Label
from structseq.model.chain.constraints import AUTO, Constraints, forbidden_pairs
from structseq.model.chain.label_parts import PartStates, shared_parts
from structseq.model.chain.model import ChainModel
from structseq.model.chain.scoring import Normalisation
from structseq.model.chain.second_order import second_order
from structseq.model.chain.spaces import BIAS, EDGES, TOKENS, FieldStates, LabelStates
from structseq.model.chain.terms import Terms
from structseq.training.chain.selection import edge_attributes, matching
from structseq.training.chain.support import labelled_term, seen_transitions, worthwhile_transitions
from structseq.training.corpus.seen import TermUses, check_labels, count_columns
from structseq.training.corpus.survey import TrainingSet


class Wiring(NamedTuple):
    """Where an extractor wants its attributes, as patterns of names. None leaves it open."""

    on_tokens: list[str] | None = None
    on_edges: list[str] | None = None
    has_edges: bool = True  # false for a template without a B line


@dataclass(frozen=True, kw_only=True)
class ChainDesign:
    """Which states and weights a chain of labels has. The fields are a tagger's arguments."""

    normalisation: Normalisation
    constraints: Constraints
    min_count: int
    all_pairs: bool | str
    edge_features: Any
    field_states: bool
    order: int
    label_parts: bool
    wiring: Wiring

    def new_model(self, data: TrainingSet) -> ChainModel:
        def count_edges(space: LabelStates) -> np.ndarray:
            return count_columns(data, TermUses(space, EDGES), space.shapes[EDGES].n_columns)

        classes, forbidden = data.survey.classes, None
        space = self._space(classes)
        space.check_size()
        if self.constraints not in (None, AUTO):  # a scheme that is learnt is imposed afterwards
            forbidden = forbidden_pairs(self.constraints, classes)
            check_labels(data, forbidden)
        terms = self._terms(space, data)
        model = ChainModel(classes, space, terms, self.normalisation, data.survey.n_dense)
        if forbidden is not None:
            model = model.with_forbidden(forbidden)
        if self.order == 2:
            return second_order(model, np.flatnonzero(seen_transitions(data)), count_edges)
        return model

    def _space(self, classes: Sequence[Label]) -> LabelStates:
        if self.field_states:
            return FieldStates(len(classes))
        if self.label_parts:
            return PartStates(len(classes), parts=shared_parts(classes))
        return LabelStates(len(classes))

    def _terms(self, space: LabelStates, data: TrainingSet) -> Terms:
        survey, wiring = data.survey, self.wiring
        on_tokens = survey.counts >= self.min_count
        n_pairs = space.shapes[EDGES].n_columns
        on_edges = on_tokens & edge_attributes(self.edge_features, survey, n_pairs, wiring.on_edges)
        if wiring.on_tokens is not None:
            on_tokens &= matching(survey, wiring.on_tokens)

        has_edges = self.normalisation != "independent" and wiring.has_edges
        constants = {name: np.full(shape, has_edges) for name, shape in space.shapes.items()}
        constants[TOKENS][BIAS] = True  # the start and end scores count among the edges
        has_all_pairs = self.all_pairs and self.all_pairs != "auto"
        if self.normalisation == "global" and not has_all_pairs and not on_edges.any():
            constants[EDGES] &= worthwhile_transitions(data)
        uses = {name: TermUses(space, name) for name in constants}
        # The larger term first, so that a refusal comes before any work.
        edges = labelled_term(data, constants[EDGES], on_edges, uses[EDGES], self.all_pairs)
        tokens = labelled_term(data, constants[TOKENS], on_tokens, uses[TOKENS], self.all_pairs)
        return {TOKENS: tokens, EDGES: edges}
