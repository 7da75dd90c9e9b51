"""Every tagging metric at once."""

from structseq.data.tags import are_chunk_tags
from structseq.metrics.chunks import span_f1
from structseq.metrics.tagging import (
    Labellings,
    accuracy,
    align,
    instance_accuracy,
    macro_f1,
    mean_accuracy,
)


def tagging_scores(y_true: Labellings, y_pred: Labellings) -> dict[str, float]:
    """Each metric that applies, by name: `span_f1` is there only for chunk tags."""
    pairs = align(y_true, y_pred)
    truths = [[truth for truth, _ in sequence] for sequence in pairs]
    guesses = [[guess for _, guess in sequence] for sequence in pairs]
    metrics = macro_f1, accuracy, mean_accuracy, instance_accuracy
    scores = {metric.__name__: metric(truths, guesses) for metric in metrics}
    if are_chunk_tags(label for labels in truths + guesses for label in labels):
        scores["span_f1"] = span_f1(truths, guesses)
    return scores
