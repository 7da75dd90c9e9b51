"""The attributes of `ReferenceFeatures`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from structseq._util.checks import check_choice
from structseq.encoding.extraction import Attributes, ColumnExtraction, Columns
from structseq.encoding.lexicon import LEXICONS, Lexicon
from structseq.encoding.naming import joined, merge, normalise, shape, shifted

STYLES = "rich", "slides"

# The slides' 19 regular expressions and 4 categories are lost, so these stand in for them.
_EXPRESSIONS = {
    name: re.compile(expression).search
    for name, expression in {
        "capitalised": r"^\W*+[A-Z][a-z]",
        "capitals": r"^\W*+[A-Z]{2,}+\W*$",
        "lower case": r"^\W*+[a-z]++\W*$",
        "initials": r"^\W*+(?:[A-Z]\.-?)++\W*$",
        "one letter": r"^\W*+[A-Za-z]\W*$",
        "digit": r"\d",
        "number": r"^\W*+\d++\W*$",
        "year": r"(?<!\d)(?:1[5-9]|20)\d\d[a-z]?\W*+$",
        "range": r"\d-{1,3}\d",
        "issue": r"\d\(\d",
        "ordinal": r"\d(?:st|nd|rd|th)\b",
        "hyphen": r"-",
        "full stop": r"\.[\"')]{0,3}$",
        "comma": r",[\"')]{0,3}$",
        "colon": r"[:;]$",
        "opens bracket": r"^[(\[]",
        "closes bracket": r"[)\]][.,;:]?$",
        "opens quotation": r"^[\"`']",
        "closes quotation": r"[\"'][.,;:]?$",
    }.items()
}
_CATEGORIES = ("name", "place", "month", "publisher")
_NEIGHBOURS = {-1: "[-1]", 0: "", 1: "[1]"}

# Typographic dashes and quotation marks read as the typewriter's.
_PLAIN = str.maketrans(
    dict.fromkeys("\u2010\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
    | dict.fromkeys("\u2018\u2019`", "'")
)
_KINDS = ("initials", "year", "range", "issue", "ordinal", "number", "capitals")
_LANDMARKS = ("year", "in", "editor", "meeting", "periodical", "report", "pages", "range", "volume")
_REACH = 3
_MAX_SEGMENT = 20
# Classes and punctuation carry over to new references, where single words do not. An attribute
# that is listed three times has the value 3, and so a ninth of the L2 penalty for its effect.
_EMPHASIS = 3


@dataclass(frozen=True, kw_only=True)
class ReferenceAttributes(ColumnExtraction):
    """The attributes of either style. Only "slides" has a `vocabulary`."""

    style: str
    vocabulary: tuple[str, ...] = ()

    def _start(self) -> Callable[[Columns], Attributes]:
        lexicon = LEXICONS[self.version]
        if self.style == "rich":
            describe = cache(partial(_describe, lexicon=lexicon))
            return lambda columns: _rich(list(map(describe, columns[0])))
        seen_from = cache(partial(_slides_facts, lexicon=lexicon, vocabulary=set(self.vocabulary)))
        return lambda columns: merge(
            shifted([seen_from(word)[offset] for word in columns[0]], offset, [])
            for offset in _NEIGHBOURS
        )

    def _check(self) -> None:
        super()._check()
        check_choice("style", self.style, STYLES)


def repeated_words(words: Iterable[str]) -> list[str]:
    """The forms that occur twice or more, sorted."""
    split = cache(_split)
    counts = Counter(split(word).core.casefold() for word in words)
    return sorted(form for form, count in counts.items() if count > 1)


def _slides_facts(word: str, lexicon: Lexicon, vocabulary: set[str]) -> dict[int, list[str]]:
    """The attributes that a word gives a token that has it at each offset."""
    parts = _split(word)
    word, form = "".join(parts), parts.core.casefold()
    facts = [("is", name) for name, test in _EXPRESSIONS.items() if test(word)]
    facts += [("is", name) for name in _CATEGORIES if form in lexicon[name]]
    if form in vocabulary:
        facts.append(("word", form))
    return {
        offset: [f"{kind}{where}={value}" for kind, value in facts]
        for offset, where in _NEIGHBOURS.items()
    }


class _Parts(NamedTuple):
    lead: str  # punctuation
    core: str
    trail: str  # punctuation


class _Word(NamedTuple):
    form: str
    shape: str
    lead: str  # the punctuation before the word
    trail: str  # and after it
    classes: list[str]
    ends_segment: bool
    seen_from: dict[int, list[str]]  # the attributes it gives a token that has it at an offset


_OUTSIDE = _Word(
    "", "", "", "", [], True, {at: [f"outside[{at}]"] for at in range(-_REACH, _REACH + 1)}
)


def _split(word: str) -> _Parts:
    """A word's leading punctuation, its core and its trailing punctuation."""
    word = normalise(word).translate(_PLAIN).replace("''", '"').replace("--", "-")
    inside = [position for position, character in enumerate(word) if character.isalnum()]
    if not inside:
        return _Parts("", word, "") if word == "&" else _Parts("", "", word)
    start, stop = inside[0], inside[-1] + 1
    return _Parts(word[:start], word[start:stop], word[stop:])


