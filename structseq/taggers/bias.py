"""Scoring a chain on validation data as users will, with the bias for `O` that scores best."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structseq import metrics
from structseq.data.labels import Labellings, labels_in, validation_entries
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.data.tags import are_chunk_tags
from structseq.model.chain.model import ChainModel

# New text has spans that training never saw, and likelihood alone calls too many of them O.
_BIASES = sorted(np.arange(-5, 2.1, 0.25).tolist(), key=abs)


class Judged(NamedTuple):
    """A model whose score for `O` has been raised by `bias`, and how it does on held-out data."""

    model: ChainModel
    bias: float
    score: float


def checked_answers(X_val: Sequence[Any], y_val: Labellings) -> list[list[Any]]:
    """`y_val` as lists, so that a mistake in it shows before the training and not after."""
    batch = Ragged.of_lengths([len(tokens) for tokens in X_val])
    return batch.split(validation_entries(y_val, batch))


def with_best_bias(model: ChainModel, rows: Rows, y: list[list[Any]]) -> Judged:
    """The score is span F1 for chunk tags. For other labels it is accuracy, and the bias is 0."""
    given = labels_in(entry for entries in y for entry in entries)
    has_spans = are_chunk_tags(given) and are_chunk_tags(model.classes)
    metric = metrics.span_f1 if has_spans else metrics.accuracy

    def judge(bias: float) -> Judged:
        biased = model.with_bias([model.classes.index("O")], bias) if bias else model
        labels = [model.classes[code] for code in biased.posterior(rows).best().tolist()]
        return Judged(biased, bias, metric(y, rows.batch.split(labels)))

    biases = _BIASES if has_spans and "O" in model.classes else [0.0]
    return max(map(judge, biases), key=lambda judged: judged.score)  # of equals, the least bias
