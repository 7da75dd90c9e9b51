"""An n-gram model: tables of counts, interpolated with their discounts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from structseq._ext.prefixes import interpolate_order
from structseq.data.corpus import Corpus, background, find
from structseq.data.states import State
from structseq.predictors.models.base import CodeModel
from structseq.storage import Stored

_RUN = 2**17  # positions scored at once


@dataclass(frozen=True, eq=False)
class NGramTable(Stored):
    """The counts after the contexts of one length.

    Contexts form a tree that grows backwards in time. A key is `number * n_codes + code`: for a
    context, the number of the next shorter one and the code that extends it; for a gram, the
    number of its context and the code that follows. A number is a place among the sorted keys.
    """

    contexts: np.ndarray
    grams: np.ndarray
    counts: np.ndarray
    totals: np.ndarray  # of each context
    kinds: np.ndarray  # (contexts, 3): how many of its grams have count 1, 2, and 3 or more


@dataclass(frozen=True, eq=False)
class NGramModel(CodeModel):
    """A table for each length of context, from 0 up, and three discounts for each."""

    tables: tuple[NGramTable, ...]
    discounts: np.ndarray
    n_codes: int

    def state_before(self, corpus: Corpus, wanted: np.ndarray) -> State:
        return (_histories(corpus, wanted, len(self.tables)),)

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        probabilities = []
        for run in corpus.runs(_RUN):
            by_order = interpolate(evidence_for(self.tables, run), self.discounts, run)
            probabilities.append(by_order[-1])
        return np.log(np.concatenate(probabilities))

    def blank(self, n_rows: int) -> State:
        return (np.full((n_rows, len(self.tables)), self.n_codes - 1),)

    def advance(self, state: State, codes: np.ndarray, levels: np.ndarray) -> State:
        return (np.concatenate([codes[:, None], state[0][:, :-1]], axis=1),)

    def distribution(self, state: State) -> np.ndarray:
        """Built up from the shortest context."""
        histories = state[0].astype(np.int64, copy=False)
        p, keys = self._background.repeat(len(histories), 0), np.zeros(len(histories), np.int64)
        for older_codes, order in zip(histories.T, self._orders, strict=True):
            interpolate_order(p, keys, older_codes, *order)
        return p

    @cached_property
    def _background(self) -> np.ndarray:
        return background(self.n_codes)[None]

    @cached_property
    def _orders(self) -> list[tuple[np.ndarray, ...]]:
        """For each table: its keys, its grams' discounted shares, and its contexts' remainders."""
        orders = []
        for table, discounts in zip(self.tables, self.discounts, strict=True):
            keys = (np.ascontiguousarray(each, np.int64) for each in (table.contexts, table.grams))
            kept = table.counts - discounts[discount_kind(table.counts)]
            shares = kept / table.totals[table.grams // self.n_codes]
            orders.append((*keys, shares, table.kinds @ discounts / table.totals))
        return orders


class OrderTerms(NamedTuple):
    """At the positions `rows`, one order gives p = share + (kinds * p_lower - own) @ D."""

    rows: np.ndarray
    share: np.ndarray
    kinds: np.ndarray
    own: np.ndarray


def discount_kind(counts: np.ndarray) -> np.ndarray:
    """Which of the three discounts each count has."""
    return np.minimum(counts, 3) - 1


def _histories(corpus: Corpus, positions: np.ndarray, width: int) -> np.ndarray:
    """The codes before each position, latest first. No context reaches past a start."""
    return corpus.codes.take(positions[:, None] - np.arange(1, width + 1), mode="wrap")


def evidence_for(tables: Sequence[NGramTable], corpus: Corpus) -> list[OrderTerms]:
    rows = np.arange(len(corpus.codes))  # those whose context each table holds
    histories, keys, evidence = _histories(corpus, rows, len(tables)), np.zeros_like(rows), []
    for length, table in enumerate(tables):
        found, contexts = find(table.contexts, keys)
        rows = rows[found]
        keys = contexts * corpus.n_codes + histories[rows, length]
        found, grams = find(table.grams, contexts * corpus.n_codes + corpus.codes[rows])
        counts = np.zeros(len(rows), dtype=int)
        counts[found] = table.counts[grams]
        own = discount_kind(counts)[:, None] == np.arange(3)
        totals = table.totals[contexts, None]
        share, kinds = counts / totals[:, 0], table.kinds[contexts] / totals
        evidence.append(OrderTerms(rows=rows, share=share, kinds=kinds, own=own / totals))
    return evidence


def interpolate(evidence: list[OrderTerms], discounts: np.ndarray, corpus: Corpus) -> np.ndarray:
    """The probability of each position under each order, from 0 up: (order + 1, positions)."""
    p = np.empty((len(evidence) + 1, len(corpus.codes)))
    p[0] = background(corpus.n_codes)[corpus.codes]
    for n, order in enumerate(evidence):
        discounted = order.share - order.own @ discounts[n]
        p[n + 1] = p[n]
        p[n + 1, order.rows] = discounted + (order.kinds @ discounts[n]) * p[n, order.rows]
    return p
