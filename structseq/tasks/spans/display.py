"""A text with its spans, for a notebook or a terminal."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

from structseq._util.errors import InputTypeError
from structseq._util.text import printable
from structseq.data.document import TextSpan
from structseq.data.spans import checked_spans

# The classes keep a notebook from taking what lies between two dollar signs for mathematics.
_BOX = (
    '<div class="tex2jax_ignore mathjax_ignore" dir="auto" '
    'style="white-space: pre-wrap; line-height: 2.2">{}</div>'
)
_MARK = (
    '<mark title="{title}" style="background: hsla({hue}, 80%, 60%, 0.3); color: inherit; '
    'border: 1px solid hsl({hue}, 60%, 50%); border-radius: 0.3em; padding: 0.1em 0.25em">'
)
_LABEL = '<bdi style="font-size: 0.7em; font-weight: bold; margin-left: 0.5em">{}</bdi>'


class _Mark(NamedTuple):
    start: int
    end: int
    label: str
    confidence: float | None


def show(text: str, spans: Iterable[Any]) -> "ShownText":
    """A text with its spans marked, which displays itself in a notebook. Spans may overlap.

    Args:
        spans: Those that a model predicts or that `tag` gives, or each `(start, end, label)`.

    Examples:
        >>> show("Oakmere Bank shut", [(0, 12, "ORG"), (0, 7, "LOC")])
        [[Oakmere LOC] Bank ORG] shut
    """
    if not isinstance(text, str):
        raise InputTypeError(f"text must be one string, not {text!r:.60}")
    spans = list(spans)
    (checked,) = checked_spans([text], [spans])
    marks = [
        _Mark(*span, _confidence(given)) for span, given in zip(checked or (), spans, strict=True)
    ]
    return ShownText(text, sorted(marks, key=lambda mark: (mark.start, -mark.end)))


def _confidence(span: Any) -> float | None:
    match span:
        case TextSpan(confidence=confidence) | {"confidence": float() as confidence}:
            return confidence
    return None


@dataclass(frozen=True, repr=False)
class ShownText:
    text: str
    marks: list[_Mark]

    def __repr__(self) -> str:
        pieces = []
        for kind, value in self._events():
            if kind == "text":
                pieces.append(visible(value))
            elif kind in ("open", "close"):
                pieces.append("[" if kind == "open" else f" {printable(value.label)}]")
        return "".join(pieces)

    def _repr_html_(self) -> str:
        pieces = []
        for kind, value in self._events():
            if kind == "text":
                pieces.append(escape(visible(value)))
            elif kind in ("open", "resume"):
                sureness = "" if value.confidence is None else f" {value.confidence:.2f}"
                label = printable(value.label)
                hue = zlib.crc32(label.encode()) % 360  # the same in every text
                pieces.append(_MARK.format(title=escape(label + sureness), hue=hue))
            else:
                label = _LABEL.format(escape(printable(value.label))) if kind == "close" else ""
                pieces.append(f"{label}</mark>")
        return _BOX.format("".join(pieces))

    def _events(self) -> Iterator[tuple[str, Any]]:
        """Texts and the marks' ends, well nested. A mark that crosses another's end is paused."""
        starting = defaultdict(list)
        for mark in self.marks:
            starting[mark.start].append(mark)
        cuts = {0, len(self.text), *starting, *(mark.end for mark in self.marks)}
        inside: list[_Mark] = []
        for left, right in pairwise(sorted(cuts)):
            inside += starting[left]
            yield from (("open", mark) for mark in starting[left])
            yield "text", self.text[left:right]
            outermost = next((n for n, mark in enumerate(inside) if mark.end == right), len(inside))
            inside, leaving = inside[:outermost], inside[outermost:]
            for mark in reversed(leaving):
                yield "close" if mark.end == right else "pause", mark
            resumed = [mark for mark in leaving if mark.end > right]
            inside += resumed
            yield from (("resume", mark) for mark in resumed)


def visible(text: str) -> str:
    """The text in its own lines, with any other control characters spelt out."""
    lines = text.replace("\r\n", "\n").replace("\t", " ").split("\n")
    return "\n".join(map(printable, lines))
