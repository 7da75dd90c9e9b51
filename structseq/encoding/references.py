"""The attributes of `ReferenceFeatures`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain, groupby
from typing import NamedTuple

from structseq._ext.attributes import Field, Names, shape
from structseq._util.checks import check_choice
from structseq.encoding.extraction import ColumnExtraction, with_word_cache
from structseq.encoding.lexicon import LEXICON
from structseq.encoding.naming import add_joined, add_run, where
from structseq.encoding.plain import RESPELLINGS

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

# Typographic dashes and quotation marks read as the typewriter's.
_PLAIN = str.maketrans(
    dict.fromkeys("\u2010\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
    | dict.fromkeys("\u2018\u2019`", "'")
)
_KINDS = ("initials", "year", "range", "issue", "ordinal", "number", "capitals")
_LANDMARKS = ("year", "in", "editor", "meeting", "periodical", "report", "pages", "range", "volume")
_DIGIT = re.compile(r"\d")
_TENTHS = [[f"tenth={tenth}"] for tenth in range(10)]
_AFFIX_LENGTHS = 2, 3, 4
_REACH = 3
_MAX_SEGMENT = 20
# Classes and punctuation carry over to new references, where single words do not. An attribute
# that is listed three times has the value 3, and so a ninth of the L2 penalty for its effect.
_EMPHASIS = 3


@dataclass(frozen=True, kw_only=True)
class ReferenceAttributes(ColumnExtraction):
    """The attributes of either style. Only "slides" has a `vocabulary`."""

    latest_version = 2

    style: str
    vocabulary: tuple[str, ...] = ()

    def _add_names(self, names: Names, columns: list[Field]) -> None:
        if self.style == "rich":
            _add_rich(names, columns[0], _describer(self.version))
        else:
            self._add_slides(names, columns[0])

    def _add_slides(self, names: Names, column: Field) -> None:
        words = list(map(_slides_describer(self.version), column.values()))
        classes = column.with_values([word.classes for word in words])
        known = column.with_values([self._known.get(word.form) for word in words])
        for offset in -1, 0, 1:
            names.add_each(classes.at(offset), partial(_class_names, offset=offset))
            names.add(f"word{where(offset)}=", known.at(offset))

    @cached_property
    def _known(self) -> dict[str, str]:
        return {form: form for form in self.vocabulary}

    def _check(self) -> None:
        super()._check()
        check_choice("style", self.style, STYLES)


def common_words(words: Iterable[str], n_words: int | None) -> list[str]:
    """So many of the commonest forms, or else those that occur twice or more. They are sorted."""
    describe, counts = _slides_describer(ReferenceAttributes.latest_version), Counter[str]()
    for word, count in Counter(words).items():
        counts[describe(word).form] += count
    if n_words is not None:
        return sorted(form for form, _ in counts.most_common(n_words))
    return sorted(form for form, count in counts.items() if count > 1)


class _Parts(NamedTuple):
    lead: str  # punctuation
    core: str
    trail: str  # punctuation


class _SlidesWord(NamedTuple):
    form: str
    classes: str  # joined by commas


class _Word(NamedTuple):
    form: str
    shape: str
    core_shape: str
    long_shape: str  # of the core
    outline: str  # the start of its shape, without punctuation
    lead: str  # the punctuation before the word
    trail: str  # and after it
    classes: tuple[str, ...]
    ends_segment: bool


@cache
def _describer(version: int) -> Callable[[str], _Word]:
    return with_word_cache(partial(_describe, version=version))


@cache
def _slides_describer(version: int) -> Callable[[str], _SlidesWord]:
    return with_word_cache(partial(_describe_for_slides, version=version))


def _split(word: str, version: int) -> _Parts:
    """A word's leading punctuation, its core and its trailing punctuation."""
    word = RESPELLINGS[version](word).translate(_PLAIN)
    word = word.replace("''", '"').replace("--", "-")
    inside = [position for position, character in enumerate(word) if character.isalnum()]
    if not inside:
        return _Parts("", word, "") if word == "&" else _Parts("", "", word)
    start, stop = inside[0], inside[-1] + 1
    return _Parts(word[:start], word[start:stop], word[stop:])


def _describe_for_slides(word: str, version: int) -> _SlidesWord:
    parts = _split(word, version)
    word, form = "".join(parts), parts.core.casefold()
    classes = [name for name, test in _EXPRESSIONS.items() if test(word)]
    classes += [name for name in _CATEGORIES if form in LEXICON[name]]
    return _SlidesWord(form, ",".join(classes))


def _describe(word: str, version: int) -> _Word:
    lead, core, trail = _split(word, version)
    word, form = lead + core + trail, core.casefold()
    parts = {form.replace(".", ""), *form.replace("/", "-").split("-")}
    classes = [name for name in _KINDS if _EXPRESSIONS[name](word)]
    classes += [name for name, words in LEXICON.items() if not words.isdisjoint(parts)]
    if "initials" in classes:
        classes = ["initials"]
    is_short_name = core[:1].isupper() and len(core) < 3
    is_abbreviated = trail == "." and (is_short_name or "initials" in classes)
    brief = shape(word)
    return _Word(
        form=_DIGIT.sub("0", form),
        shape=brief,
        core_shape=shape(core),
        long_shape=shape(core, run=4),
        outline=brief.strip(",.:;()\"'")[:2],
        lead=lead,
        trail=trail,
        classes=tuple(classes),
        ends_segment=bool(trail) and not is_abbreviated,
    )


