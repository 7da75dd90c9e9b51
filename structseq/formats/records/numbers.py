"""The numbers in a reference: its date, volume, issue and pages."""

import re
from collections.abc import Iterable
from typing import Any

YEAR = re.compile(r"(?<!\d)(?:1[4-9]|20)\d\d(?!\d)")
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH = re.compile(
    rf"\b({'|'.join(MONTHS)})(?:r?uary|ch|il|[ey]|ust|t|t?ember|ober)?\b", re.IGNORECASE | re.ASCII
)
_RECENT_YEAR = re.compile(r"19\d\d|20[0-3]\d")
_DAY = re.compile(r"\b([12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?\b")
_ISO_DATE = re.compile(r"(\d{4})[-/](0[1-9]|1[0-2])[-/](0[1-9]|[12]\d|3[01])\b")

_NUMERAL = r"(?:[A-Z]?-?\d+[A-Za-z]?|\b[IVXLC]+\b)"
_ISSUE = re.compile(
    rf"(?:\b(?:nos?|nr|num|number|issue|iss|heft|n)\b|n[\u00b0\u00ba]|(?<=[\w ])\()[. ]*"
    rf"({_NUMERAL}(?:[-\u2013/]+\d+)?)",
    re.IGNORECASE,
)
_DASH = r"\s*[-\u2010-\u2015\u2212]+\s*"
_PAGE = r"[A-Za-z]{0,2}\d+(?:[a-e]\b)?"  # such as `12`, `S12` or `12a`
_ROMAN = r"\b[ivxlc]+\b"
_RANGE = re.compile(rf"({_PAGE}|{_ROMAN}(?={_DASH}))(?:{_DASH}({_PAGE}|{_ROMAN}))?")


def read_date(text: str) -> dict[str, Any] | None:
    """A date as in CSL-JSON. One without a year, such as `in press`, stays text."""
    if not (year := YEAR.search(text)):
        return {"literal": text} if text else None
    parts = [int(year[0])]
    if whole := _ISO_DATE.search(text):
        parts = list(map(int, whole.groups()))
    elif month := MONTH.search(text):
        parts.append(MONTHS.index(month[1].lower()) + 1)
        if len(days := _DAY.findall(text)) == 1:
            parts.append(int(days[0]))
    return {"date-parts": [parts]}


def lone_years(texts: Iterable[str]) -> list[str]:
    """The words that can only be years."""
    words = (word.strip("().,;") for text in texts for word in text.split())
    return list(filter(_RECENT_YEAR.fullmatch, words))


def read_volume(text: str) -> dict[str, str]:
    """The `volume`, and any `issue` and `page`, of `47(1):1-10`, `Vol. 47, No. 1` or `47, 1`."""
    parts = {}
    before, colon, after = text.rpartition(":")
    if colon and (pages := _RANGE.search(after)) and pages[2]:
        text, parts["page"] = before, read_ranges(after)
    if issue := _ISSUE.search(text):
        text, parts["issue"] = text[: issue.start()] + " " + text[issue.end() :], issue[1]
    numerals = re.findall(_NUMERAL, text)
    if not numerals and not parts:
        return {"volume": text}
    return dict(zip(("volume", "issue"), numerals, strict=False)) | parts


def read_ranges(text: str) -> str:
    """`pp. 12--19` is `12-19`."""
    ranges = ["-".join(filter(None, ends)) for ends in _RANGE.findall(text)]
    return ", ".join(ranges) or text
