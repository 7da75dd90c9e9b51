"""Features for raw text in any script."""

from typing import Any

from structseq._util.checks import check_choice
from structseq.encoding.text import TextAttributes
from structseq.features.extractor import Extractor


class TextFeatures(Extractor):
    """Attributes for the tokens of raw text, which `SpanTagger` uses by default.

    A token is a string that begins with any white space that comes before it in the text. Beside
    the spelling of the token and its neighbours, the attributes say what is written together, as in
    "IL-2", and what the rest of the text shows: what an abbreviation stands for, and how the same
    word is used elsewhere. A character of a script without spaces gets the pairs of
    characters around it.

    A further column holds marks, between tabs. `SpanTagger` gives there each token's place in the
    spans that it knows from training. No other word list is used.

    Args:
        any_case: Whether a model is to hold up on text that is all in lower case or all in
            capitals. Training then adds copies of some sequences in lower case, and takes longer.

    Examples:
        >>> "written=il-0" in TextFeatures().transform([[" IL", "-", "2", " binds"]])[0][0]
        True
    """

    _kind = TextAttributes

    def __init__(self, *, any_case: bool = True) -> None:
        self.any_case = any_case

    def edge_patterns(self) -> list[str]:
        """Patterns of the attribute names that a `CRF` gives to its edges."""
        return ["gap=*"]

    def _check_parameters(self) -> None:
        check_choice("any_case", self.any_case, (True, False))

    def _settings(self) -> dict[str, Any]:
        return {"any_case": bool(self.any_case) and self._version() > 1}
