"""Linear-chain conditional random fields. `ChainTagger` describes their other arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from structseq._util.checks import check_choice, check_integer
from structseq._util.errors import InputError
from structseq.data.labels import Label
from structseq.model.chain.label_parts import PartStates, shared_parts
from structseq.model.chain.model import ChainModel
from structseq.model.chain.second_order import second_order
from structseq.model.chain.spaces import FieldStates, LabelStates
from structseq.taggers.base import Features
from structseq.taggers.online import OnlineTagger
from structseq.training.chain.learning import Rule
from structseq.training.chain.support import seen_transitions
from structseq.training.corpus.survey import TrainingSet


@dataclass(kw_only=True, eq=False, repr=False)
class _RandomField(OnlineTagger):
    field_states: bool = False
    order: int = 1
    label_parts: bool = False

    def _check_parameters(self) -> None:
        check_choice("field_states", self.field_states, (True, False))
        check_integer("order", self.order, high=2)
        check_choice("label_parts", self.label_parts, (True, False))
        if len(extensions := self._extensions()) > 1:
            raise InputError(f"{' and '.join(extensions)} cannot be combined. Choose one.")
        super()._check_parameters()

    def _extensions(self) -> list[str]:
        """The arguments that make this more than a plain chain of labels."""
        are_set = {
            "field_states=True": self.field_states,
            "order=2": self.order == 2,
            "label_parts=True": self.label_parts,
        }
        return [argument for argument, is_set in are_set.items() if is_set]

    def _rule(self) -> Rule:
        if self.order == 2 or self.label_parts:
            raise InputError(
                f"{self._extensions()[0]} needs all the data at once. Call fit with 'lbfgs'."
            )
        return super()._rule()

    def _new_model(self, data: TrainingSet, features: Features) -> ChainModel:
        model = super()._new_model(data, features)
        if self.order == 2:
            return second_order(model, np.flatnonzero(seen_transitions(data)))
        return model

    def _new_space(self, classes: Sequence[Label], forbidden: np.ndarray | None) -> LabelStates:
        if self.field_states:
            return FieldStates(len(classes), forbidden)
        if self.label_parts:
            return PartStates(len(classes), forbidden, parts=shared_parts(classes))
        return LabelStates(len(classes), forbidden)


class ICRF(_RandomField):
    """A CRF whose transitions do not depend on the input: what CRFsuite calls a CRF.

    p(y | x) is proportional to exp(sum_t w[y_t] . x_t + A[y_{t-1}, y_t]).

    Args:
        field_states: Add weights first[y_t] . x_t and last[y_t] . x_t for the tokens that open
            and close a run of one label. It suits labels that mark fields, as in references.
        order: 2 adds a weight B[y_{t-2}, y_{t-1}, y_t] wherever the first two labels were
            neighbours in training. Other pairs stay possible. It is several times slower.
        label_parts: Add to w[y] a vector for each part of the label y, which it shares with the
            other labels that have that part. The signs + and | separate the parts, as in
            `NOUN+Case=Nom|Number=Sing`. It helps rare labels.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class CRF(_RandomField):
    """A CRF whose transitions depend on the token.

    p(y | x) is proportional to exp(sum_t w[y_t] . x_t + A[y_{t-1}, y_t] + v[y_{t-1}, y_t] . x_t).

    Args:
        edge_features: The attributes that v sees: a list of names, dict keys, patterns such as
            "pos*" or column numbers; "all"; or "auto", for those that the extractor names or
            else the commonest.
        field_states, order, label_parts: As in `ICRF`. With `order=2`, v has weights only for
            labels that were neighbours in training.
    """

    edge_features: Any = "auto"

    def _edge_choice(self) -> Any:
        return self.edge_features
