"""Tied weights: a term's own column stands for several of the columns that a kernel reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structseq.data.sequences import ranges
from structseq.model.chain.terms import Shape, Term

NONE = -1  # in place of a column


class Tied(NamedTuple):
    """A term in the kernel's columns. Own weight `sources[i]` is added into its `targets[i]`."""

    term: Term
    sources: np.ndarray
    targets: np.ndarray


class Tie:
    """Kernel column c is the sum of the own columns `part[c]`, over the parts."""

    def __init__(self, parts: Sequence[np.ndarray], n_own: int) -> None:
        self.parts, self.n_columns = parts, len(parts[0])
        own = np.concatenate(parts)
        # Kernel column `takers[k]` takes the own column `taken[k]`.
        self.takers = (np.flatnonzero(own != NONE) % self.n_columns).astype(np.int32)
        self.taken = own[own != NONE].astype(np.int32)
        order = np.argsort(own, kind="stable")
        # Own column k reaches the kernel columns reached[bounds[k]:bounds[k + 1]].
        self._reached = order % self.n_columns
        self._bounds = np.searchsorted(own[order], np.arange(n_own + 1))

    def apply(self, term: Term) -> Tied:
        firsts = self._bounds[term.columns]
        sizes = self._bounds[term.columns + 1] - firsts
        sources = np.repeat(np.arange(len(sizes)), sizes)
        keys = term.rows[sources] * self.n_columns + self._reached[ranges(firsts, sizes)]
        order = np.argsort(keys, kind="stable")
        keys, sources = keys[order], sources[order]
        is_new = np.diff(keys, prepend=-1) > 0
        targets = np.cumsum(is_new) - 1
        tied = Term.of_keys(keys[is_new], term.n_rows, Shape(term.n_constants, self.n_columns))
        np.add.at(tied.values, targets, term.values[sources])
        return Tied(tied, sources, targets)
