"""A chain's states, and how they stand to the labels and to the weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from structseq.taggers import sparse
from structseq.taggers.terms import Term

# The states of a label: a field of one token, and a longer field's first, inner and last tokens.
_OPENS, _CLOSES = np.array([1, 1, 0, 0], bool), np.array([1, 0, 0, 1], bool)


@dataclass(frozen=True, eq=False)
class Structure:
    """The terms of a model are its token scores, its edge scores and, if hidden, its emissions.

    The kernel's columns for them are the states, (previous, current) and (label, state). A term
    with a tie has columns of its own, each of which adds its weight to several of those.
    """

    n_labels: int
    local: bool = False  # each step is normalised by itself
    independent: bool = False  # there are no edges, so both normalisations are the same
    forbidden: np.ndarray | None = None  # pairs of labels; the last row and column are the ends
    fields: bool = False  # states also know whether a token opens or closes a run of its label
    chains: tuple[int, ...] = ()  # the sizes of the hidden chains; a state has one of each

    @cached_property
    def hidden(self) -> bool:
        return bool(self.chains)

    @cached_property
    def per_label(self) -> int:
        """How many of the kernel's outputs make up one label."""
        return len(_OPENS) if self.fields else 1

    @cached_property
    def n_states(self) -> int:
        return math.prod(self.chains) if self.chains else self.n_labels * self.per_label

    @property
    def blocks(self) -> list[list[int]]:
        """For each term of a hidden model, how many of its columns belong to each chain."""
        sizes = list(self.chains)
        return [sizes, [n * n for n in sizes], [self.n_labels * n for n in sizes]]

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The constant rows and the columns of each term."""
        k = self.n_labels
        if self.hidden:
            return list(zip((3, 1, 1), map(sum, self.blocks), strict=True))
        return [(3, 3 * k if self.fields else k), (1, k * k)]

    @cached_property
    def closed(self) -> np.ndarray | None:
        """As `forbidden`, for pairs of states. It leaves each labelling exactly one path."""
        if not self.fields:
            return self.forbidden
        label = np.arange(self.n_states + 1) // self.per_label
        opens, closes = (np.resize(each, self.n_states + 1) for each in (_OPENS, _CLOSES))
        goes_on, changes = np.outer(~closes, ~opens), np.outer(closes, opens)
        closed = ~np.where(np.equal.outer(label, label), goes_on, changes)
        return closed if self.forbidden is None else closed | self.forbidden[np.ix_(label, label)]

    @cached_property
    def ties(self) -> Sequence[sparse.csr_array | None]:
        k, states = self.n_labels, np.arange(self.n_states)
        if self.fields:  # three blocks of token weights: any token, a field's first, its last
            of_label = _indicator(states // self.per_label, k)
            blocks = [of_label, *(of_label * np.tile(each, k) for each in (_OPENS, _CLOSES))]
            is_open = ~self.closed[:-1, :-1].ravel()  # type: ignore[index]
            return _stack(blocks), _stack([sparse.kron(of_label, of_label, "csr") * is_open])
        if len(self.chains) > 1:  # the scores of the joint chain are the sums of its parts'
            parts = list(map(_indicator, np.unravel_index(states, self.chains), self.chains))
            emissions = [sparse.kron(sparse.eye_array(k), part) for part in parts]
            return (
                _stack(parts),
                _stack([sparse.kron(part, part) for part in parts]),
                _stack(emissions),
            )
        return [None] * len(self.shapes)

    def check(self, terms: Sequence[Term], n_labels: int, n_attributes: int) -> None:
        """Refuse stored terms that the kernels, which check no index, could not use safely."""
        ends = None if self.forbidden is None else self.forbidden.shape
        if not 0 < n_labels == self.n_labels or ends not in (None, (n_labels + 1,) * 2):
            raise ValueError("its labels do not fit its chain")
        if self.hidden and (min(self.chains) < 1 or self.fields or ends):
            raise ValueError("its hidden states are not valid")
        for term, shape in zip(terms, self.shapes, strict=True):
            term.check(*shape, n_attributes)


def field_columns(
    tokens: np.ndarray, labels: np.ndarray, opens: np.ndarray, n_labels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Tokens and the columns that their labels use, where `opens` marks each field's first."""
    blocks = np.ones(len(tokens), bool), opens[tokens], np.roll(opens, -1)[tokens]
    columns = [labels[block] + number * n_labels for number, block in enumerate(blocks)]
    return np.concatenate([tokens[block] for block in blocks]), np.concatenate(columns)


def _indicator(values: np.ndarray, size: int) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(values)), (values, np.arange(len(values)))), (size, len(values))
    )


def _stack(blocks: list[sparse.csr_array]) -> sparse.csr_array:
    tie = sparse.csr_array(sparse.vstack(blocks))
    tie.eliminate_zeros()
    return tie
