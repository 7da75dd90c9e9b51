"""Showing users' text so that it stays text, and finding words in it."""

import re
import sys
from collections.abc import Iterable

# Control characters, those that reorder a line, and those that UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """The text on one line, with control characters spelt out so that none takes effect."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def notify(message: str) -> None:
    """Write a message to standard error."""
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    """Such as "1 token" or "1,024 tokens"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def offsets_of(words: Iterable[str], text: str) -> list[tuple[int, int]]:
    """The start and the end of each word, in the text that they were cut from."""
    offsets, stop = [], 0
    for word in words:
        start = text.index(word, stop)
        stop = start + len(word)
        offsets.append((start, stop))
    return offsets
