"""Scores for taggers and for rankings of the next symbol, all as fractions from 0 to 1."""

from structseq.metrics.chunks import Span, span_f1, span_score, span_type_scores, spans
from structseq.metrics.ranking import Target, edit_similarity, ndcg5, top1_accuracy
from structseq.metrics.summary import tagging_scores
from structseq.metrics.tagging import (
    Confusion,
    Score,
    accuracy,
    confusion,
    instance_accuracy,
    label_scores,
    macro_f1,
    mean_accuracy,
)

__all__ = [
    "Confusion",
    "Score",
    "Span",
    "Target",
    "accuracy",
    "confusion",
    "edit_similarity",
    "instance_accuracy",
    "label_scores",
    "macro_f1",
    "mean_accuracy",
    "ndcg5",
    "span_f1",
    "span_score",
    "span_type_scores",
    "spans",
    "tagging_scores",
    "top1_accuracy",
]
