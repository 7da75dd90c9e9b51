"""Features for words in any language."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from structseq._util.checks import check_integer
from structseq.features.extractor import (
    Attributes,
    Columns,
    Extractor,
    joined,
    merge,
    normalise,
    shape,
    shifted,
)

_MAX_WINDOW = 10
_MAX_AFFIX = 20


class WordFeatures(Extractor):
    """Attributes from spelling and context alone, with no word list or knowledge of a language.

    A word gives its lower-case form, shape, prefixes and suffixes; its neighbours give their forms
    and shapes, alone and in pairs. Each further column, such as a part of speech, gives its values
    in the window, alone and in runs of two and three.

    Args:
        window: How many tokens to look at on each side.
        affix_length: The longest prefix and suffix.

    Examples:
        >>> "suffix=ing" in WordFeatures().transform([["Singing", "birds"]])[0][0]
        True
    """

    def __init__(self, window: int = 2, affix_length: int = 4) -> None:
        self.window = window
        self.affix_length = affix_length

    def edge_patterns(self) -> list[str]:
        """Patterns of the attribute names that a `CRF` gives to its edges."""
        return ["shape=*", "column?=*"]

    def _check_parameters(self) -> None:
        check_integer("window", self.window, low=0, high=_MAX_WINDOW)
        check_integer("affix_length", self.affix_length, low=0, high=_MAX_AFFIX)

    def _extraction(self) -> Callable[[Columns], Attributes]:
        offsets = range(-self.window, self.window + 1)
        describe = cache(partial(_describe, offsets=offsets, affix_length=self.affix_length))
        outside = _Word("", "", {offset: (f"outside[{offset}]",) for offset in offsets})

        def extract(columns: Columns) -> Attributes:
            words = list(map(describe, columns[0]))
            around = {offset: shifted(words, offset, outside) for offset in offsets}
            forms = {offset: [word.form for word in row] for offset, row in around.items()}
            groups = [[word.seen_from[offset] for word in row] for offset, row in around.items()]
            singles = []
            if self.window:
                shapes = {offset: [word.shape for word in around[offset]] for offset in (-1, 0, 1)}
                singles += [
                    joined("words[-1:0]", forms[-1], forms[0]),
                    joined("words[0:1]", forms[0], forms[1]),
                    joined("shapes[-1:0]", shapes[-1], shapes[0]),
                    joined("shapes[0:1]", shapes[0], shapes[1]),
                    joined("shapes[-1:1]", *shapes.values()),
                ]
            for number, column in enumerate(columns[1:], 1):
                name, values = f"column{number}", [shifted(column, at, "") for at in offsets]
                singles.append(joined(f"word,{name}", forms[0], column))
                for size in (1, 2, 3):
                    for start, first in enumerate(offsets[: max(len(offsets) - size + 1, 0)]):
                        where = f"[{first}:{first + size - 1}]" if size > 1 else _where(first)
                        singles.append(joined(name + where, *values[start : start + size]))
            return merge(groups, *singles)

        return extract


class _Word(NamedTuple):
    form: str
    shape: str
    seen_from: dict[int, tuple[str, ...]]  # what it gives a token that has it at an offset


def _describe(word: str, offsets: range, affix_length: int) -> _Word:
    word = normalise(word)
    form, brief = word.casefold(), shape(word)
    seen_from: dict[int, tuple[str, ...]] = {}
    for offset in offsets:
        where = _where(offset)
        names = [f"word{where}={form}", f"shape{where}={brief}"]
        if offset == 0:
            lengths = range(1, min(affix_length, len(form)) + 1)
            names += [f"exact={word}", f"long shape={shape(word, run=4)}"]
            names += [f"prefix={form[:n]}" for n in lengths]
            names += [f"suffix={form[-n:]}" for n in lengths]
        elif abs(offset) == 1 and affix_length:
            names.append(f"suffix{where}={form[-min(affix_length, 3) :]}")
        seen_from[offset] = tuple(names)
    return _Word(form, brief, seen_from)


def _where(offset: int) -> str:
    return f"[{offset}]" if offset else ""
