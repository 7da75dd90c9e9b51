"""A trained student as an ordinary chain, whose first attributes are the network's scores."""

import numpy as np

from structseq.data.labels import Label
from structseq.data.sequences import bounds_of
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import EDGES, N_TOKEN_CONSTANTS, TOKENS, LabelStates
from structseq.model.chain.terms import Term
from structseq.neural.student.layers import Arrays, AttributeLayer

# Small weights of rare attributes are most of the file, and change next to no label.
_LEAST_WEIGHT, _LEAST_SUM = 0.03, 0.5  # the sum is over the attribute's occurrences


def chain_of(
    classes: tuple[Label, ...],
    forbidden: np.ndarray,
    chain: Arrays,
    attributes: AttributeLayer,
    has_network: bool,
) -> ChainModel:
    k = len(classes)
    n_dense = k if has_network else 0
    full = np.vstack([chain["bias"], chain["start"], chain["end"], np.eye(n_dense, k)])
    least = np.minimum(_LEAST_WEIGHT, _LEAST_SUM / attributes.counts)
    matrix = np.vstack([full, attributes.weights])
    kept = np.abs(matrix) >= np.pad(least, (len(full), 0))[:, None]
    terms = {
        TOKENS: term_of(matrix, N_TOKEN_CONSTANTS, kept),
        EDGES: term_of(chain["edges"].reshape(1, -1), n_constants=1),
    }
    space = LabelStates(k, forbidden if forbidden.any() else None)
    return ChainModel(classes, space, terms, n_dense=n_dense)


def term_of(matrix: np.ndarray, n_constants: int, kept: np.ndarray | None = None) -> Term:
    """The term that has the matrix's `kept` weights, or all."""
    kept = np.ones(matrix.shape, bool) if kept is None else kept
    return Term(
        indptr=bounds_of(kept.sum(axis=1)).astype(np.int32),
        columns=np.nonzero(kept)[1].astype(np.int32),
        values=matrix[kept].astype(np.float64),
        n_columns=matrix.shape[1],
        n_constants=n_constants,
    )
