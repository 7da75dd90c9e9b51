"""Sequences to learn from or to score, with all that goes with each."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Examples:
    """Each field has an item for each sequence, or is None.

    Attributes:
        X: Lists of tokens, texts, lists of symbols, or cases.
        y: Lists of labels, or of spans. Predictors have none.
        weights: How much each counts in training.
        groups: The document that each belongs to, which no split cuts. None is one of its own.
        places: The file and line of each, for messages.
        texts: The string that each list of tokens was cut from, if the file has it.
    """

    X: Sequence[Any]
    y: Sequence[Any] | None = None
    weights: Sequence[float] | None = None
    groups: Sequence[Hashable] | None = None
    places: Sequence[str] | None = None
    texts: Sequence[str] | None = None

    def __len__(self) -> int:
        return len(self.X)

    def take(self, numbers: Iterable[int]) -> "Examples":
        """The examples at these positions."""
        numbers = list(numbers)
        taken: dict[str, Any] = {}
        for name in _FIELDS:
            if (values := getattr(self, name)) is not None:
                taken[name] = [values[number] for number in numbers]
        return Examples(**taken)


_FIELDS = [field.name for field in fields(Examples)]
_IF_NOT_GIVEN = {"weights": 1.0, "places": "", "texts": ""}


def concatenate(parts: Sequence[Examples]) -> Examples:
    """The parts, one after another. A field that only some have is filled in for the others."""
    if len(parts) == 1:
        return parts[0]
    joined: dict[str, Any] = {"X": []}
    for name in _FIELDS:
        columns = [getattr(part, name) for part in parts]
        if any(column is not None for column in columns):
            joined[name] = []
            for part, column in zip(parts, columns, strict=True):
                joined[name] += [_IF_NOT_GIVEN.get(name)] * len(part) if column is None else column
    return Examples(**joined)
