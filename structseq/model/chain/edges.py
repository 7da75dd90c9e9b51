"""A chain's edges as lists, if that is quicker. `_ext/chain/sparse.pxi` multiplies by them."""

from typing import NamedTuple, Self

import numpy as np

from structseq.model.chain.lists import Lists
from structseq.model.chain.ties import NONE

# What the sparse recursion pays for an edge and for a state, against one cell of a whole matrix.
_EDGE_COST = 5
_STATE_COST = 32
_MOST_LANES = 8  # of any instruction set's vectors


class Edges(NamedTuple):
    """Edge e leads from `previous[e]` to the state `current[e]`.

    Its weight is at `cells[e]` in the edge term's constant row, or is 0 if that is `NONE`.
    """

    previous: np.ndarray
    current: np.ndarray
    cells: np.ndarray


class EdgeList(NamedTuple):
    """`Edges`, as the kernel takes them."""

    previous: np.ndarray
    current: np.ndarray
    cells: np.ndarray
    arriving: Lists  # by the current state
    leaving: Lists  # by where they come from

    @classmethod
    def of(cls, edges: Edges, n_sources: int, n_states: int) -> Self:
        previous, current, cells = (each.astype(np.int32) for each in edges)
        arriving = Lists.of(current, previous, n_states)
        leaving = Lists.of(previous, current, n_sources)
        return cls(previous, current, cells, arriving, leaving)


class FreeEdges(NamedTuple):
    """Shared edges that have no weight and no own edge, as matrices of groups by states."""

    states: np.ndarray  # that have a column
    places: np.ndarray  # each state's column, or `NONE`
    scores: np.ndarray  # 0 for an edge, and else -inf
    factors: np.ndarray  # exp(scores)

    @classmethod
    def of(cls, edges: Edges, n_groups: int, n_states: int) -> Self:
        states, columns = np.unique(edges.current, return_inverse=True)
        places = np.full(n_states, NONE, np.int32)
        places[states] = np.arange(len(states))
        scores = np.full((n_groups, len(states) + -len(states) % _MOST_LANES), -np.inf)
        scores[edges.previous, columns] = 0
        return cls(states.astype(np.int32), places, scores, np.exp(scores))


class ListedEdges(NamedTuple):
    """A step from state i to j scores the `shared` edge from i's group to j, plus i's `own` to j.

    With neither it is forbidden.
    """

    groups: np.ndarray  # of each state
    members: Lists  # of each group but the last, which shares nothing
    shared: EdgeList
    own: EdgeList
    under: np.ndarray  # for each own edge, the shared one that it adds to, or `NONE`
    free: FreeEdges | None  # further shared edges

    @classmethod
    def of(
        cls, groups: np.ndarray, shared: Edges, own: Edges, free: Edges | None = None
    ) -> Self | None:
        """None if the whole matrix is quicker. A state whose group is `NONE` shares no edge."""
        n_states, n_groups = len(groups), int(groups.max()) + 2
        if not _is_quicker(len(shared.cells) + len(own.cells), n_states):
            return None
        numbers = np.full((n_groups, n_states), NONE, np.int32)
        numbers[shared.previous, shared.current] = np.arange(len(shared.cells))
        members = np.flatnonzero(groups != NONE)
        return cls(
            groups=(groups % n_groups).astype(np.int32),
            members=Lists.of(groups[members], members, n_groups),
            shared=EdgeList.of(shared, n_groups, n_states),
            own=EdgeList.of(own, n_states, n_states),
            under=numbers[groups[own.previous], own.current],
            free=FreeEdges.of(free, n_groups, n_states) if free and len(free.cells) else None,
        )

    @property
    def cost(self) -> int:
        listed = sparse_cost(len(self.shared.cells) + len(self.own.cells), len(self.groups))
        return listed + (0 if self.free is None else self.free.scores.size)


def sparse_cost(n_edges: int, n_states: int) -> int:
    """The work of one step on so many listed edges. That on a whole matrix is `n_states**2`."""
    return _EDGE_COST * n_edges + _STATE_COST * n_states


def listed_edges(
    weighted: np.ndarray, forbidden: np.ndarray | None, n_states: int, width: int
) -> ListedEdges | None:
    """The lists of a whole matrix, whose rows are `width` apart and hold -inf where forbidden.

    `weighted` holds previous * n_states + current for each edge that has a weight, and
    `forbidden` is a mask of (previous, current). One block of the matrix shares a 0: the states
    into which that spares more edges than it needs, from the states of which the same holds.
    """
    if not _is_quicker(0, n_states):
        return None
    allowed = np.ones((n_states, n_states), bool) if forbidden is None else ~forbidden
    is_zero = allowed.copy()
    is_zero.flat[weighted] = False
    # Sharing spares an edge for each 0 in the block, and needs one for each forbidden step.
    gains = is_zero.view(np.int8) - (~allowed).view(np.int8)
    sources = is_zero[:, is_zero.sum(axis=0).argmax()] | (gains.sum(axis=1) > 0)
    targets = gains[sources].sum(axis=0) > 0
    sources = gains[:, targets].sum(axis=1) > 0
    previous, current = np.nonzero(np.where(np.outer(sources, targets), ~is_zero, allowed))
    (opened,) = np.nonzero(targets)
    return ListedEdges.of(
        groups=np.where(sources, 0, NONE),
        shared=Edges(np.zeros_like(opened), opened, np.full(len(opened), NONE)),
        own=Edges(previous, current, previous * width + current),
    )


def _is_quicker(n_edges: int, n_states: int) -> bool:
    return sparse_cost(n_edges, n_states) < n_states**2
