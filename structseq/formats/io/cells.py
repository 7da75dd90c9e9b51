"""Cells that name something, and cells that stand for nothing."""

import re
import unicodedata

# What a spreadsheet shows for a failed formula, in its language: #N/A, #NV, #REF!, #WERT!, Err:502.
_ERROR_VALUE = re.compile(
    r"#(?:\w[/.]\w\.?|NV|YOK|[\u00a1\u00bf]?[\w/. ]{3,20}[!?])|Err:\d{3}", re.IGNORECASE
)
_NULLS = {"null", "(null)", "\\n", "<na>", "nan", "nat"}
_MISSING = {"", "na", "n/a", *_NULLS}
_BLANKS = {"-", "?", "none", "nil", "inf", "-inf", "infinity", *_MISSING}
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)[.,]0")


def is_error(text: str) -> bool:
    return bool(_ERROR_VALUE.fullmatch(text))


def is_null(text: str) -> bool:
    """Whether a cell is what a program writes for nothing, which is never a name."""
    return text.lower() in _NULLS or is_error(text)


def is_missing(text: str) -> bool:
    """The same, or what people write for it, such as NA."""
    return text.lower() in _MISSING or is_error(text)


def is_blank(text: str) -> bool:
    """Whether a cell among numbers or times stands for a missing one."""
    return text.lower() in _BLANKS or is_error(text)


def as_name(text: str) -> str:
    """An id or an activity. A column of floats writes the one that is called 3 as 3.0."""
    text = text.replace("\N{NO-BREAK SPACE}", " ").strip()
    if not text.isascii():
        text = unicodedata.normalize("NFKC" if text.isdecimal() else "NFC", text)
    whole = text.endswith((".0", ",0")) and _WHOLE.fullmatch(text)
    return whole[1] if whole else text
