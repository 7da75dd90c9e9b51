"""The attributes of `WordFeatures`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from structseq._util.checks import check_integer
from structseq.encoding.extraction import Attributes, ColumnExtraction, Columns
from structseq.encoding.naming import joined, merge, normalise, shape, shifted

_MAX_WINDOW = 10
_MAX_AFFIX = 20
_LONGEST_RUN = 3  # of a further column's values in one attribute


@dataclass(frozen=True, kw_only=True)
class WordAttributes(ColumnExtraction):
    """Each word's spelling, and that of the words up to `window` places away."""

    window: int
    affix_length: int

    def _start(self) -> Callable[[Columns], Attributes]:
        offsets = range(-self.window, self.window + 1)
        describe = cache(partial(_describe, offsets=offsets, affix_length=self.affix_length))
        outside = _Word("", "", {offset: (f"outside[{offset}]",) for offset in offsets})

        def extract(columns: Columns) -> Attributes:
            words = list(map(describe, columns[0]))
            around = {offset: shifted(words, offset, outside) for offset in offsets}
            groups = [[word.seen_from[offset] for word in row] for offset, row in around.items()]
            singles = _neighbour_pairs(around) if self.window else []
            for number, column in enumerate(columns[1:], 1):
                singles += _column_runs(f"column{number}", column, words, offsets)
            return merge(groups, *singles)

        return extract

    def _check(self) -> None:
        super()._check()
        check_reach(self.window, self.affix_length)


def check_reach(window: int, affix_length: int) -> None:
    check_integer("window", window, low=0, high=_MAX_WINDOW)
    check_integer("affix_length", affix_length, low=0, high=_MAX_AFFIX)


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


def _neighbour_pairs(around: dict[int, list[_Word]]) -> list[Iterator[str]]:
    """Each word's form and shape, joined to those of the words beside it."""
    forms = {offset: [word.form for word in around[offset]] for offset in (-1, 0, 1)}
    shapes = {offset: [word.shape for word in around[offset]] for offset in (-1, 0, 1)}
    return [
        joined("words[-1:0]", forms[-1], forms[0]),
        joined("words[0:1]", forms[0], forms[1]),
        joined("shapes[-1:0]", shapes[-1], shapes[0]),
        joined("shapes[0:1]", shapes[0], shapes[1]),
        joined("shapes[-1:1]", shapes[-1], shapes[0], shapes[1]),
    ]


def _column_runs(
    name: str, column: Sequence[str], words: list[_Word], offsets: range
) -> Iterator[Iterator[str]]:
    """A further column's value joined to the word, then each run of its values in the window."""
    yield joined(f"word,{name}", [word.form for word in words], column)
    values = {offset: shifted(column, offset, "") for offset in offsets}
    for size in range(1, _LONGEST_RUN + 1):
        for first in range(offsets.start, offsets.stop - size + 1):
            where = _where(first) if size == 1 else f"[{first}:{first + size - 1}]"
            yield joined(name + where, *(values[first + step] for step in range(size)))


def _where(offset: int) -> str:
    return f"[{offset}]" if offset else ""
