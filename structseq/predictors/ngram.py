"""Interpolated Kneser-Ney n-grams."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from structseq._util.files import PathLike
from structseq._util.parallel import one_blas_thread
from structseq._util.seeds import Seed
from structseq.data.corpus import Corpus, Parts, Reader, background, find
from structseq.data.sequences import ranges
from structseq.data.symbols import Symbol
from structseq.predictors.base import Predictor

_MAX_ORDER = 32
_USUAL_DISCOUNTS = np.array([0.75, 1.1, 1.4])  # of counts 1, 2, and 3 or more
_DISCOUNT_BOUNDS = [(0.01, 1.0), (0.01, 2.0), (0.01, 3.0)]
_PATIENCE = 2  # orders tried beyond the best
_ALWAYS_TRIED = 6  # short contexts may say nothing where longer ones do
_LEAST_GAIN = 1e-4  # in nats a symbol
_RUN = 2**17  # positions scored at once


class _Table(NamedTuple):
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


class NGramPredictor(Predictor):
    """An n-gram model with interpolated, modified Kneser-Ney smoothing.

    p(a | h) = (c(ha) - D[c(ha)] + sum_b D[c(hb)] p(a | h less its oldest symbol)) / sum_b c(hb)

    Below the top order, c(ha) counts the distinct symbols that precede ha. The discounts D, three
    for each order, maximise the likelihood of held-out sequences. The final counts use all data.

    Args:
        order: The n, one more than the longest context. "auto" chooses it on held-out sequences.
        alphabet: Symbols to know besides those of the training data.
        random_state: Picks the held-out sequences.

    Attributes:
        symbols_: The known symbols, then UNKNOWN and END.
        order_: The order.
        discounts_: D, as `(order, 3)`.
        history_: For each `order` tried, the held-out loss (`validation`) in nats a symbol.
    """

    def __init__(
        self,
        order: int | str = "auto",
        *,
        alphabet: Iterable[Symbol] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.order = order
        self.alphabet = alphabet
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._chosen("order", high=_MAX_ORDER)

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> np.ndarray:
        self.history_ = []
        best_loss = np.inf
        for order, tables in enumerate(_count(parts.train), start=1):
            if self.order not in ("auto", order):
                continue
            discounts, log_probabilities = _tune_discounts(tables, parts.held_out)
            loss = float(-log_probabilities.mean())
            self.history_.append({"order": order, "validation": loss})
            # The discounts were tuned on these same symbols, so each is charged a nat, as in AIC.
            loss += discounts.size / len(log_probabilities)
            if loss < best_loss - _LEAST_GAIN:
                self.order_, self.discounts_ = order, discounts
                best_loss, held_out = loss, log_probabilities
            if order == self.order or order >= max(self.order_ + _PATIENCE, _ALWAYS_TRIED):
                break
        self.tables_ = next(each for each in _count(parts.whole) if len(each) == self.order_)
        return held_out

    def _next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        return self._after(_histories(corpus, positions, self.order_))

    def _log_probabilities(self, corpus: Corpus) -> np.ndarray:
        probabilities = []
        for run in corpus.runs(_RUN):
            by_order = _interpolate(_evidence(self.tables_, run), self.discounts_, run)
            probabilities.append(by_order[-1])
        return np.log(np.concatenate(probabilities))

    def _reader(self, n_rows: int) -> Reader:
        histories = np.full((n_rows, self.order_), len(self.symbols_) - 1)
        while True:
            step = yield self._after(histories)
            histories = np.column_stack([step.codes, histories[step.rows, :-1]])

    def _after(self, histories: np.ndarray) -> np.ndarray:
        """The distribution after each history, built up from the shortest context."""
        n_codes = len(self.symbols_)
        probabilities = np.tile(background(n_codes), (len(histories), 1))
        matches = _match(self.tables_, histories, n_codes)
        for (table, rows, contexts), discounts in zip(matches, self.discounts_, strict=True):
            first = np.searchsorted(table.grams, contexts * n_codes)
            n_grams = np.searchsorted(table.grams, (contexts + 1) * n_codes) - first
            grams = ranges(first, n_grams)
            counts = table.counts[grams]
            probabilities[rows] *= (table.kinds[contexts] @ discounts)[:, None]
            cells = np.repeat(rows, n_grams), table.grams[grams] % n_codes
            probabilities[cells] += counts - discounts[_kind(counts)]
            probabilities[rows] /= table.totals[contexts, None]
        return probabilities

    def _get_state(self) -> dict:
        state = super()._get_state()
        if state:
            state["tables_"] = [table._asdict() for table in self.tables_]
        return state

    def _set_state(self, state: dict) -> None:
        super()._set_state(state)
        if state:
            self.tables_ = [_Table(**table) for table in state["tables_"]]


class _Evidence(NamedTuple):
    """At the positions `rows`, one order gives p = share + (kinds * p_lower - own) @ D."""

    rows: np.ndarray
    share: np.ndarray
    kinds: np.ndarray
    own: np.ndarray


def _count(corpus: Corpus) -> Iterator[list[_Table]]:
    """The tables of the model of order 1, then those of order 2, and so on."""
    n_codes = corpus.n_codes
    positions = np.arange(len(corpus.codes))
    keys = np.zeros_like(positions)  # of the context at each position
    lower: list[_Table] = []
    # What the order before leaves: its table, its gram at each position, and how often each of
    # its grams holds the start.
    top: _Table | None = None
    shorter_gram = at_start = np.empty(0, int)
    for length in range(_MAX_ORDER):
        contexts, context = np.unique(keys, return_inverse=True)
        grams, gram, counts = np.unique(
            context * n_codes + corpus.codes[positions], return_inverse=True, return_counts=True
        )
        if top is not None:
            # Nothing precedes a gram that holds the start, so it keeps its plain count.
            suffix = np.empty_like(grams)
            suffix[gram] = shorter_gram
            distinct = np.bincount(suffix, minlength=len(top.grams)) + at_start
            lower.append(_table(top.contexts, top.grams, distinct, n_codes))
        top = _table(contexts, grams, counts, n_codes)
        yield [*lower, top]
        longer = corpus.depths[positions] >= length
        at_start = np.bincount(gram[~longer], minlength=len(grams))
        positions, shorter_gram = positions[longer], gram[longer]
        keys = context[longer] * n_codes + corpus.previous[positions - length]


def _table(contexts: np.ndarray, grams: np.ndarray, counts: np.ndarray, n_codes: int) -> _Table:
    context = grams // n_codes
    totals = np.bincount(context, counts, minlength=len(contexts))
    kinds = np.bincount(3 * context + _kind(counts), minlength=3 * len(contexts)).reshape(-1, 3)
    return _Table(
        contexts=contexts,
        grams=grams,
        counts=counts.astype(np.int32),
        totals=totals,
        kinds=kinds.astype(np.int32),
    )


def _kind(counts: np.ndarray) -> np.ndarray:
    """Which of the three discounts each count has."""
    return np.minimum(counts, 3) - 1


def _histories(corpus: Corpus, positions: np.ndarray, width: int) -> np.ndarray:
    """The codes before each position, latest first. No context reaches past a start."""
    return corpus.codes.take(positions[:, None] - np.arange(1, width + 1), mode="wrap")


def _match(
    tables: list[_Table], histories: np.ndarray, n_codes: int
) -> Iterator[tuple[_Table, np.ndarray, np.ndarray]]:
    """For each table, the rows whose context it holds, and the numbers of those contexts."""
    rows = np.arange(len(histories))
    keys = np.zeros_like(rows)
    for length, table in enumerate(tables):
        found, contexts = find(table.contexts, keys)
        rows = rows[found]
        yield table, rows, contexts
        keys = contexts * n_codes + histories[rows, length]


def _evidence(tables: list[_Table], corpus: Corpus) -> list[_Evidence]:
    histories = _histories(corpus, np.arange(len(corpus.codes)), len(tables))
    evidence = []
    for table, rows, contexts in _match(tables, histories, corpus.n_codes):
        found, grams = find(table.grams, contexts * corpus.n_codes + corpus.codes[rows])
        counts = np.zeros(len(rows), dtype=int)
        counts[found] = table.counts[grams]
        own = _kind(counts)[:, None] == np.arange(3)
        totals = table.totals[contexts, None]
        share, kinds = counts / totals[:, 0], table.kinds[contexts] / totals
        evidence.append(_Evidence(rows=rows, share=share, kinds=kinds, own=own / totals))
    return evidence


def _interpolate(evidence: list[_Evidence], discounts: np.ndarray, corpus: Corpus) -> np.ndarray:
    """The probability of each position under each order, from 0 up: (order + 1, positions)."""
    p = np.empty((len(evidence) + 1, len(corpus.codes)))
    p[0] = background(corpus.n_codes)[corpus.codes]
    for n, order in enumerate(evidence):
        discounted = order.share - order.own @ discounts[n]
        p[n + 1] = p[n]
        p[n + 1, order.rows] = discounted + (order.kinds @ discounts[n]) * p[n, order.rows]
    return p


def _discount_loss(
    flat: np.ndarray, evidence: list[_Evidence], corpus: Corpus
) -> tuple[float, np.ndarray]:
    """-log p, plus a pull towards the usual discounts that decides where data is scarce."""
    discounts = flat.reshape(-1, 3)
    p = _interpolate(evidence, discounts, corpus)
    loss = np.square(discounts - _USUAL_DISCOUNTS).sum() - np.log(p[-1]).sum()
    gradient = 2 * (discounts - _USUAL_DISCOUNTS)
    slope = -1 / p[-1]  # of the loss, with respect to p[n + 1]
    for n in reversed(range(len(evidence))):
        order, rows = evidence[n], evidence[n].rows
        gradient[n] += (slope[rows] * p[n, rows]) @ order.kinds - slope[rows] @ order.own
        slope[rows] *= order.kinds @ discounts[n]
    return loss, gradient.ravel()


def _tune_discounts(tables: list[_Table], held_out: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """The best discounts, and with them the log-probability of each held-out position."""
    from scipy.optimize import minimize

    evidence = _evidence(tables, held_out)
    with one_blas_thread():
        discounts = minimize(
            _discount_loss,
            np.tile(_USUAL_DISCOUNTS, len(tables)),
            args=(evidence, held_out),
            method="L-BFGS-B",
            jac=True,
            bounds=_DISCOUNT_BOUNDS * len(tables),
            options={"ftol": 1e-6},
        ).x.reshape(-1, 3)
    return discounts, np.log(_interpolate(evidence, discounts, held_out)[-1])
