"""The extractor that `structseq train` and experiments choose when they are not told."""

from itertools import chain

from structseq.formats.detect.recognition import TABLES
from structseq.formats.tokens.base import most
from structseq.formats.tokens.labelled import Sequences

# The values of `--features`, and the class that each stands for.
EXTRACTORS = {"words": "WordFeatures", "references": "ReferenceFeatures", "none": None}


def usual_features(X: Sequences, y: Sequences | None, format: str | None) -> str:
    """A key of `EXTRACTORS`. Words and columns need an extractor, and attributes do not."""
    if format == "references":
        return "references"
    if format == "xml":  # which may hold addresses, say, and those have no use for journals' names
        labels = {str(label).lower() for label in chain.from_iterable(y or ())}
        return "references" if labels & {"author", "authors"} else "words"
    if format in TABLES:
        return "words"  # without a pass over X, since a table's rows are all alike
    widths = set()
    for token in chain.from_iterable(X):
        if isinstance(token, str):
            widths.add(1)
        elif not isinstance(token, list) or len(token) < 2:
            return "none"
        elif format == "jsonl" and not widths and most(token, lambda cell: "=" in cell[1:]):
            return "none"  # such as ["word=the", "length=3"]
        else:
            widths.add(len(token))
    return "words" if len(widths) == 1 else "none"
