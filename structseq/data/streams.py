"""A corpus that is read afresh for each pass, so that nothing has to hold it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any, Protocol

Pair = tuple[Any, Any]  # a sequence's tokens, and its labels


class CorpusFile(Protocol):
    """One file of a corpus. It can be pickled, and read on another machine."""

    @property
    def name(self) -> str: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Pair]: ...


@dataclass(frozen=True, eq=False)
class LabelledStream:
    """Give its `X` and `y` to `fit`, which then reads tokens and labels in one pass."""

    parts: Sequence[CorpusFile]
    tokens: Iterable[Any]  # the same X, which this process can read without parsing the files

    def __iter__(self) -> Iterator[Pair]:
        return chain.from_iterable(self.parts)

    @property
    def X(self) -> "Side":
        return Side(self, 0)

    @property
    def y(self) -> "Side":
        return Side(self, 1)


@dataclass(frozen=True, eq=False)
class Side:
    """The tokens of a stream, or its labels."""

    stream: LabelledStream
    place: int  # in each pair

    def __iter__(self) -> Iterator[Any]:
        return map(itemgetter(self.place), self.stream)


def stream_behind(X: Any, y: Any) -> LabelledStream | None:
    """The stream whose two sides these are, if there is one."""
    if isinstance(X, Side) and isinstance(y, Side) and X.stream is y.stream:
        return X.stream
    return None
