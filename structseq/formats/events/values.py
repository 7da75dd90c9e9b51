"""Numbers and truth values, as the cells of a log spell them."""

import math
import re
import unicodedata
from collections.abc import Collection

DECIMAL_MARKS = ".", ","
BOOLEANS = {"true": True, "false": False}
TRUTH_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "wahr", "ja", "vrai", "oui"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "falsch", "nein", "faux", "non"], False),
}

_CURRENCY = re.compile(r"[$€£¥%\s]|^(EUR|USD|GBP|CHF)|(EUR|USD|GBP|CHF)$")
_PLAIN_NUMBERS = re.compile(r"(?:-?+(?:0|[1-9][0-9]{0,30}+)(?:\.[0-9]++)?+(?:e-[0-9]++)?+\n)*+")
_MOST_CHARACTERS = 400  # of a number


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # A leading zero marks a code, such as 007.
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{thousands}']\d{{3}})+)"
    return re.compile(rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def are_plain_numbers(texts: Collection[str]) -> bool:
    """Whether all are as programs write them, such as -12.5, which is quick to see and to read."""
    joined = "\n".join(texts) + "\n"
    return joined.count("\n") == len(texts) and bool(_PLAIN_NUMBERS.fullmatch(joined))


def read_number(text: str, decimal: str) -> float | None:
    """The number, or None if the text is not one that is written with this decimal mark."""
    if len(text) > _MOST_CHARACTERS:
        return None
    if not _PATTERNS[decimal].fullmatch(text):
        text = _CURRENCY.sub("", unicodedata.normalize("NFKC", text))
        text = text.replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        if not _PATTERNS[decimal].fullmatch(text):
            return None
    thousands = "," if decimal == "." else "."
    number = float(text.replace("'", "").replace(thousands, "").replace(decimal, "."))
    return number if math.isfinite(number) else None
