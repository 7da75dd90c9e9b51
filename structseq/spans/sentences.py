"""Where sentences seem to end. Only training asks, and a wrong guess does it no harm."""

import numpy as np
import regex

from structseq.data.document import Document

_STOP = r"""\p{Sentence_Terminal}[\p{Pe}\p{Pf}"']*+"""
_BETWEEN = regex.compile(rf"{_STOP}\s++(?!\p{{Ll}})|[\u3002\uff01\uff1f]|\n\s*\n")


def sentence_starts(document: Document) -> np.ndarray:
    """The tokens, but the first, that begin a sentence."""
    breaks = _BETWEEN.finditer(document.text, document.starts[0], document.stops[-1])
    places = np.unique(document.starts.searchsorted([each.end() for each in breaks]))
    return places[places < len(document)]
