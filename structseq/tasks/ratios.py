"""An evaluation's scores as sums over its examples, so that they can be resampled."""

from typing import Any

import numpy as np

from structseq import metrics
from structseq.metrics.ranking import scores_of_ranks
from structseq.metrics.resampling import Ratio, offset_ratios, tagging_ratios
from structseq.schema import TaskName
from structseq.tasks.base import Evaluation


def ratios_of(task: TaskName, evaluation: Evaluation, outside: Any = None) -> dict[str, Ratio]:
    """The scores that follow from its `predictions`, with `f1(LABEL)` for each label.

    Args:
        outside: The label that marks no span, if the labels are plain types.
    """
    _, truths, answers = zip(*evaluation.predictions, strict=True)
    if task == "tokens":
        has_spans = "span_f1" in evaluation.scores or outside is not None
        return tagging_ratios(truths, answers, has_spans, outside)
    if task == "spans":
        return offset_ratios(truths, answers)
    if truths[0] is not None:  # prefixes with their targets
        pairs = list(zip(truths, answers, strict=True))
        return {
            score.__name__: Ratio.of((score([target], [ranking]), 1) for target, ranking in pairs)
            for score in (metrics.ndcg5, metrics.top1_accuracy)
        }
    known = [~np.isnan(review.ranks) for review in answers]  # a running case has no end to score
    lengths = [int(each.sum()) for each in known]
    means = [
        scores_of_ranks(review.ranks[each]) | {"log_loss": np.mean(review.surprisals[each])}
        for review, each in zip(answers, known, strict=True)
    ]
    return {
        name: Ratio.of((each[name] * n, n) for each, n in zip(means, lengths, strict=True))
        for name in means[0]
    }
