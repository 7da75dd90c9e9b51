"""Scorers for scikit-learn's searches: the share of tokens, and of sequences, labelled right."""

from sklearn.metrics import make_scorer

from structseq.compat.sklearn_crfsuite import metrics

__all__ = ["flat_accuracy", "sequence_accuracy"]

flat_accuracy = make_scorer(metrics.flat_accuracy_score)
sequence_accuracy = make_scorer(metrics.sequence_accuracy_score)
