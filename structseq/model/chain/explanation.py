"""One prediction, taken apart into the weights behind it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from structseq.data.labels import Entry, Label, Targets, encode_labels
from structseq.data.rows import Rows
from structseq.encoding.vectorizer import Vectorizer
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import BIAS, EDGES, END, START, Uses


class Evidence(NamedTuple):
    """What one feature of one token adds to the log odds."""

    position: int | None
    feature: str | int
    weight: float


class Explanation(NamedTuple):
    """The best labelling, against the best one that gives the token another label.

    `log_odds` is the log of the ratio of their probabilities. The weights of `evidence`, which
    come strongest first, add up to it.
    """

    label: Label
    rival: Label | None
    log_odds: float
    evidence: list[Evidence]


class _Feature(NamedTuple):
    name: str | int
    row: int  # in a term
    value: float


def explain(model: ChainModel, vectorizer: Vectorizer, rows: Rows, position: int) -> Explanation:
    """Explain the label at a position of the one sequence in `rows`."""
    classes = model.classes
    best = model.posterior(rows).best()
    label = classes[best[position]]
    others: list[Entry] = [None] * len(best)
    others[position] = frozenset(classes) - {label}
    without_label = model.posterior(rows, encode_labels(others, classes))
    if without_label.log_partition()[0] == -np.inf:
        return Explanation(label, None, np.inf, [])
    rival = without_label.best()

    single_labels = np.eye(len(classes), dtype=bool)
    ours, theirs = (Targets(codes.astype(np.int32), single_labels) for codes in (best, rival))
    log_odds = float((model.log_likelihood(rows, ours) - model.log_likelihood(rows, theirs))[0])
    totals = _differences(model, vectorizer, rows, ours, theirs)
    if model.normalisation == "local":
        totals[None, "(normalisers)"] = log_odds - sum(totals.values())
    evidence = [Evidence(t, name, weight) for (t, name), weight in totals.items() if weight]
    evidence.sort(key=lambda each: -abs(each.weight))
    return Explanation(label, classes[rival[position]], log_odds, evidence)


def _differences(
    model: ChainModel, vectorizer: Vectorizer, rows: Rows, ours: Targets, theirs: Targets
) -> dict[tuple[int | None, str | int], float]:
    """For each position and feature, its weight in our labelling less its weight in theirs."""
    totals: dict[tuple[int | None, str | int], float] = defaultdict(float)
    our_uses, their_uses = (model.space.uses(each, rows.batch) for each in (ours, theirs))
    for name, term in model.terms.items():
        our_cells = _cells(our_uses[name])
        for t, column in sorted(our_cells ^ _cells(their_uses[name])):
            sign = 1 if (t, column) in our_cells else -1
            features = list(_constants(name, t, rows.batch.n_tokens))
            if term.n_attributes:
                features += _attributes(vectorizer, rows, t, first_row=term.n_constants)
            for feature in features:
                totals[t, feature.name] += sign * term.at(feature.row, column) * feature.value
    return totals


def _cells(uses: Uses) -> set[tuple[int, int]]:
    return set(zip(uses.tokens.tolist(), uses.columns.tolist(), strict=True))


def _constants(term: str, t: int, length: int) -> Iterator[_Feature]:
    if term == EDGES:
        yield _Feature("(transition)", 0, 1.0)
        return
    yield _Feature("(bias)", BIAS, 1.0)
    if t == 0:
        yield _Feature("(start)", START, 1.0)
    if t == length - 1:
        yield _Feature("(end)", END, 1.0)


def _attributes(vectorizer: Vectorizer, rows: Rows, t: int, first_row: int) -> Iterator[_Feature]:
    entries = rows.all_sparse
    here = slice(entries.indptr[t], entries.indptr[t + 1])
    ids = entries.ids[here].tolist()
    values = [1.0] * len(ids) if entries.values is None else entries.values[here].tolist()
    for name, column, value in zip(vectorizer.names(ids) or ids, ids, values, strict=True):
        yield _Feature(name, first_row + column, value)
