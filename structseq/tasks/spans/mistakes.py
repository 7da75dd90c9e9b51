"""True and predicted spans in their text, for `evaluate --errors` and an experiment's report."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from structseq._util.files import PathLike, atomic_write
from structseq._util.pages import render_page
from structseq.data.document import GivenSpan, TextSpan
from structseq.data.examples import Examples
from structseq.metrics.offsets import attainable
from structseq.tasks.spans.display import visible

MAX_TEXTS = 300
MAX_PASSAGES = 50  # of one text

_CONTEXT = 80  # characters on each side of a mistake
_LONGEST_PIECE = 600


class Mark(NamedTuple):
    start: int
    end: int
    label: str
    kind: str  # "right", "missed" or "wrong"
    confidence: float | None = None


class MarkedText(NamedTuple):
    """A stretch of text inside the same marks, and the marks that end with it."""

    text: str
    inside: list[Mark]
    closes: list[Mark]

    def label(self, *kinds: str) -> str | None:
        return next((mark.label for mark in self.inside if mark.kind in kinds), None)


class Mistakes:
    """Gathers the texts with the most mistakes; among equals, those with the surest wrong span."""

    def __init__(self) -> None:
        self._n_texts = self._n_faulty = 0
        self._totals = Counter[str]()
        self._worst: list[tuple[tuple[int, float, int], str, str, list[Mark]]] = []  # a heap

    def add(
        self, place: str, text: str, true: Sequence[GivenSpan], predicted: Sequence[TextSpan]
    ) -> None:
        marks = _marks(true, predicted)
        self._n_texts += 1
        self._totals.update(mark.kind for mark in marks)
        if mistakes := [mark for mark in marks if mark.kind != "right"]:
            self._n_faulty += 1
            surest = max(mark.confidence or 0.0 for mark in mistakes)
            heapq.heappush(
                self._worst, ((len(mistakes), surest, -self._n_texts), place, text, marks)
            )
            if len(self._worst) > MAX_TEXTS:
                heapq.heappop(self._worst)

    def write(self, path: PathLike, title: str) -> None:
        texts = []
        for _, place, text, marks in sorted(self._worst, reverse=True):
            stretches = _stretches(text, marks)
            texts.append(
                {
                    "place": place,
                    "counts": Counter(mark.kind for mark in marks),
                    "passages": list(_passages(text, marks, stretches[:MAX_PASSAGES])),
                    "n_left_out": max(len(stretches) - MAX_PASSAGES, 0),
                }
            )
        page = render_page(
            __package__,
            "mistakes.html.jinja",
            title=title,
            texts=texts,
            totals=self._totals,
            n_texts=self._n_texts,
            n_faulty=self._n_faulty,
        )
        with atomic_write(path) as file:
            file.write(page.encode())


def write_mistakes(
    path: PathLike, title: str, examples: Examples, predicted: Sequence[Sequence[TextSpan]]
) -> None:
    mistakes = Mistakes()
    for each in zip(examples.places or (), examples.X, examples.y or (), predicted, strict=True):
        mistakes.add(*each)
    mistakes.write(path, title)


def first_mistake(
    text: str, true: Sequence[GivenSpan], predicted: Sequence[TextSpan]
) -> dict[str, Any] | None:
    """The first passage with a mistake, if any, in pieces that a report shows as it does tokens."""
    marks = _marks(true, predicted)
    passage = next(_passages(text, marks, _stretches(text, marks)), None)
    if passage is None:
        return None
    pieces = [piece for piece in passage if piece.text.strip()]
    return {
        "tokens": [" ".join(piece.text.split()) for piece in pieces],
        "predicted": [piece.label("right", "wrong") or "" for piece in pieces],
        "corrections": [
            piece.label("missed") or (piece.label("wrong") and "no span") for piece in pieces
        ],
        "cut": [False, False],  # a passage has its own dots
    }


def _marks(true: Sequence[GivenSpan], predicted: Sequence[TextSpan]) -> list[Mark]:
    right = attainable(true) & {span[:3] for span in predicted}
    marks = [Mark(*span, "missed") for span in true if span not in right]
    for start, end, label, _, confidence in predicted:
        kind = "right" if (start, end, label) in right else "wrong"
        marks.append(Mark(start, end, label, kind, confidence))
    return sorted(marks, key=lambda mark: mark[:2])


def _stretches(text: str, marks: list[Mark]) -> list[tuple[int, int]]:
    """The parts of the text around its mistakes. Neighbours are joined, up to a screenful."""
    stretches: list[tuple[int, int]] = []
    for mark in marks:
        if mark.kind != "right":
            start, end = max(mark.start - _CONTEXT, 0), min(mark.end + _CONTEXT, len(text))
            if stretches and start <= stretches[-1][1] and end - stretches[-1][0] < 20 * _CONTEXT:
                start, previous_end = stretches.pop()
                end = max(end, previous_end)
            stretches.append((start, end))
    return stretches


def _passages(
    text: str, marks: list[Mark], stretches: list[tuple[int, int]]
) -> Iterator[list[MarkedText]]:
    starts = [mark.start for mark in marks]
    reach = list(accumulate((mark.end for mark in marks), max))
    for start, end in stretches:
        near = marks[bisect_left(reach, start + 1) : bisect_left(starts, end)]
        cuts = {offset for mark in near for offset in mark[:2] if start < offset < end}
        pieces = [MarkedText("… ", [], [])] if start else []
        for left, right in pairwise(sorted({start, *cuts, end})):
            inside = [mark for mark in near if mark.start <= left < mark.end]
            closes = [mark for mark in inside if mark.end == right]
            pieces.append(MarkedText(shown(text[left:right]), inside, closes))
        if end < len(text):
            pieces.append(MarkedText(" …", [], []))
        yield pieces


def shown(text: str) -> str:
    """A piece of text for a page. A long one loses its middle."""
    if len(text) > _LONGEST_PIECE:
        text = f"{text[: _LONGEST_PIECE // 2]} … {text[-_LONGEST_PIECE // 2 :]}"
    return visible(text)
