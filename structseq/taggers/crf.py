"""Linear-chain conditional random fields. `ChainTagger` describes their other arguments."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from structseq._util.checks import check_choice
from structseq.model.spaces import FieldStates, LabelStates
from structseq.taggers.online import OnlineTagger


@dataclass(kw_only=True, eq=False, repr=False)
class _RandomField(OnlineTagger):
    field_states: bool = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("field_states", self.field_states, (True, False))

    def _new_space(self, n_labels: int, forbidden: np.ndarray | None) -> LabelStates:
        kind = FieldStates if self.field_states else LabelStates
        return kind(n_labels, forbidden)


class ICRF(_RandomField):
    """A CRF whose transitions do not depend on the input: what CRFsuite calls a CRF.

    p(y | x) is proportional to exp(sum_t w[y_t] . x_t + A[y_{t-1}, y_t]).

    Args:
        field_states: Add weights first[y_t] . x_t and last[y_t] . x_t for the tokens that open
            and close a run of one label. It suits labels that mark fields, as in references.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class CRF(_RandomField):
    """A CRF whose transitions depend on the token.

    p(y | x) is proportional to exp(sum_t w[y_t] . x_t + A[y_{t-1}, y_t] + v[y_{t-1}, y_t] . x_t).

    Args:
        edge_features: The attributes that v sees: a list of names, dict keys, patterns such as
            "pos*" or column numbers; "all"; or "auto", for those that the extractor names or
            else the commonest.
        field_states: As in `ICRF`.
    """

    edge_features: Any = "auto"

    def _edge_choice(self) -> Any:
        return self.edge_features
