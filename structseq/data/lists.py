"""The entries of a user's lists: terms, and patterns."""

from typing import NamedTuple


class ListedTerm(NamedTuple):
    text: str
    label: str
    id: str | int | None = None


class ListedPattern(NamedTuple):
    """A regular expression for the spans of a label. `place` says where it was given."""

    label: str
    expression: str
    place: str
