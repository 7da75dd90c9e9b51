"""Settling, for a whole file, how its offsets count.

Each way to count puts a span somewhere in its text, and `Fit` says how well it sits there. Two ways
are compared on the spans that they put in different places.
"""

import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import product
from typing import Any, NamedTuple

from structseq._util.errors import FormatError
from structseq.data.spans import trim
from structseq.formats.spans.entry import Annotation, Entry
from structseq.formats.spans.offsets import (
    Pieces,
    agrees,
    counting_fields,
    counting_words,
    in_characters,
)
from structseq.schema.spans import SpanSchema

_TWO_UNITS = re.compile(r"[\U00010000-\U0010ffff]")
_ACCENT = re.compile(r"[\u0300-\u036f]")
# Whether a way to count makes a difference to a text.
_MATTERS: dict[tuple[str, str], Callable[[str], object]] = {
    ("unit", "utf-16"): lambda text: not text.isascii() and _TWO_UNITS.search(text),
    ("unit", "bytes"): lambda text: not text.isascii(),
    ("unit", "composed"): lambda text: not text.isascii() and _ACCENT.search(text),
    ("line_ends", "crlf-as-one"): lambda text: "\r\n" in text,
    ("line_ends", "lf-as-two"): lambda text: text.count("\n") > text.count("\r\n"),
}
# Annotation tools run in browsers, so these two need no more evidence than Python's way does.
_IN_BROWSERS = ("unit", "utf-16"), ("line_ends", "crlf-as-one")

# Two digits, or two letters or accents of a script that puts spaces between words.
_INSIDE_WORD = re.compile(
    r"\d\d|(?:[\u0300-\u036f]|"
    r"[^\W\d_\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]){2}"
)
_LONGEST_NAME = 200
_SAMPLE = 100  # texts, that show whether all are shifted


class Fit(IntEnum):
    """How well a span sits in its text, from the worst to the best."""

    WRONG = 0  # outside the text, in half a character, or not what the file quotes
    CUTS_WORD = 1
    LOOSE = 2  # white space at an end, or a line end inside
    ODD = 3  # punctuation or a symbol at an end
    PLAUSIBLE = 4
    KNOWN = 5  # the same words are a span where the count makes no difference
    QUOTED = 6


class _Placed(NamedTuple):
    extent: tuple[int, int] | None  # once it is trimmed
    fit: Fit
    entry: Entry


def detect_offsets(
    entries: Sequence[Entry], schema: SpanSchema, given: str | None, like: SpanSchema | None
) -> SpanSchema:
    """The schema, with the way to count that suits the entries.

    Args:
        given: The value of `--offsets`. Only quoted text can show more than it says.
        like: That of the training data, which decides where the entries cannot.
    """
    entries = [entry for entry in entries if entry.annotations]
    if given is None:
        schema = _with_proven(entries, schema)
        _refuse_shifted(entries[:_SAMPLE], schema)
        return _with_browsers_settled(entries, schema, like)
    stated = counting_fields(given)
    quoting = [entry for entry in entries if _is_quoted(entry)]
    return replace(_with_proven(quoting, replace(schema, **stated)), unit=stated["unit"])


def other_counting(entry: Entry, schema: SpanSchema) -> str | None:
    """The `--offsets` of a text whose quotations show that it counts otherwise than its file."""
    if not _is_quoted(entry) or not _has_flaw(entry, schema):
        return None
    plain = replace(schema, unit=None, line_ends=None, origin=0, inclusive_ends=False)
    ways = [plain, *_alternatives([entry], plain)]
    return next((_option(way) for way in ways if not _has_flaw(entry, way)), None)


def _with_proven(entries: list[Entry], usual: SpanSchema) -> SpanSchema:
    """The way with the fewest flaws, if it mends most of the spans that it moves, and harms few."""
    flawed = [entry for entry in entries if _has_flaw(entry, usual)]  # few, so quick to try
    best, fewest = usual, _count_flaws(flawed, usual)
    for way in _alternatives(entries, usual) if fewest else ():
        if (n_flaws := _count_flaws(entries, way, fewest - 1)) < fewest:
            best, fewest = way, n_flaws
    if best is usual:
        return usual
    return best if all(_is_proven(some, best, usual) for some in (flawed, entries)) else usual


