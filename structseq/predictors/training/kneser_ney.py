"""Counting n-grams, and choosing their order and discounts on held-out sequences."""

from collections.abc import Iterator

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq.data.corpus import Corpus, Parts
from structseq.predictors.models.base import Learnt
from structseq.predictors.models.ngram import (
    NGramModel,
    NGramTable,
    OrderTerms,
    discount_kind,
    evidence_for,
    interpolate,
)

MAX_ORDER = 32
_USUAL_DISCOUNTS = np.array([0.75, 1.1, 1.4])  # of counts 1, 2, and 3 or more
_DISCOUNT_BOUNDS = [(0.01, 1.0), (0.01, 2.0), (0.01, 3.0)]
_PATIENCE = 2  # orders tried beyond the best
_ALWAYS_TRIED = 6  # short contexts may say nothing where longer ones do
_LEAST_GAIN = 1e-4  # in nats a symbol


def train_ngrams(parts: Parts, given_order: int | None) -> Learnt:
    """The model of that order, or of the best. Its final counts use all the data."""
    history = []
    best_order, best_loss = 0, np.inf
    for order, tables in enumerate(_count(parts.train), start=1):
        if given_order not in (None, order):
            continue
        discounts, log_probabilities = _tune_discounts(tables, parts.held_out)
        loss = parts.held_out.loss(log_probabilities)
        history.append({"order": order, "validation": loss})
        # The discounts were tuned on these same symbols, so each is charged a nat, as in AIC.
        loss += discounts.size / len(log_probabilities)
        if loss < best_loss - _LEAST_GAIN:
            best_order, best_discounts = order, discounts
            best_loss, held_out = loss, log_probabilities
        if order == given_order or order >= max(best_order + _PATIENCE, _ALWAYS_TRIED):
            break
    tables = next(each for each in _count(parts.whole) if len(each) == best_order)
    model = NGramModel(tuple(tables), best_discounts, parts.whole.n_codes)
    facts = {"order_": best_order, "discounts_": best_discounts, "history_": history}
    return Learnt(model, held_out, facts)


def _count(corpus: Corpus) -> Iterator[list[NGramTable]]:
    """The tables of the model of order 1, then those of order 2, and so on."""
    n_codes = corpus.n_codes
    positions = np.flatnonzero(corpus.taught)
    keys = np.zeros_like(positions)  # of the context at each position
    lower: list[NGramTable] = []
    # What the order before leaves: its table, its gram at each position, and how often each of
    # its grams holds the start.
    top: NGramTable | None = None
    shorter_gram = at_start = np.empty(0, int)
    for length in range(MAX_ORDER):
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


def _table(contexts: np.ndarray, grams: np.ndarray, counts: np.ndarray, n_codes: int) -> NGramTable:
    context = grams // n_codes
    totals = np.bincount(context, counts, minlength=len(contexts))
    kinds = np.bincount(3 * context + discount_kind(counts), minlength=3 * len(contexts))
    return NGramTable(
        contexts=contexts,
        grams=grams,
        counts=counts.astype(np.int32),
        totals=totals,
        kinds=kinds.reshape(-1, 3).astype(np.int32),
    )


def _discount_loss(
    flat: np.ndarray, evidence: list[OrderTerms], corpus: Corpus
) -> tuple[float, np.ndarray]:
    """-log p, plus a pull towards the usual discounts that decides where data is scarce."""
    discounts = flat.reshape(-1, 3)
    p = interpolate(evidence, discounts, corpus)
    loss = np.square(discounts - _USUAL_DISCOUNTS).sum() - np.log(p[-1]) @ corpus.taught
    gradient = 2 * (discounts - _USUAL_DISCOUNTS)
    slope = -1.0 * corpus.taught / p[-1]  # of the loss, with respect to p[n + 1]
    for n in reversed(range(len(evidence))):
        order, rows = evidence[n], evidence[n].rows
        gradient[n] += (slope[rows] * p[n, rows]) @ order.kinds - slope[rows] @ order.own
        slope[rows] *= order.kinds @ discounts[n]
    return loss, gradient.ravel()


def _tune_discounts(tables: list[NGramTable], held_out: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """The best discounts, and with them the log-probability of each held-out position."""
    from scipy.optimize import minimize

    evidence = evidence_for(tables, held_out)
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
    return discounts, np.log(interpolate(evidence, discounts, held_out)[-1])
