"""Stand-ins for other libraries: `from structseq.compat import sklearn_crfsuite`."""

from structseq.compat import sklearn_crfsuite

__all__ = ["sklearn_crfsuite"]
