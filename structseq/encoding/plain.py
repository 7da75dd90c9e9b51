"""One spelling for text that reads the same, however it was typed or pasted."""

import unicodedata

import regex

# A joiner changes how letters look in the Arabic and Indic scripts, and makes one emoji of several.
_NEEDS_JOINERS = (
    r"[\p{Script_Extensions=Arabic}\p{Syriac}\p{Mongolian}\p{Nko}"
    r"[[\p{L}\p{M}]--\p{Indic_Syllabic_Category=Other}]"
    r"\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f]"
)
# Soft hyphens, spaces without width, marks of direction, and the like.
INVISIBLE = regex.compile(
    rf"\p{{Default_Ignorable_Code_Point}}(?<!{_NEEDS_JOINERS}\p{{Join_Control}})", regex.VERSION1
)

# Unicode gives these no decomposition, though word processors put them in unasked.
_TYPED = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u2010\u2011", "-")
)


def plain_form(text: str) -> str:
    """The text in NFKC, with straight quotation marks and nothing invisible.

    >>> plain_form("\uff2f\u2019Ne\u00adil")
    "O'Neil"
    """
    if text.isascii():
        return text
    return _compatible_form(INVISIBLE.sub("", text)).translate(_TYPED)


def _compatible_form(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


# How each version of an extractor's rules respells a word.
RESPELLINGS = {1: _compatible_form, 2: plain_form}
