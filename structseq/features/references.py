"""Features for the words of a bibliographic reference."""

from collections.abc import Iterator
from typing import Any

from structseq._util.checks import check_choice
from structseq._util.errors import InputError
from structseq.encoding.extraction import Columns
from structseq.encoding.references import STYLES, ReferenceAttributes, repeated_words
from structseq.features.extractor import Extractor


class ReferenceFeatures(Extractor):
    """Attributes for references that are split on white space, so punctuation stays on its word.

    Args:
        style: "slides" is 19 regular expressions, 4 categories and the training words seen twice
            or more, for the previous, current and next token. "rich" is shapes, affixes,
            punctuation and classes of cue words in a wider window; the words of the surrounding
            segment and sentence; open quotations and brackets; and which cues come earlier and
            later in the reference.
    """

    _kind = ReferenceAttributes

    def __init__(self, style: str = "rich") -> None:
        self.style = style

    def edge_patterns(self) -> list[str]:
        """Patterns of the attribute names that a `CRF` gives to its edges."""
        if self.style == "slides":
            return ["is=*", "is[[]-1]=*"]
        return ["gap=*", "break", "shape=*", "shape[[]-1]=*", "is=*"]

    def _check_parameters(self) -> None:
        check_choice("style", self.style, STYLES)

    def _learn(self, n_columns: int, sequences: Iterator[Columns]) -> None:
        if n_columns != 1:
            raise InputError("ReferenceFeatures takes tokens of one column; try WordFeatures")
        if self.style == "slides":
            self.vocabulary_ = repeated_words(word for (words,) in sequences for word in words)

    def _settings(self) -> dict[str, Any]:
        if self.style == "rich":
            return {"style": self.style}
        self._require("vocabulary_")
        return {"style": self.style, "vocabulary": tuple(self.vocabulary_)}
