"""A bibliography as it is pasted from a paper: a heading, numbers, and references over lines."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from structseq.formats.records.numbers import YEAR

_HEADING = re.compile(
    r"[\W\d]*(?:[IVX]+\.\s*)?(?:(?:selected|cited|list of) )?(?:references?|bibliograph(?:y|ie)|"
    r"works cited|literature?(?:verzeichnis)?|sources|r\u00e9f\u00e9rences|refer[e\u00ea]ncias|"
    r"bibliograf[i\u00ed]a|\u53c2\u8003\u6587\u732e)(?: (?:cited|list|and notes))?\W*",
    re.IGNORECASE,
)
# What may open each reference. A number must count up, so that `1992.` opens none.
_MARKERS = [
    re.compile(pattern)
    for pattern in (
        r"\s*\[(?P<number>\d{1,6})\]\.?\s*",
        r"\s*\((?P<number>\d{1,6})\)\s+",
        r"\s*(?P<number>\d{1,6})\)\s+",
        r"\s*(?P<number>\d{1,6})\.(?:\s+|(?=[^\W\d]))",
        r"\s*(?P<number>\d{1,6})\s+",
        r"\s*\[[^\W\d][^\[\]]{0,30}\d\d[a-z]?\]\s+",
        r"\s*[-*\u2022\u25aa\u25e6]\s+",
    )
]
_BRACKETED = re.compile(r"(?:^\s*|(\S) )\[([1-9]\d{0,5})\] (?=[^\W\da-z])")
_OPENS_WITH_AUTHOR = re.compile(r"(?:[A-Z]\.[- ]?)+ ?\w\w|[^\W\d_a-z][\w'-]+,? [A-Z]{1,3}\b[.,]")
_GREATEST_GAP = 3  # in the numbers
_WIDEST_WRAPPING = 140  # characters

# Whether a line opens a new reference, given the lines of the one before.
Rule = Callable[[list[str], str], bool]


class Reference(NamedTuple):
    line: int
    marker: str  # such as `[12]`, if it has one
    text: str


class Bibliography:
    """The layout is judged from the first lines, and `split` then streams.

    Attributes:
        is_pasted: False if the lines are simply a reference each.
    """

    def __init__(self, first_lines: Sequence[str]) -> None:
        first_lines = [line for _, line in _numbered(first_lines)]
        lines = list(dropwhile(_is_front_matter, first_lines))
        self._marker = _find_marker(list(filter(str.strip, lines)))
        self._opens = None if self._marker else _find_rule(lines)
        self._words = set(re.findall(r"[\w-]+", " ".join(lines).lower()))
        has_heading = any(map(str.strip, first_lines[: len(first_lines) - len(lines)]))
        self.is_pasted = bool(self._marker or self._opens or has_heading)

    def split(self, lines: Iterable[str]) -> Iterator[Reference]:
        numbered = dropwhile(lambda each: _is_front_matter(each[1]), _numbered(lines))
        start, marker, last_number, held = 0, "", None, list[str]()
        for number, line in numbered:
            found = self._marker and self._marker.match(line)
            if found and not _counts_on(found, last_number, held):
                found = None
            opens = found or (not self._marker and (not self._opens or self._opens(held, line)))
            if line.strip() and (opens or not held):
                if held and (marker or not found or YEAR.search(" ".join(held))):
                    yield Reference(start, marker, self._joined(held))  # else it was a heading
                start, marker, held = number, "", []
            if found:
                marker, line = found[0].strip(), line[found.end() :]
                last_number = found.groupdict().get("number")
            if held or found or line.strip():
                held.append(line)
        if held:
            yield Reference(start, marker, self._joined(held))

    def _joined(self, lines: list[str]) -> str:
        """One line. A hyphen at the end of one goes if the whole word is met elsewhere."""
        words: list[str] = []
        for first, *others in filter(None, map(str.split, lines)):
            last = words[-1] if words else ""
            if len(last) > 1 and (last[-1] in "-\u2013" or ("://" in last and last[-1] in "/_")):
                is_one_word = (last[:-1] + first).lower().strip(".,;:") in self._words
                words[-1] = last.removesuffix("-" if is_one_word else "") + first
            else:
                words.append(first)
            words += others
        return " ".join(words)


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines without page numbers, and broken before the next `[12]` if it follows on."""
    expected, before = 0, ""
    for number, line in enumerate(lines, 1):
        is_page_number = not before.strip() and line.strip().isdigit() and len(line.strip()) < 4
        start, before = 0, line
        for found in _BRACKETED.finditer(line):
            if found[1] and int(found[2]) == expected:
                yield number, line[start : found.end(1)]
                start = found.end(1)
            if not found[1] or int(found[2]) == expected:
                expected = int(found[2]) + 1
        if not is_page_number:
            yield number, line[start:]


