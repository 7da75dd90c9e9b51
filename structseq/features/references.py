"""Features for the words of a bibliographic reference."""

from collections.abc import Iterator
from typing import Any

from structseq._util.checks import check_choice, check_integer
from structseq._util.errors import InputError
from structseq.encoding.extraction import Columns
from structseq.encoding.references import STYLES, ReferenceAttributes, common_words
from structseq.features.extractor import Extractor


class ReferenceFeatures(Extractor):
    """Attributes for references that are split on white space, so punctuation stays on its word.

    Args:
        style: "slides" is 19 regular expressions, 4 categories and the training words seen twice
            or more, for the previous, current and next token. "rich" is shapes, affixes,
            punctuation and classes of cue words in a wider window; the words of the surrounding
            segment and sentence; open quotations and brackets; and which cues come earlier and
            later in the reference.
        n_words: For "slides", take this many of the commonest words instead. The slides have 1,374.
    """

    _kind = ReferenceAttributes

    def __init__(self, style: str = "rich", n_words: int | None = None) -> None:
        self.style = style
        self.n_words = n_words

    def edge_patterns(self) -> list[str]:
        """Patterns of the attribute names that a `CRF` gives to its edges."""
        if self.style == "slides":
            return ["is=*", "is[[]-1]=*"]
        return ["gap=*", "break", "shape=*", "shape[[]-1]=*", "is=*"]

    def _check_parameters(self) -> None:
        check_choice("style", self.style, STYLES)
        if self.n_words is not None:
            check_integer("n_words", self.n_words, low=0)
            if self.style != "slides":
                raise InputError("n_words is for style='slides'. The rich style takes every word.")

    def _learn(self, n_columns: int, sequences: Iterator[Columns]) -> None:
        if n_columns != 1:
            raise InputError("ReferenceFeatures takes tokens of one column; try WordFeatures")
        if self.style == "slides":
            words = (word for (column,) in sequences for word in column)
            self.vocabulary_ = common_words(words, self.n_words)

    def _settings(self) -> dict[str, Any]:
        if self.style == "rich":
            return {"style": self.style}
        self._require("vocabulary_")
        return {"style": self.style, "vocabulary": tuple(self.vocabulary_)}
