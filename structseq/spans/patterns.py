"""Regular expressions whose matches are spans, whatever the model says."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from time import process_time
from typing import NamedTuple, Self

import regex

from structseq._util.errors import InputError
from structseq.data.document import OUTSIDE, TextSpan
from structseq.data.lists import ListedPattern
from structseq.spans.explanation import SpanExplanation
from structseq.spans.windows import in_order
from structseq.storage import Stored

# A pattern that backtracks without end is stopped. A sound one is a hundred times quicker.
_SECONDS = 2.0
_SECONDS_A_CHARACTER = 2e-5
_LARGEST = 100_000  # items, when every repeat such as {3} is written out, as the compiler does
_ITEM = regex.compile(
    r"\\[pPN]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^]])*\]|\{(\d{1,99})(?:,\d*)?\}|.", regex.S
)


class PatternMatch(NamedTuple):
    start: int
    end: int
    pattern: int


@dataclass(frozen=True, eq=False, repr=False)
class Patterns(Stored):
    """Of matches that overlap, the leftmost wins, then the longest, then the earliest pattern's.

    A match with the label "O" is no span, and keeps any other off its characters.
    """

    labels: tuple[str, ...]
    expressions: tuple[str, ...]

    @classmethod
    def of(cls, patterns: Sequence[ListedPattern]) -> Self:
        for pattern in patterns:
            if _matches_nothing(pattern):
                raise InputError(
                    f"{pattern.place}: the pattern {pattern.expression!r:.80} matches no text at "
                    "all, and so matches everywhere. Write + for *, or drop a ?."
                )
        return cls(*(tuple(each[field] for each in patterns) for field in (0, 1)))

    def __repr__(self) -> str:
        return f"<{len(self.labels):,} patterns>"

    def find(self, texts: Sequence[str]) -> list[list[PatternMatch]]:
        """For each text, the matches that win, in order."""
        found: list[list[PatternMatch]] = [[] for _ in texts]
        for number, pattern in enumerate(self._patterns):
            allowance = _SECONDS
            for text, matches in zip(texts, found, strict=True):
                # What a text leaves unused is not saved up, but what it overruns is lost.
                limit, began = allowance + _SECONDS_A_CHARACTER * (len(text) + 10), process_time()
                matches += (PatternMatch(*span, number) for span in _search(pattern, text, limit))
                allowance = max(min(limit - (process_time() - began), _SECONDS), 0)
        return list(map(_leftmost_longest, found))

    def impose(
        self, text: str, matches: list[PatternMatch], spans: list[TextSpan], nested: bool
    ) -> list[TextSpan]:
        """The matches as spans, with those of the model's that leave them alone.

        Where spans may be `nested`, one may also hold a match that is not "O".
        """
        if not matches:
            return spans
        ends = [match.end for match in matches]
        kept = (span for span in spans if not self._obstacle(*span[:2], matches, ends, nested))
        imposed = [
            TextSpan(start, end, self.labels[pattern], text[start:end], 1.0)
            for start, end, pattern in matches
            if self.labels[pattern] != OUTSIDE
        ]
        return sorted([*imposed, *kept], key=in_order)

    def explain(
        self, text: str, start: int, end: int, label: str | None, nested: bool
    ) -> SpanExplanation | None:
        """Of a stretch of text that a pattern makes a span or keeps from being one."""
        (matches,) = self.find([text])
        match = self._obstacle(start, end, matches, [each.end for each in matches], nested)
        if match is None:
            return None
        own, rule = self.labels[match.pattern], f"(pattern) {self.expressions[match.pattern]}"
        wins = match[:2] == (start, end) and own != OUTSIDE and label in (None, own)
        matched = text[match.start : match.end]
        return SpanExplanation.by_rule(label or own, match.start, matched, rule, wins)

    def _obstacle(
        self, start: int, end: int, matches: list[PatternMatch], ends: list[int], nested: bool
    ) -> PatternMatch | None:
        """The first match that rules out a span of the model's."""
        for number in range(bisect_right(ends, start), len(matches)):
            match = matches[number]
            if match.start >= end:
                break
            is_held = start <= match.start and match.end <= end and match[:2] != (start, end)
            if not (nested and is_held and self.labels[match.pattern] != OUTSIDE):
                return match
        return None

    @cached_property
    def _patterns(self) -> list[regex.Pattern]:
        return [_compiled(each, f"pattern {n}") for n, each in enumerate(self.expressions, 1)]

    def _check(self) -> None:
        if len(self._patterns) != len(self.labels):
            raise InputError("its patterns do not fit their labels")


def _matches_nothing(pattern: ListedPattern) -> bool:
    try:
        return bool(_compiled(pattern.expression, pattern.place).fullmatch("", timeout=_SECONDS))
    except (TimeoutError, MemoryError):
        raise InputError(
            f"{pattern.place}: the pattern {pattern.expression!r:.80} never ends, even on no text"
        ) from None


def _compiled(expression: str, place: str) -> regex.Pattern:
    if _written_out_size(expression) > _LARGEST:
        raise InputError(
            f"{place}: the pattern {expression!r:.80} has over {_LARGEST:,} items once its counted "
            "repeats are written out. Use + or smaller counts."
        )
    try:
        return regex.compile(expression, regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError) as error:
        raise InputError(
            f"{place}: {expression!r:.80} is not a regular expression: {error}"
        ) from None


def _written_out_size(expression: str) -> int:
    groups, latest = [0], 0  # the sizes of the open groups, and that of the latest item
    for item in _ITEM.finditer(expression):
        if item[0] == "(":
            groups.append(0)
        elif item[1]:
            groups[-1] += latest * max(int(item[1]) - 1, 0)
        else:
            latest = groups.pop() if item[0] == ")" and len(groups) > 1 else 1
            groups[-1] += latest
    return sum(groups)


def _search(pattern: regex.Pattern, text: str, seconds: float) -> list[tuple[int, int]]:
    try:
        spans = [match.span() for match in pattern.finditer(text, timeout=seconds)]
    except (TimeoutError, MemoryError):
        raise InputError(
            f"the pattern {pattern.pattern!r:.80} backtracks too much, on the text that begins "
            f"{text[:40]!r}. Avoid a repeat inside a repeat, such as (a+)+, or write ++ for +."
        ) from None
    return [(start, end) for start, end in spans if start < end]


def _leftmost_longest(matches: Iterable[PatternMatch]) -> list[PatternMatch]:
    kept: list[PatternMatch] = []
    for match in sorted(matches, key=lambda each: (each.start, -each.end, each.pattern)):
        if not kept or kept[-1].end <= match.start:
            kept.append(match)
    return kept