def _is_proven(entries: list[Entry], way: SpanSchema, usual: SpanSchema) -> bool:
    placed = _place(entries, way), _place(entries, usual)
    moved = _differences(*placed)
    # Where spaces follow all spans, taking one in moves none, but it is no less a misfit.
    n_loosened = sum(new.fit == Fit.LOOSE < old.fit for new, old in zip(*placed, strict=True))
    mended = [new.fit for new, old in moved if old.fit <= Fit.CUTS_WORD < new.fit]
    n_harmed = sum(new.fit <= Fit.CUTS_WORD < old.fit for new, old in moved)
    is_chance = len(mended) < 2 and Fit.QUOTED not in mended
    return not is_chance and len(mended) > max(len(moved) / 2, 4 * n_harmed, n_loosened)


def _refuse_shifted(entries: list[Entry], way: SpanSchema) -> None:
    """Most spans cut a word, and hardly any would if all were moved a little."""
    n_flaws = _count_flaws(entries, way)
    if n_flaws > max(5, sum(len(entry.annotations or ()) for entry in entries) / 2):
        for origin in -1, -2, 2:
            if _count_flaws(entries, replace(way, origin=origin)) < n_flaws / 10:
                raise FormatError(
                    f"{entries[0].place}: the spans are off by {origin:+}. Were the texts changed "
                    "after they were annotated? If the spans are right, give --offsets=characters."
                )


def _with_browsers_settled(
    entries: list[Entry], usual: SpanSchema, like: SpanSchema | None
) -> SpanSchema:
    """Choose between Python's count and a browser's, which scripts without spaces can hide."""
    ways, affected = [usual], set()
    for name, value in _IN_BROWSERS:
        matters = _MATTERS[name, value]
        numbers = {number for number, entry in enumerate(entries) if matters(entry.text)}
        if numbers and vars(usual)[name] is None:
            change: dict[str, Any] = {name: value}
            ways += [replace(way, **change) for way in ways]
            affected |= numbers
    if not affected:
        return usual
    known = _names([entry for n, entry in enumerate(entries) if n not in affected], usual)
    placed = [_place([entries[n] for n in sorted(affected)], way, known) for way in ways]

    def is_possible(number: int) -> bool:
        extents = [[span.extent for span in spans] for spans in placed]
        is_new = extents[number] not in extents[:number]
        return is_new and not any(_is_better(other, placed[number]) for other in placed)

    possible = list(filter(is_possible, range(len(ways)))) or [0]
    for name, value in _expected(usual, like):
        possible = [n for n in possible if vars(ways[n])[name] == value] or possible
    if len(possible) == 1:
        return ways[possible[0]]
    first, second = possible[:2]
    one, other = _differences(placed[first], placed[second])[0]
    raise FormatError(
        f"{one.entry.place}: the file does not show how its offsets count emoji or line ends. Give "
        f"--offsets={_option(ways[first])} if this span is {_shown(one)}, or "
        f"--offsets={_option(ways[second])} if it is {_shown(other)}."
    )


def _expected(schema: SpanSchema, like: SpanSchema | None) -> Iterator[tuple[str, Any]]:
    """What the training data showed, if it came from the same tool, and then what the tool does."""
    if like is not None and (like.tool, like.spans_key) == (schema.tool, schema.spans_key):
        for name, in_browser in _IN_BROWSERS:
            if (value := vars(like)[name]) is not None:
                yield name, value if value == in_browser else None
    if schema.tool == "doccano":
        yield "unit", "utf-16"


