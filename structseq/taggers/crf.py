"""Linear-chain conditional random fields. `ChainTagger` describes their other arguments."""

from dataclasses import dataclass
from typing import Any

from structseq.taggers.markov import ChainTagger


@dataclass(kw_only=True, eq=False, repr=False)
class ICRF(ChainTagger):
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

    calibrate: bool | str = "auto"
    field_states: bool = False
    order: int = 1
    label_parts: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class CRF(ChainTagger):
    """A CRF whose transitions depend on the token.

    p(y | x) is proportional to exp(sum_t w[y_t] . x_t + A[y_{t-1}, y_t] + v[y_{t-1}, y_t] . x_t).

    Args:
        edge_features: The attributes that v sees: a list of names, dict keys, patterns such as
            "pos*" or column numbers; "all"; or "auto", for those that the extractor names or
            else the commonest.
        field_states, order, label_parts: As in `ICRF`. With `order=2`, v has weights only for
            labels that were neighbours in training.
    """

    calibrate: bool | str = "auto"
    field_states: bool = False
    order: int = 1
    label_parts: bool = False
    edge_features: Any = "auto"
