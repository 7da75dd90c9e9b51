"""The helper that sklearn-crfsuite exports."""

from collections.abc import Iterable
from typing import Any

__all__ = ["flatten"]


def flatten(y: Iterable[Iterable[Any]]) -> list[Any]:
    """The items of every sequence, in one list."""
    return [item for sequence in y for item in sequence]
