"""The bias between precision and recall: one number added to some labels' scores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from structseq import metrics
from structseq.data.labels import Labellings, labels_in, validation_entries
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.data.tags import are_chunk_tags
from structseq.metrics.chunks import SpanCounts
from structseq.metrics.tagging import pair_up
from structseq.model.chain.model import ChainModel

AnyModel = TypeVar("AnyModel")

# New text has spans that training never saw, and likelihood alone calls too many of them O.
_BIASES_OF_OUTSIDE = np.arange(-5, 2.1, 0.25).tolist()
_TOKENS_A_SPAN = 2  # roughly, which is all that the prior needs
_PRIOR_SPANS = 0.05  # a bias that is d from the usual one must win about this times d^2 spans


class Judged(NamedTuple, Generic[AnyModel]):
    """A model with a `bias`, and how it does on held-out data."""

    model: AnyModel
    bias: float
    score: float


def choose_bias(
    with_bias: Callable[[float], AnyModel],
    f1: Callable[[AnyModel], float],
    biases: Sequence[float],
    n_spans: int,
    usual: float = 0.0,
) -> Judged[AnyModel]:
    """The model at the peak of the held-out F1, once that is smoothed over the rising `biases`.

    The fewer the held-out spans, the nearer the bias stays to the `usual` one.
    """
    scores = [f1(with_bias(bias)) for bias in biases]
    smoothed = np.convolve(np.pad(scores, 1, mode="edge"), [1 / 6, 4 / 6, 1 / 6], mode="valid")
    best = int(np.argmax(n_spans * smoothed - _PRIOR_SPANS * (np.array(biases) - usual) ** 2))
    return Judged(with_bias(biases[best]), float(biases[best]), scores[best])


def with_best_bias(model: ChainModel, rows: Rows, y: list[list[Any]]) -> Judged[ChainModel]:
    """The chain with the best bias for `O`, by span F1. Other labels get none, and accuracy."""
    given = labels_in(entry for entries in y for entry in entries)
    has_spans = are_chunk_tags(given) and are_chunk_tags(model.classes)
    metric = _span_f1_against(y) if has_spans else partial(metrics.accuracy, y)

    def score(biased: ChainModel) -> float:
        labels = [model.classes[code] for code in biased.posterior(rows).best().tolist()]
        return metric(rows.batch.split(labels))

    if not has_spans or "O" not in model.classes:
        return Judged(model, 0.0, score(model))
    n_spans = sum(entry != "O" for entries in y for entry in entries) // _TOKENS_A_SPAN
    outside = [model.classes.index("O")]
    return choose_bias(partial(model.with_bias, outside), score, _BIASES_OF_OUTSIDE, n_spans)


def _span_f1_against(y: list[list[Any]]) -> Callable[[list[list[Any]]], float]:
    """`metrics.span_f1`, for labellings that differ little. Only new sequences are counted."""
    counts: dict[tuple[Any, ...], tuple[int, int]] = {}

    def f1(predicted: list[list[Any]]) -> float:
        keys = [(number, *labels) for number, labels in enumerate(predicted)]
        new = [key for key in keys if key not in counts]
        pairs = pair_up([y[key[0]] for key in new], [key[1:] for key in new])
        for key, (true, found) in zip(new, SpanCounts().spans_of(pairs), strict=True):
            counts[key] = len(true.keys() & found.keys()), len(true) + len(found)
        n_right, n_spans = np.sum([counts[key] for key in keys], axis=0).tolist()
        return 2 * n_right / max(n_spans, 1)

    return f1


def checked_answers(X_val: Sequence[Any], y_val: Labellings) -> list[list[Any]]:
    """`y_val` as lists, so that a mistake in it shows before the training and not after."""
    batch = Ragged.of_lengths([len(tokens) for tokens in X_val])
    return batch.split(validation_entries(y_val, batch))