def _is_front_matter(line: str) -> bool:
    return not any(map(str.isalnum, line)) or bool(_HEADING.fullmatch(line[:100].strip()))


def _counts_on(marker: re.Match[str], last_number: str | None, held: list[str]) -> bool:
    number = marker.groupdict().get("number")
    if number is None or last_number is None:
        return True
    step = int(number) - int(last_number)
    if "[" in marker[0]:
        return True
    # `12.` may also be the volume or the last page, at the start of a wrapped line.
    before = held[-1].rstrip().lower() if held else ""
    if before.endswith(("-", "\u2013", ",", ":", "vol.", "no.", "pp.", " p.")):
        return step == 1 and before.endswith(",") and bool(YEAR.search(" ".join(held)))
    return 1 <= step <= max(_GREATEST_GAP, len(held) // 2) or (int(number) == 1 and not before)


def _find_marker(lines: list[str]) -> re.Pattern[str] | None:
    """The kind of marker that opens the first reference, and later ones.

    A bullet or a key must open every eighth line. Numbers are surer, if they count up.
    """
    for pattern in _MARKERS:
        found = [match for line in lines if (match := pattern.match(line))]
        if not any(map(pattern.match, lines[:3])):
            continue
        if "number" not in pattern.groupindex:
            if pattern.match(lines[0]) and 8 * len(found) >= len(lines):
                return pattern
            continue
        numbers = [int(match["number"]) for match in found]
        n_steps = sum(after == before + 1 for before, after in pairwise(numbers))
        opens_list = numbers[0] == 1 and len(lines) < 8 and pattern.match(lines[0])
        if opens_list or (n_steps and 12 * n_steps >= len(lines) - 6):
            return pattern
    return None


def _find_rule(lines: list[str]) -> Rule | None:
    """How references without markers are kept apart; None if each has one line."""
    filled = [line for line in lines if line.strip()]
    if len(filled) < 2:
        return None
    margin = _indent(filled[0])
    n_indented = sum(_indent(line) > margin for line in filled)
    if _is_common(n_indented, len(filled)):  # a hanging indent
        return lambda held, line: _indent(line) <= margin
    n_outdented = sum(_indent(line) < margin for line in filled)
    if _is_common(n_outdented, len(filled)):  # an indented first line
        return lambda held, line: _indent(line) >= margin
    width = max(len(line.rstrip()) for line in filled)
    pairs = [(line, after) for line, after in pairwise(lines) if line.strip() and after.strip()]
    n_broken = sum(
        _is_full(line, after, width) and _breaks_off(line, after) for line, after in pairs
    )
    if width > _WIDEST_WRAPPING or not _is_common(n_broken, len(pairs)):
        return None
    n_paragraphs = len(filled) - len(pairs)
    if n_paragraphs > 1 and _is_common(n_paragraphs, len(filled)):
        return lambda held, line: not held or not held[-1].strip()

    def opens(held: list[str], line: str) -> bool:
        if not held or not _is_full(held[-1], line, width):
            return True
        is_complete = held[-1].rstrip().endswith(".") and YEAR.search(" ".join(held))
        return bool(is_complete and _OPENS_WITH_AUTHOR.match(line.lstrip()))

    return opens


def _is_common(n_with_sign: int, n_lines: int) -> bool:
    """A reference seldom has over five lines, so a sign that each shows is on a fifth of them."""
    return 5 * n_with_sign >= max(n_lines, 1)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_full(line: str, following: str, width: int) -> bool:
    """Whether the next word would hardly have fitted. Letters differ in width, so that is loose."""
    return len(line.rstrip()) + 1 + len(next(iter(following.split()), "")) > 0.9 * width


def _breaks_off(line: str, following: str) -> bool:
    """Whether a reference plainly goes on from one line to the next."""
    opening, end = following.lstrip()[0], line.rstrip()[-1]
    if _OPENS_WITH_AUTHOR.match(following.lstrip()):
        return not YEAR.search(line) and (end == "," or line.rstrip().endswith((" and", "&")))
    if YEAR.search(following) and not YEAR.search(line):
        return True
    return opening.islower() or opening.isdigit() or end.isalpha() or end in ",:;-"
