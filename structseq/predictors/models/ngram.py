"""An n-gram model: tables of counts, interpolated with their discounts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structseq.data.corpus import Corpus, State, background, find
from structseq.data.sequences import ranges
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

    def next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        return self._after(_histories(corpus, positions, len(self.tables)))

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
        return self._after(state[0])

    def _after(self, histories: np.ndarray) -> np.ndarray:
        """The distribution after each history, built up from the shortest context."""
        n_codes = self.n_codes
        probabilities = np.tile(background(n_codes), (len(histories), 1))
        matches = _match(self.tables, histories, n_codes)
        for (table, rows, contexts), discounts in zip(matches, self.discounts, strict=True):
            first = np.searchsorted(table.grams, contexts * n_codes)
            n_grams = np.searchsorted(table.grams, (contexts + 1) * n_codes) - first
            grams = ranges(first, n_grams)
            counts = table.counts[grams]
            probabilities[rows] *= (table.kinds[contexts] @ discounts)[:, None]
            cells = np.repeat(rows, n_grams), table.grams[grams] % n_codes
            probabilities[cells] += counts - discounts[discount_kind(counts)]
            probabilities[rows] /= table.totals[contexts, None]
        return probabilities


class Evidence(NamedTuple):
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


def _match(
    tables: Sequence[NGramTable], histories: np.ndarray, n_codes: int
) -> Iterator[tuple[NGramTable, np.ndarray, np.ndarray]]:
    """For each table, the rows whose context it holds, and the numbers of those contexts."""
    rows = np.arange(len(histories))
    keys = np.zeros_like(rows)
    for length, table in enumerate(tables):
        found, contexts = find(table.contexts, keys)
        rows = rows[found]
        yield table, rows, contexts
        keys = contexts * n_codes + histories[rows, length]


def evidence_for(tables: Sequence[NGramTable], corpus: Corpus) -> list[Evidence]:
    histories = _histories(corpus, np.arange(len(corpus.codes)), len(tables))
    evidence = []
    for table, rows, contexts in _match(tables, histories, corpus.n_codes):
        found, grams = find(table.grams, contexts * corpus.n_codes + corpus.codes[rows])
        counts = np.zeros(len(rows), dtype=int)
        counts[found] = table.counts[grams]
        own = discount_kind(counts)[:, None] == np.arange(3)
        totals = table.totals[contexts, None]
        share, kinds = counts / totals[:, 0], table.kinds[contexts] / totals
        evidence.append(Evidence(rows=rows, share=share, kinds=kinds, own=own / totals))
    return evidence


def interpolate(evidence: list[Evidence], discounts: np.ndarray, corpus: Corpus) -> np.ndarray:
    """The probability of each position under each order, from 0 up: (order + 1, positions)."""
    p = np.empty((len(evidence) + 1, len(corpus.codes)))
    p[0] = background(corpus.n_codes)[corpus.codes]
    for n, order in enumerate(evidence):
        discounted = order.share - order.own @ discounts[n]
        p[n + 1] = p[n]
        p[n + 1, order.rows] = discounted + (order.kinds @ discounts[n]) * p[n, order.rows]
    return p
