"""The extractor that `structseq train` and experiments choose when they are not told."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from structseq.formats.base import most
from structseq.formats.recognition import TABLES

# The values of `--features`, and the class that each stands for.
EXTRACTORS = {"words": "WordFeatures", "references": "ReferenceFeatures", "none": None}
FIELD_FORMATS = ("references", "xml")


def usual_features(X: Iterable[Sequence[Any]], format: str | None) -> str:
    """A key of `EXTRACTORS`. Words and columns need an extractor, and attributes do not."""
    if format in FIELD_FORMATS:
        return "references"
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
