"""scikit-learn's metrics over all tokens. Sequences that differ in length are an error."""

from typing import Any

from sklearn import metrics

from structseq.metrics.tagging import Labellings, accuracy, align, instance_accuracy

__all__ = [
    "flat_accuracy_score",
    "flat_classification_report",
    "flat_f1_score",
    "flat_fbeta_score",
    "flat_precision_score",
    "flat_recall_score",
    "sequence_accuracy_score",
]


def flat_accuracy_score(y_true: Labellings, y_pred: Labellings) -> float:
    """The share of tokens that are labelled right."""
    return accuracy(y_true, y_pred)


def sequence_accuracy_score(y_true: Labellings, y_pred: Labellings) -> float:
    """The share of sequences without a wrong label; 0 if there are none."""
    y_true, y_pred = list(y_true), list(y_pred)
    return instance_accuracy(y_true, y_pred) if y_true or y_pred else 0.0


def flat_precision_score(y_true: Labellings, y_pred: Labellings, **kwargs: Any) -> Any:
    """`sklearn.metrics.precision_score`."""
    return metrics.precision_score(*_flat(y_true, y_pred), **kwargs)


def flat_recall_score(y_true: Labellings, y_pred: Labellings, **kwargs: Any) -> Any:
    """`sklearn.metrics.recall_score`."""
    return metrics.recall_score(*_flat(y_true, y_pred), **kwargs)


def flat_f1_score(y_true: Labellings, y_pred: Labellings, **kwargs: Any) -> Any:
    """`sklearn.metrics.f1_score`."""
    return metrics.f1_score(*_flat(y_true, y_pred), **kwargs)


def flat_fbeta_score(y_true: Labellings, y_pred: Labellings, beta: float, **kwargs: Any) -> Any:
    """`sklearn.metrics.fbeta_score`."""
    return metrics.fbeta_score(*_flat(y_true, y_pred), beta=beta, **kwargs)


def flat_classification_report(
    y_true: Labellings, y_pred: Labellings, labels: Any = None, **kwargs: Any
) -> Any:
    """`sklearn.metrics.classification_report`."""
    return metrics.classification_report(*_flat(y_true, y_pred), labels=labels, **kwargs)


def _flat(y_true: Labellings, y_pred: Labellings) -> tuple[list[Any], list[Any]]:
    pairs = [pair for each in align(y_true, y_pred) for pair in each if pair[0] is not None]
    return [truth for truth, _ in pairs], [guess for _, guess in pairs]
