"""Which edges of a chain must be listed, if few do. `_ext/chain/sparse.pxi` multiplies by them."""

from typing import NamedTuple

import numpy as np

from structseq.model.chain.lists import Lists

# What the sparse recursion pays for an edge and for a state, against one cell of a whole matrix.
_EDGE_COST = 5
_STATE_COST = 24


class ListedEdges(NamedTuple):
    """Edge e leads from the state `previous[e]` to `current[e]`.

    An edge that is not listed scores 0 if it leads to an open state, and is forbidden if not.
    """

    previous: np.ndarray  # int32
    current: np.ndarray  # int32
    is_open: np.ndarray  # 1.0 or 0.0 for each state
    arriving: Lists  # by the current state
    leaving: Lists  # by the previous one


def sparse_cost(n_edges: int, n_states: int) -> int:
    """The work of one step on so many listed edges. That on a whole matrix is `n_states**2`."""
    return _EDGE_COST * n_edges + _STATE_COST * n_states


def listed_edges(
    weighted: np.ndarray, forbidden: np.ndarray | None, n_states: int
) -> ListedEdges | None:
    """The edges to list, or None if the whole matrix is quicker.

    `weighted` holds previous * n_states + current for each edge that has a weight, and
    `forbidden` is a mask of (previous, current).
    """
    if sparse_cost(0, n_states) >= n_states**2:
        return None
    if forbidden is None:
        forbidden = np.zeros((n_states, n_states), bool)
    not_zero = forbidden.copy()
    not_zero.flat[weighted] = True
    is_open = not_zero.sum(axis=0) < (~forbidden).sum(axis=0)  # whichever lists fewer
    previous, current = np.array(np.nonzero(np.where(is_open, not_zero, ~forbidden)), np.int32)
    if not len(previous) or sparse_cost(len(previous), n_states) >= n_states**2:
        return None
    return ListedEdges(
        previous=previous,
        current=current,
        is_open=is_open.astype(np.float64),
        arriving=Lists.of(current, previous),
        leaving=Lists.of(previous, current),
    )
