"""The patterns of Wapiti's `%t` and `%m` macros."""

import re

from structseq._ext.attributes import Matcher
from structseq._util.errors import InputError

MAX_PATTERN_CHARACTERS = 200
_ITEM = re.compile(r"(\\.|[^\\*?])([*?]?)")
_CLASSES = "adlpsuwADLPSUW"


class Pattern:
    r"""Characters, `.` and classes such as `\d`, each perhaps with `?` or `*`; `^` and `$`."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_PATTERN_CHARACTERS:
            raise InputError(f"a pattern is longer than the limit of {MAX_PATTERN_CHARACTERS}")
        body = text.removeprefix("^")
        items = _ITEM.findall(body)
        if "".join(map("".join, items)) != body:
            raise InputError(f"the pattern {text!r} has a *, ? or \\ that applies to nothing")
        at_end = items[-1:] == [("$", "")]
        if at_end:
            items.pop()
        parsed = [(_test(item), item[-1], repeat or "1") for item, repeat in items]
        self.text, self._matcher = text, Matcher(parsed, text.startswith("^"), at_end)

    def search(self, word: str) -> str | None:
        """The leftmost match, found in time linear in the word."""
        return self._matcher.search(word)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Pattern, (self.text,)


def _test(item: str) -> str:
    if item == ".":
        return "."
    if item[0] == "\\" and item[1] in _CLASSES:
        return item[1]
    return "="
