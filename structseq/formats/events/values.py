"""Names, numbers and truth values, as the cells of a log spell them."""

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

_SHEET_ERRORS = {"#n/a", "#name?", "#div/0!", "#null!", "#num!", "#ref!", "#value!"}
# What programs write for nothing. People also write the others, but those can be names too.
NULLS = {"null", "(null)", "\\n", "<na>", "nan", "nat", *_SHEET_ERRORS}
BLANKS = {"", "-", "?", "na", "n/a", "none", "nil", "inf", "-inf", "infinity", *NULLS}

_CURRENCY = re.compile(r"[$€£¥%\s]|^(EUR|USD|GBP|CHF)|(EUR|USD|GBP|CHF)$")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)[.,]0")
_PLAIN_NUMBERS = re.compile(r"(?:-?+(?:0|[1-9][0-9]{0,30}+)(?:\.[0-9]++)?+(?:e-[0-9]++)?+\n)*+")
_MOST_CHARACTERS = 400  # of a number


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # A leading zero marks a code, such as 007.
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{thousands}']\d{{3}})+)"
    return re.compile(rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def as_name(text: str) -> str:
    """A case or an activity. A column of floats writes the one that is called 3 as 3.0."""
    text = text.replace("\N{NO-BREAK SPACE}", " ").strip()
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    whole = text.endswith((".0", ",0")) and _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def is_blank(text: str) -> bool:
    """Whether a cell among numbers or times stands for a missing one."""
    return text.lower() in BLANKS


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
