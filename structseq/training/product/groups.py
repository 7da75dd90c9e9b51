"""From the description of a group of label features to its experts, with every weight 0."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from structseq.model.chain.terms import Term, Terms, check_size
from structseq.model.product.experts import (
    FEWER_FEATURES,
    LABELS,
    N_OUTSIDE,
    CollapsedExpert,
    FeatureExpert,
    FeatureGroup,
    SummedExpert,
    UpperExpert,
)
from structseq.training.chain.support import new_term
from structseq.training.corpus.survey import TrainingSet

_MOST_PAIR_COST = 2**16  # labels² times features; beyond it, sampling is far quicker than summing


class Group(NamedTuple):
    """A `LabelFeatures` as plain values."""

    n_features: int
    offsets: tuple[int, ...]
    observation_offsets: tuple[int, ...] = ()
    above: "Group | None" = None

    def sums_out(self, n_labels: int, reach: int) -> bool:
        """Whether it needs no sampling, in a chain whose edges tell `reach` labels each."""
        span = max(self.offsets) - min(self.offsets) + 1
        if self.above is not None or span > reach:
            return False
        return span == 1 or n_labels**2 * self.n_features <= _MOST_PAIR_COST


def new_experts(
    groups: Iterable[Group], data: TrainingSet, min_count: int, reach: int
) -> tuple[FeatureGroup, ...]:
    """An expert for each layer of each group. A group's layers come from the lowest up."""
    n_labels, wanted = len(data.survey.classes), data.survey.counts >= min_count
    experts: list[FeatureGroup] = []
    for group in groups:
        kind = _lowest_kind(group, n_labels, reach)
        terms = _new_terms(group, n_labels + N_OUTSIDE, data, wanted)
        experts.append(kind(n_labels, terms, group.offsets, group.observation_offsets))
        layer = group.above
        while layer is not None:
            n_below = experts[-1].n_features
            terms = _new_terms(layer, n_below, data, wanted)
            experts.append(
                UpperExpert(n_labels, terms, layer.offsets, layer.observation_offsets, n_below)
            )
            layer = layer.above
    return tuple(experts)


def _lowest_kind(group: Group, n_labels: int, reach: int) -> type[FeatureExpert]:
    if group.sums_out(n_labels, reach):
        return SummedExpert
    if group.above is not None and len(group.offsets) == 1:
        return CollapsedExpert
    return FeatureExpert


def _new_terms(group: Group, n_inputs: int, data: TrainingSet, wanted: np.ndarray) -> Terms:
    observed = group.observation_offsets
    shapes = FeatureGroup.shapes(group.n_features, n_inputs, len(group.offsets), observed)
    n_rows = shapes[LABELS].n_constants + len(observed) * int(wanted.sum())
    check_size(group.n_features * n_rows, FEWER_FEATURES)
    terms = {}
    for name, shape in shapes.items():
        if name == LABELS:
            terms[name] = Term.of_constants(np.ones(shape, bool))
        else:
            terms[name] = new_term(data, np.zeros(shape, bool), wanted)
    return terms
