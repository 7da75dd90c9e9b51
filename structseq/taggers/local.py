"""Locally normalised models. The previous label is known in training, which needs no recursion.

`ChainTagger` describes their arguments.
"""

from dataclasses import dataclass
from typing import Any

from structseq.taggers.markov import ChainTagger


@dataclass(kw_only=True, eq=False, repr=False)
class LogisticRegression(ChainTagger):
    """Labels each token by itself.

    p(y | x) = prod_t softmax_{y_t}(w[y_t] . x_t)
    """

    calibrate: bool | str = "auto"

    _normalisation = "independent"


class IMEMM(ChainTagger):
    """Maximum-entropy Markov model whose transitions do not depend on the input.

    p(y | x) = prod_t softmax_{y_t}(w[y_t] . x_t + A[y_{t-1}, y_t])
    """

    _normalisation = "local"


@dataclass(kw_only=True, eq=False, repr=False)
class MEMM(ChainTagger):
    """Maximum-entropy Markov model.

    p(y | x) = prod_t softmax_{y_t}(w[y_t] . x_t + A[y_{t-1}, y_t] + v[y_{t-1}, y_t] . x_t)

    Args:
        edge_features: The attributes that v sees, as in `CRF`.
    """

    edge_features: Any = "auto"

    _normalisation = "local"
