"""Labels that a teacher gave, which carry its doubts through code that knows only labels."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Self

from structseq.data.document import GivenSpan


class SoftTag(str):
    """A teacher's best tag, with the probability of each tag in `chances`."""

    chances: Mapping[str, float]

    @classmethod
    def of(cls, tag: str, chances: Mapping[str, float]) -> Self:
        soft = cls(tag)
        soft.chances = chances
        return soft

    @staticmethod
    @lru_cache(maxsize=1024)
    def sure(tag: str) -> "SoftTag":
        return SoftTag.of(tag, {tag: 1.0})


class TaughtSpans(list[GivenSpan]):
    """A teacher's best spans in a text, with `tags` for the text's tokens."""

    def __init__(self, spans: Iterable[GivenSpan], tags: list[SoftTag]) -> None:
        super().__init__(spans)
        self.tags = tags
