"""One prediction, taken apart into the weights behind it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structseq.data.labels import Label, Targets
from structseq.taggers.rows import Rows
from structseq.taggers.structure import Structure
from structseq.taggers.support import used_columns
from structseq.taggers.terms import Term

_CONSTANTS = ["(bias)", "(start)", "(end)"], ["(transition)"]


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


def explain(
    structure: Structure,
    terms: Sequence[Term],
    rows: Rows,
    labellings: Sequence[Targets],
    log_odds: float,
) -> list[Evidence]:
    """The differences between the scores of two labellings of one sequence."""
    indptr, ids, values = rows.sparse
    totals: dict[tuple[int | None, str | int], float] = defaultdict(float)
    best, rival = (used_columns(structure, each, rows.batch) for each in labellings)
    for term, constants, *used in zip(terms, _CONSTANTS, best, rival, strict=True):
        matrix = term.matrix
        ours, theirs = ({*zip(*map(np.ndarray.tolist, each), strict=True)} for each in used)
        for t, column in sorted(ours ^ theirs):
            here = slice(indptr[t], indptr[t + 1] if matrix.shape[0] > len(constants) else 0)
            names = ids[here].tolist()
            names = names if isinstance(rows.columns, int) else rows.columns.names(names)
            applies = [True, t == 0, t == rows.batch.n_tokens - 1][: len(constants)]
            sizes = np.append(applies, np.ones(len(names)) if values is None else values[here])
            where = np.append(range(len(constants)), ids[here] + len(constants))
            weights = matrix[where, np.full(len(where), column)] * sizes
            for name, weight in zip(constants + names, weights.tolist(), strict=True):
                totals[t, name] += weight if (t, column) in ours else -weight
    if structure.local:
        totals[None, "(normalisers)"] = log_odds - sum(totals.values())
    evidence = (Evidence(*where, weight) for where, weight in totals.items() if weight)
    return sorted(evidence, key=lambda each: -abs(each.weight))
