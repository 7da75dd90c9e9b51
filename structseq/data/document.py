"""Raw text, its tokens, and the way between spans of characters and tags of tokens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structseq.data.findings import WarningKind

OUTSIDE = "O"

GivenSpan = tuple[int, int, str]  # start, end and label

CUTS_TOKEN = WarningKind(
    "Spans that cut a token",
    "Training widens them to whole tokens, and scores count them as missed. "
    "A finer tokenizer may fit them",
)
LOOSE_END = WarningKind(
    "Spans that start or end between tokens, as on a space",
    "Training trims them, and scores count them as missed",
)
NO_TOKEN = WarningKind(
    "Spans that hold no token", "Training leaves them out, and scores count them as missed"
)
OVERLAPS = WarningKind(
    "Spans that overlap a longer or earlier one",
    "Training leaves them out, and scores count them as missed",
)


class MisfitWarning(UserWarning):
    """Some spans cannot be written as tags of the tokens."""


class TextSpan(NamedTuple):
    """A span that a model found.

    Attributes:
        start: An offset into the Python string, as `end` is, so `text` is `string[start:end]`.
        label: The span's type.
        confidence: The probability of exactly this span: its label and both its ends.
        id: That of the listed term that it is, or None. It is no item of the tuple.
    """

    start: int
    end: int
    label: str
    text: str
    confidence: float

    @property
    def id(self) -> str | int | None:
        return None


class TermSpan(TextSpan):
    """A span that is a term of a list, with that term's `id`."""

    id: str | int | None = None

    @classmethod
    def of(cls, span: TextSpan, id: str | int) -> "TermSpan":
        named = cls(*span)
        named.id = id
        return named


class DoubtfulSpan(NamedTuple):
    """Stands for an annotation that two offsets do not describe, such as a discontinuous one.

    Training leaves its tokens unlabelled, and scores always count it as missed.
    """

    start: int
    end: int
    label: str


class Alignment(NamedTuple):
    """A tag for each token, and the number and fault of each span that they do not give back."""

    tags: list[str | None]
    misfits: list[tuple[int, WarningKind]]


@dataclass(eq=False, slots=True)
class Document:
    """Some or all of a text's tokens. Token t is `text[starts[t]:stops[t]]`."""

    text: str
    starts: np.ndarray
    stops: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def part(self, first: int, stop: int) -> "Document":
        """The tokens `first` to `stop - 1`, with their offsets unchanged."""
        return Document(self.text, self.starts[first:stop], self.stops[first:stop])

    def token_range(self, start: int, end: int) -> tuple[int, int]:
        """The first token that has any of `text[start:end]`, and the one after the last."""
        return int(self.stops.searchsorted(start, "right")), int(self.starts.searchsorted(end))

    def words(self) -> list[str]:
        return self._slices(self.starts, self.stops)

    def gaps(self) -> list[str]:
        """What comes before each token: a line end, a space or nothing. The first has a space."""
        gaps = [" ", *self._slices(self.stops[:-1], self.starts[1:])][: len(self)]
        short = {gap: "\n" if "\n" in gap else " " if gap else "" for gap in set(gaps)}
        return list(map(short.__getitem__, gaps))

    def align(self, spans: Iterable[GivenSpan]) -> Alignment:
        """The BIOES tags that come nearest to the spans."""
        spans = list(spans)
        firsts = np.searchsorted(self.stops, [span[0] for span in spans], side="right").tolist()
        stops = np.searchsorted(self.starts, [span[1] for span in spans], side="left").tolist()
        tags: list[str | None] = [OUTSIDE] * len(self)
        taken, misfits = bytearray(len(self)), []
        for number, span in _by_precedence(spans):
            start, end, label = span
            first, stop = firsts[number], stops[number]
            if isinstance(span, DoubtfulSpan):
                tags[first:stop] = [None if tag == OUTSIDE else tag for tag in tags[first:stop]]
            elif first >= stop:
                misfits.append((number, NO_TOKEN))
            elif taken.find(1, first, stop) >= 0:
                misfits.append((number, OVERLAPS))
            else:
                taken[first:stop] = b"\1" * (stop - first)
                tags[first:stop] = tags_of_span(label, stop - first)
                if self.starts[first] < start or end < self.stops[stop - 1]:
                    misfits.append((number, CUTS_TOKEN))
                elif start < self.starts[first] or self.stops[stop - 1] < end:
                    misfits.append((number, LOOSE_END))
        return Alignment(tags, sorted(misfits, key=lambda misfit: misfit[0]))

    def _slices(self, starts: np.ndarray, stops: np.ndarray) -> list[str]:
        text = self.text
        return [text[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]


def _by_precedence(spans: list[GivenSpan]) -> Iterator[tuple[int, GivenSpan]]:
    """The distinct spans and their numbers: the longest first, and the doubtful ones last."""

    def precedence(number: int) -> tuple[bool, int, int]:
        start, end, _ = spans[number]
        return isinstance(spans[number], DoubtfulSpan), start - end, start

    seen = set()
    for number in sorted(range(len(spans)), key=precedence):
        if spans[number] not in seen:
            seen.add(spans[number])
            yield number, spans[number]


def tags_of_span(label: str, length: int) -> list[str]:
    if length == 1:
        return [f"S-{label}"]
    return [f"B-{label}", *[f"I-{label}"] * (length - 2), f"E-{label}"]
