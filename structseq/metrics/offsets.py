"""Scores counted on spans of characters. A span is right if its start, end and label all are.

Both arguments hold a list of spans for each text. A span begins `(start, end, label)`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from structseq._util.errors import InputError
from structseq.data.document import DoubtfulSpan, GivenSpan, TextSpan
from structseq.metrics.tagging import Score, score_counts

SpanLists = Iterable[Iterable[Sequence[Any]]]


def offset_score(true_spans: SpanLists, predicted_spans: SpanLists) -> Score:
    """Precision, recall and F1 of exact `(start, end, label)`, over all the texts' spans."""
    right, predicted, true = _count(true_spans, predicted_spans)
    return score_counts(right.total(), predicted.total(), true.total())


def offset_type_scores(true_spans: SpanLists, predicted_spans: SpanLists) -> dict[str, Score]:
    """A `Score` for each label, counted as in `offset_score`."""
    right, predicted, true = _count(true_spans, predicted_spans)
    return {
        label: score_counts(right[label], predicted[label], true[label])
        for label in sorted({*true, *predicted})
    }


def span_scores(true_spans: SpanLists, predicted_spans: SpanLists) -> dict[str, float]:
    """`offset_score`, under the names that commands and experiments give it."""
    score = offset_score(true_spans, predicted_spans)
    return {"span_f1": score.f1, "span_precision": score.precision, "span_recall": score.recall}


def attainable(true: Iterable[Sequence[Any]]) -> set[GivenSpan]:
    """The true spans of one text that a prediction can equal."""
    return {_key(span) for span in true if not isinstance(span, DoubtfulSpan)}


def judge(
    true_spans: SpanLists, predicted_spans: Iterable[Iterable[TextSpan]]
) -> tuple[list[float], list[bool]]:
    """The confidence of every predicted span, and whether it is right."""
    confidences, hits = [], []
    for true, predicted in _pairs(true_spans, predicted_spans):
        wanted = attainable(true)
        confidences += [span.confidence for span in predicted]
        hits += [_key(span) in wanted for span in predicted]
    return confidences, hits


def _key(span: Sequence[Any]) -> GivenSpan:
    return span[0], span[1], span[2]


def _pairs(true_spans: SpanLists, predicted_spans: SpanLists) -> Iterator[tuple[list, list]]:
    true, predicted = list(map(list, true_spans)), list(map(list, predicted_spans))
    if len(true) != len(predicted):
        raise InputError(
            f"there are true spans for {len(true)} texts, and predicted ones for {len(predicted)}"
        )
    return zip(true, predicted, strict=True)


def _count(true_spans: SpanLists, predicted_spans: SpanLists) -> list[Counter[str]]:
    """How many spans of each label are right, predicted and true."""
    counts = [Counter[str]() for _ in range(3)]
    for true, predicted in _pairs(true_spans, predicted_spans):
        found = set(map(_key, predicted))
        groups = attainable(true) & found, found, set(map(_key, true))
        for count, spans in zip(counts, groups, strict=True):
            count.update(label for _, _, label in spans)
    return counts
