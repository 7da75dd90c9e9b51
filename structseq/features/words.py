"""Features for words in any language."""

from typing import Any

from structseq._util.checks import check_choice
from structseq.encoding.words import WordAttributes, check_reach
from structseq.features.extractor import Extractor


class WordFeatures(Extractor):
    """Attributes from spelling and context alone, with no word list or knowledge of a language.

    A word gives its lower-case form, shape, prefixes and suffixes; its neighbours give their forms
    and shapes, alone and in pairs. Each further column, such as a part of speech, gives its values
    in the window, alone and in runs of two and three.

    Args:
        window: How many tokens to look at on each side.
        affix_length: The longest prefix and suffix.
        any_case: Whether a model is to hold up on text that is all in lower case or all in
            capitals. Training then adds copies of some sequences in lower case, and takes longer.

    Examples:
        >>> "suffix=ing" in WordFeatures().transform([["Singing", "birds"]])[0][0]
        True
    """

    _kind = WordAttributes

    def __init__(self, window: int = 2, affix_length: int = 4, *, any_case: bool = False) -> None:
        self.window = window
        self.affix_length = affix_length
        self.any_case = any_case

    def edge_patterns(self) -> list[str]:
        """Patterns of the attribute names that a `CRF` gives to its edges."""
        return ["shape=*", "column?=*"]

    def _check_parameters(self) -> None:
        check_reach(self.window, self.affix_length)
        check_choice("any_case", self.any_case, (True, False))

    def _settings(self) -> dict[str, Any]:
        return {
            "window": int(self.window),
            "affix_length": int(self.affix_length),
            "any_case": bool(self.any_case),
        }
