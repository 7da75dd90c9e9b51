"""Scores counted on spans of characters. A span is right if its start, end and label all are.

Both arguments hold a list of spans for each text. A span begins `(start, end, label)`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from structseq._util.errors import InputError
from structseq.data.document import DoubtfulSpan, GivenSpan, TextSpan
from structseq.metrics.tagging import LabelCounts, Score

SpanLists = Iterable[Iterable[Sequence[Any]]]


def offset_score(true_spans: SpanLists, predicted_spans: SpanLists) -> Score:
    """Precision, recall and F1 of exact `(start, end, label)`, over all the texts' spans."""
    return offset_counts(true_spans, predicted_spans).score()


def offset_type_scores(true_spans: SpanLists, predicted_spans: SpanLists) -> dict[str, Score]:
    """A `Score` for each label, counted as in `offset_score`."""
    return offset_counts(true_spans, predicted_spans).label_scores()


def span_scores(true_spans: SpanLists, predicted_spans: SpanLists) -> dict[str, float]:
    """`offset_score`, under the names that commands and experiments give it."""
    score = offset_score(true_spans, predicted_spans)
    return {"span_f1": score.f1, "span_precision": score.precision, "span_recall": score.recall}


def offset_counts(true_spans: SpanLists, predicted_spans: SpanLists) -> LabelCounts:
    counts = LabelCounts(Counter(), Counter(), Counter())
    for true, predicted in _pairs(true_spans, predicted_spans):
        found = set(map(_key, predicted))
        groups = attainable(true) & found, found, set(map(_key, true))
        for count, spans in zip(counts, groups, strict=True):
            count.update(label for _, _, label in spans)
    return counts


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