def _alternatives(entries: Sequence[Entry], usual: SpanSchema) -> list[SpanSchema]:
    """Every other way that could make a difference to these texts, the simplest first."""
    values: dict[str, list[Any]] = {name: [vars(usual)[name]] for name in ("unit", "line_ends")}
    for (name, value), matters in _MATTERS.items():
        is_open = name == "line_ends" or usual.unit is None
        if is_open and any(matters(entry.text) for entry in entries):
            values[name].append(value)
    values["origin"] = [usual.origin, 1 - usual.origin]
    values["inclusive_ends"] = [usual.inclusive_ends, not usual.inclusive_ends]
    choices = list(product(*values.values()))
    ways = [replace(usual, **dict(zip(values, each, strict=True))) for each in choices[1:]]
    return sorted(ways, key=lambda way: (len(counting_words(way)), way.origin, way.inclusive_ends))


def _has_flaw(entry: Entry, way: SpanSchema) -> bool:
    return _count_flaws([entry], way) > 0


def _count_flaws(entries: Sequence[Entry], way: SpanSchema, limit: float = float("inf")) -> int:
    """How many spans are wrong or cut a word. Counting stops past the limit."""
    n_flaws = 0
    for entry in entries:
        for annotation, pieces in in_characters(entry, way):
            n_flaws += _flaw(entry.text, annotation, pieces) is not None
        if n_flaws > limit:
            break
    return n_flaws


def _flaw(text: str, annotation: Annotation, pieces: Pieces | None) -> Fit | None:
    if pieces is None:
        return Fit.WRONG
    if annotation.quote is not None:
        return None if agrees(text, pieces, annotation.quote) else Fit.WRONG
    start, end = pieces[0][0], pieces[-1][1]
    cuts = (start and _INSIDE_WORD.match(text, start - 1)) or _INSIDE_WORD.match(text, end - 1)
    return Fit.CUTS_WORD if cuts else None


def _place(entries: Sequence[Entry], way: SpanSchema, known: Container[str] = ()) -> list[_Placed]:
    placed = []
    for entry in entries:
        for annotation, pieces in in_characters(entry, way):
            if pieces is None:
                placed.append(_Placed(None, Fit.WRONG, entry))
                continue
            span = trim(entry.text, (pieces[0][0], pieces[-1][1], annotation.label))
            placed.append(_Placed(span[:2], _fit(entry.text, annotation, pieces, known), entry))
    return placed


def _fit(text: str, annotation: Annotation, pieces: Pieces, known: Container[str]) -> Fit:
    if (flaw := _flaw(text, annotation, pieces)) is not None:
        return flaw
    if annotation.quote is not None:
        return Fit.QUOTED
    start, end = pieces[0][0], pieces[-1][1]
    name, ends = text[start : min(end, start + _LONGEST_NAME)], (text[start], text[end - 1])
    if name in known:
        return Fit.KNOWN
    if "\n" in name or any(map(str.isspace, ends)):
        return Fit.LOOSE
    return Fit.ODD if any(unicodedata.category(c)[0] in "PS" for c in ends) else Fit.PLAUSIBLE


def _names(entries: list[Entry], way: SpanSchema) -> set[str]:
    return {
        entry.text[pieces[0][0] : min(pieces[-1][1], pieces[0][0] + _LONGEST_NAME)]
        for entry in entries
        for _, pieces in in_characters(entry, way)
        if pieces
    }


def _differences(first: list[_Placed], second: list[_Placed]) -> list[tuple[_Placed, _Placed]]:
    return [(a, b) for a, b in zip(first, second, strict=True) if a.extent != b.extent]


def _is_better(first: list[_Placed], second: list[_Placed]) -> bool:
    """A sign test: the first fits better over twice as often as worse, or by more quotations."""
    moved = _differences(first, second)
    odds = 1 if any(Fit.QUOTED in (a.fit, b.fit) for a, b in moved) else 2
    return sum(a.fit > b.fit for a, b in moved) > odds * sum(a.fit < b.fit for a, b in moved)


def _is_quoted(entry: Entry) -> bool:
    return all(annotation.quote is not None for annotation in entry.annotations or ())


def _option(way: SpanSchema) -> str:
    return ",".join(counting_words(way)) or "characters"


def _shown(span: _Placed) -> str:
    return f"{span.entry.text[slice(*span.extent)]!r:.60}" if span.extent else "faulty"
