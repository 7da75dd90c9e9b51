"""A field's value: its text without the punctuation that parts it from its neighbours."""

import re

_SEPARATORS = " \t\r\n,;:|\u3001\uff0c\uff1b\uff1a\u3002"
_LONE_MARK = re.compile(r"^[-\u2013\u2014/.]+\s|\s[-\u2013\u2014/]+$")
_CLOSERS = {
    "(": ")",
    "[": "]",
    "<": ">",
    "``": "''",
    '"': '"',
    "'": "'",
    "`": "'",
    "\u201c": "\u201d",
    "\u201e": "\u201c",
    "\u2018": "\u2019",
    "\u00ab": "\u00bb",
    "\u00bb": "\u00ab",
    "\uff08": "\uff09",
    "\u300a": "\u300b",
}
_BRACKETS = ("(", ")"), ("[", "]")
# Initials, `U.S.` and a few abbreviations own their full stop.
_OWNS_FULL_STOP = re.compile(
    r"(?:(?<![^\W_])[^\W\d_a-z]|\.[^\W\d_]|\b(?:al|etc|Inc|Ltd|Co|Corp|Jr|Sr|St|[Ee]ds?))\.$"
)
_MOST_LAYERS = 10


def value_of(field: str) -> str:
    """`"On oaks,"` is `On oaks`, and `(1936).` is `1936`. `Quill, N.` keeps its full stop."""
    value = " ".join(field.split())
    may_end_sentence = True
    for _ in range(_MOST_LAYERS):
        bare = _LONE_MARK.sub("", value.strip(_SEPARATORS))
        if bare.endswith(".") and value.endswith(","):  # in `Main Str.,` the comma separates
            may_end_sentence = not bare[-2:-1].isalpha()
        if may_end_sentence and bare.endswith(".") and not _OWNS_FULL_STOP.search(bare[-10:]):
            bare = bare if bare.endswith("...") else bare[:-1]
        bare = _unwrapped(bare)
        if bare == value:
            break
        value = bare
    return value if any(map(str.isalnum, value)) else ""


def _unwrapped(text: str) -> str:
    """Without quotation marks or brackets around all of it, or half of a pair at one end."""
    for opener, closer in _CLOSERS.items():
        inside = text[len(opener) : -len(closer)]
        is_one_pair = closer not in inside or (closer in "'\u2019" and opener + " " not in inside)
        if text.startswith(opener) and text.endswith(closer) and is_one_pair:
            return inside
    for opener, closer in _BRACKETS:
        if text.startswith(opener) and text.count(opener) > text.count(closer):
            return text[1:]
        if text.endswith(closer) and text.count(closer) > text.count(opener):
            return text[:-1]
        if text.endswith(opener) or text.startswith(closer):
            return text.removesuffix(opener).removeprefix(closer)
    return text
