"""The patterns of Wapiti's `%t` and `%m` macros, matched in time linear in the word."""

import re
import unicodedata
from collections.abc import Callable

MAX_PATTERN_CHARACTERS = 200
_ITEM = re.compile(r"(\\.|[^\\*?])([*?]?)")
_CLASSES: dict[str, Callable[[str], bool]] = {
    "a": str.isalpha,
    "d": str.isdigit,
    "l": str.islower,
    "p": lambda character: unicodedata.category(character)[0] in "PS",
    "s": str.isspace,
    "u": str.isupper,
    "w": str.isalnum,
}


class Pattern:
    r"""Characters, `.` and classes such as `\d`, each perhaps with `?` or `*`; `^` and `$`."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_PATTERN_CHARACTERS:
            raise ValueError(f"a pattern is longer than the limit of {MAX_PATTERN_CHARACTERS}")
        self._at_start = text.startswith("^")
        items = _ITEM.findall(text[self._at_start :])
        if "".join(map("".join, items)) != text[self._at_start :]:
            raise ValueError(f"the pattern {text!r} has a *, ? or \\ that applies to nothing")
        self._at_end = items[-1:] == [("$", "")]
        self._items = [(_test(item), repeat) for item, repeat in items[: len(items) - self._at_end]]

    def search(self, word: str) -> str | None:
        """The leftmost match. As in Wapiti, `?` takes a character if it can and `*` if it must."""
        # ends[i] is where the items so far, a suffix of the pattern, stop if they start at i.
        size = len(word)
        ends = [i if i == size or not self._at_end else None for i in range(size + 1)]
        for test, repeat in reversed(self._items):
            later, ends = ends, [None] * (size + 1)
            for i in range(size, -1, -1):
                fits = i < size and test(word[i])
                taking = (ends if repeat == "*" else later)[i + 1] if fits else None
                leaving = later[i] if repeat else None
                first, second = (leaving, taking) if repeat == "*" else (taking, leaving)
                ends[i] = second if first is None else first
        starts = [0] if self._at_start else range(size + 1)
        return next((word[i : ends[i]] for i in starts if ends[i] is not None), None)


def _test(item: str) -> Callable[[str], bool]:
    if item == ".":
        return lambda character: True
    if item[0] == "\\" and (kind := _CLASSES.get(item[1].lower())):
        return kind if item[1].islower() else lambda character: not kind(character)
    return lambda character: character == item[-1]
