"""The interface of sklearn-crfsuite, on structseq's engine."""

from structseq.compat.sklearn_crfsuite import metrics, scorers, trainer, utils
from structseq.compat.sklearn_crfsuite.estimator import CRF

__all__ = ["CRF", "metrics", "scorers", "trainer", "utils"]