def _describe(word: str, lexicon: Lexicon) -> _Word:
    lead, core, trail = _split(word)
    word, form = lead + core + trail, core.casefold()
    parts = {form.replace(".", ""), *re.split(r"[-/]", form)}
    classes = [name for name in _KINDS if _EXPRESSIONS[name](word)]
    classes += [name for name, words in lexicon.items() if not words.isdisjoint(parts)]
    if "initials" in classes:
        classes = ["initials"]
    form, brief = re.sub(r"\d", "0", form), shape(word)
    seen_from = {}
    for offset in range(-_REACH, _REACH + 1):
        where = f"[{offset}]" if offset else ""
        names = [f"is{where}={name}" for name in classes] * _EMPHASIS
        if abs(offset) <= 2:
            names += [f"word{where}={form}", f"shape{where}={brief}", f"trail{where}={trail}"]
        if abs(offset) <= 1:
            names += [f"core{where}={shape(core)}"]
        if offset == 0:
            lengths = range(2, min(4, len(form)) + 1)
            names += [f"long shape={shape(core, run=4)}", f"lead={lead}"]
            names += [f"prefix={form[:n]}" for n in lengths]
            names += [f"suffix={form[-n:]}" for n in lengths]
        seen_from[offset] = names
    abbreviated = trail == "." and core[:1].isupper() and len(core) < 3
    ends_segment = bool(trail) and not abbreviated and not ("initials" in classes and trail == ".")
    return _Word(form, brief, lead, trail, classes, ends_segment, seen_from)


def _rich(words: list[_Word]) -> Attributes:
    around = {at: shifted(words, at, _OUTSIDE) for at in range(-_REACH, _REACH + 1)}
    shapes = {at: [word.shape for word in around[at]] for at in (-1, 0, 1)}
    forms = {at: [word.form for word in around[at]] for at in (-1, 0, 1)}
    gaps = joined("gap", [word.trail for word in around[-1]], [word.lead for word in words])
    return merge(
        [
            ([gap] * _EMPHASIS for gap in gaps),
            *([word.seen_from[at] for word in row] for at, row in around.items()),
            [[f"tenth={10 * position // len(words)}"] for position in range(len(words))],
            _enclosures(words),
            _segment_attributes(words),
            _sentence_attributes(words),
            _landmarks(words, "after"),
            reversed(list(_landmarks(words[::-1], "before"))),
        ],
        joined("shapes[-1:0]", shapes[-1], shapes[0]),
        joined("shapes[0:1]", shapes[0], shapes[1]),
        joined("words[-1:0]", forms[-1], forms[0]),
        joined("words[0:1]", forms[0], forms[1]),
    )


def _enclosures(words: Sequence[_Word]) -> Iterator[list[str]]:
    """Whether each word is inside quotation marks or brackets, or follows a quotation."""
    quoted = bracketed = was_quoted = False
    for word in words:
        if '"' in word.lead or ("'" in word.lead and word.form[:1] != "0"):  # not a year like '98
            quoted = True
        if "(" in word.lead or "[" in word.lead:
            bracketed = True
        facts = {"quoted": quoted, "bracketed": bracketed, "after=quotation": was_quoted}
        yield [name for name, holds in facts.items() if holds]
        if quoted and ('"' in word.trail or "'" in word.trail):
            quoted, was_quoted = False, True
        if ")" in word.trail or "]" in word.trail:
            bracketed = False


def _landmarks(words: Sequence[_Word], side: str) -> Iterator[list[str]]:
    """The cues that each word has passed."""
    passed: list[str] = []
    for word in words:
        yield passed
        new = [f"{side}={name}" for name in word.classes if name in _LANDMARKS]
        if new:
            passed = list(dict.fromkeys(passed + new))


def _sentence_attributes(words: list[_Word]) -> Iterator[list[str]]:
    """What each word learns from its run of words between full stops."""
    start = 0
    for stop, word in enumerate(words, 1):
        if stop == len(words) or (word.ends_segment and "." in word.trail):
            classes = sorted({name for each in words[start:stop] for name in each.classes})
            shared = [f"sentence has={name}" for name in classes]
            yield from [[*shared, f"sentence first={words[start].form}"]] * (stop - start)
            start = stop


def _segment_attributes(words: list[_Word]) -> Iterator[list[str]]:
    """What each word learns from its run of words between punctuation, and from those beside it."""
    segments: list[list[_Word]] = [[]]
    for word in words:
        last = segments[-1]
        if last and (last[-1].ends_segment or word.lead or len(last) == _MAX_SEGMENT):
            segments.append([])
        segments[-1].append(word)
    classes = [sorted({name for word in each for name in word.classes}) for each in segments]
    n_stops = 0
    for segment, own, previous, following in zip(
        segments,
        classes,
        shifted(classes, -1, ["outside"]),
        shifted(classes, 1, ["outside"]),
        strict=True,
    ):
        outline = [key for key, _ in groupby(word.shape.strip(",.:;()\"'")[:2] for word in segment)]
        shared = [
            f"segment first={segment[0].form}",
            f"segment last={segment[-1].form}",
            f"segment trail={segment[-1].trail}",
            f"segment length={min(len(segment), 8)}",
            f"segment outline={' '.join(outline[:4])}",
            f"stops={min(n_stops, 4)}",
            *(f"segment word={form}" for form in dict.fromkeys(word.form for word in segment)),
            *(f"segment has={name}" for name in own),
            *(f"segment[-1] has={name}" for name in previous),
            *(f"segment[1] has={name}" for name in following),
        ]
        yield shared + ["break"] * _EMPHASIS
        yield from [shared] * (len(segment) - 1)
        if "." in segment[-1].trail and "initials" not in segment[-1].classes:
            n_stops += 1