def _class_names(classes: str, offset: int, copies: int = 1) -> list[str]:
    if not classes:
        return []
    return [f"is{where(offset)}={name}" for name in classes.split(",")] * copies


def _add_rich(names: Names, column: Field, describe: Callable[[str], _Word]) -> None:
    words = list(map(describe, column.values()))
    classes = column.with_values([",".join(word.classes) for word in words])
    form = column.with_values([word.form for word in words])
    brief = column.with_values([word.shape for word in words])
    core_shape = column.with_values([word.core_shape for word in words])
    lead = column.with_values([word.lead for word in words])
    trail = column.with_values([word.trail for word in words])

    for _ in range(_EMPHASIS):
        add_joined(names, "gap", [trail.at(-1, ""), lead])
    for offset in range(-_REACH, _REACH + 1):
        class_names = partial(_class_names, offset=offset, copies=_EMPHASIS)
        names.add_each(classes.at(offset), class_names, otherwise=f"outside[{offset}]")
        if abs(offset) <= 2:
            names.add(f"word{where(offset)}=", form.at(offset))
            names.add(f"shape{where(offset)}=", brief.at(offset))
            names.add(f"trail{where(offset)}=", trail.at(offset))
        if abs(offset) <= 1:
            names.add(f"core{where(offset)}=", core_shape.at(offset))
        if offset == 0:
            names.add("long shape=", column.with_values([word.long_shape for word in words]))
            names.add("lead=", lead)
            for n in _AFFIX_LENGTHS:
                names.add("prefix=", form.prefix(n))
            for n in _AFFIX_LENGTHS:
                names.add("suffix=", form.suffix(n))

    references = [reference for reference in column.sequences(words) if reference]
    for attributes in _tenths, _enclosures, _segments, _sentences, _passed, _coming:
        names.add_lists(chain.from_iterable(map(attributes, references)))

    add_run(names, "shapes", brief, -1, 0)
    add_run(names, "shapes", brief, 0, 1)
    add_run(names, "words", form, -1, 0)
    add_run(names, "words", form, 0, 1)


# Each function below gives a list of names for each word of one reference. Neighbours that have
# the same names share one list, which is then looked up once.


def _tenths(words: list[_Word]) -> list[list[str]]:
    return [_TENTHS[10 * position // len(words)] for position in range(len(words))]


def _enclosures(words: list[_Word]) -> Iterator[list[str]]:
    """Whether each word is inside quotation marks or brackets, or follows a quotation."""
    quoted = bracketed = was_quoted = False
    for word in words:
        if '"' in word.lead or ("'" in word.lead and word.form[:1] != "0"):  # not a year like '98
            quoted = True
        if "(" in word.lead or "[" in word.lead:
            bracketed = True
        yield _enclosure_names(quoted, bracketed, was_quoted)
        if quoted and ('"' in word.trail or "'" in word.trail):
            quoted, was_quoted = False, True
        if ")" in word.trail or "]" in word.trail:
            bracketed = False


@cache
def _enclosure_names(quoted: bool, bracketed: bool, was_quoted: bool) -> list[str]:
    facts = {"quoted": quoted, "bracketed": bracketed, "after=quotation": was_quoted}
    return [name for name, holds in facts.items() if holds]


def _passed(words: list[_Word], side: str = "after") -> Iterator[list[str]]:
    """The cues that come before each word."""
    passed: list[str] = []
    for word in words:
        yield passed
        for name in word.classes:
            if name in _LANDMARKS and f"{side}={name}" not in passed:
                passed = [*passed, f"{side}={name}"]


def _coming(words: list[_Word]) -> list[list[str]]:
    """The cues that come after each word."""
    return list(_passed(words[::-1], "before"))[::-1]


def _sentences(words: list[_Word]) -> Iterator[list[str]]:
    """What each word learns from its run of words between full stops."""
    start = 0
    for stop, word in enumerate(words, 1):
        if stop == len(words) or (word.ends_segment and "." in word.trail):
            shared = [f"sentence has={name}" for name in _classes_in(words[start:stop])]
            shared.append(f"sentence first={words[start].form}")
            yield from [shared] * (stop - start)
            start = stop


def _segments(words: list[_Word]) -> Iterator[list[str]]:
    """What each word learns from its run of words between punctuation, and from those beside it."""
    segments = [[words[0]]]
    for word in words[1:]:
        last = segments[-1]
        if last[-1].ends_segment or word.lead or len(last) == _MAX_SEGMENT:
            segments.append([word])
        else:
            last.append(word)
    classes = [["outside"], *map(_classes_in, segments), ["outside"]]
    n_stops = 0
    for number, segment in enumerate(segments):
        previous, own, following = classes[number : number + 3]
        outline = [key for key, _ in groupby([word.outline for word in segment])]
        shared = [
            f"segment first={segment[0].form}",
            f"segment last={segment[-1].form}",
            f"segment trail={segment[-1].trail}",
            f"segment length={min(len(segment), 8)}",
            f"segment outline={' '.join(outline[:4])}",
            f"stops={min(n_stops, 4)}",
            *dict.fromkeys([f"segment word={word.form}" for word in segment]),
            *[f"segment has={name}" for name in own],
            *[f"segment[-1] has={name}" for name in previous],
            *[f"segment[1] has={name}" for name in following],
        ]
        yield shared + ["break"] * _EMPHASIS
        yield from [shared] * (len(segment) - 1)
        if "." in segment[-1].trail and "initials" not in segment[-1].classes:
            n_stops += 1


def _classes_in(words: list[_Word]) -> list[str]:
    return sorted({name for word in words for name in word.classes})
