"""Numbers in a table's cells, with decimal points or commas."""

import math
import re
import unicodedata
from collections.abc import Collection

_MISSING = {"", "-", "?", "na", "n/a", "nan", "none", "null", "inf", "-inf", "infinity"}
_SHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)")
_CURRENCY = re.compile(r"[$€£¥%\s]")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)[.,]0")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # A leading zero marks a code, such as 007.
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{thousands}']\d{{3}})+)"
    return re.compile(rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def as_name(text: str) -> str:
    """A case or an activity. A column of floats writes the one that is called 3 as 3.0."""
    text = text.strip()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def is_missing_number(text: str) -> bool:
    return text.lower() in _MISSING or bool(_SHEET_ERROR.fullmatch(text))


def read_number(text: str, decimal: str) -> float | None:
    """The number, or None if the text is not one that is written with this decimal mark."""
    text = _CURRENCY.sub("", unicodedata.normalize("NFKC", text)).replace("\N{MINUS SIGN}", "-")
    if not _PATTERNS[decimal].fullmatch(text):
        return None
    thousands = "," if decimal == "." else "."
    number = float(text.replace("'", "").replace(thousands, "").replace(decimal, "."))
    return number if math.isfinite(number) else None


def count_numbers(texts: Collection[str]) -> dict[str, int]:
    """How many of the texts are numbers, by the decimal mark."""
    return {mark: sum(read_number(text, mark) is not None for text in texts) for mark in _PATTERNS}
