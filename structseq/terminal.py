"""Text for a terminal, in which users' tokens and labels cannot act as commands."""

import re
import sys

_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Text with its control characters spelt out, so that none of them takes effect."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def notify(message: str) -> None:
    """Tell the user something on standard error."""
    print(*map(printable, message.splitlines()), sep="\n", file=sys.stderr, flush=True)
