"""The page of a scored log: its process map, its waiting times and its flagged cases."""

import math
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from structseq._util.files import PathLike, atomic_write
from structseq._util.pages import render_page
from structseq.data.cases import Case, seconds
from structseq.data.symbols import END
from structseq.tasks.base import Record
from structseq.tasks.destinations import Output

PAGE = Output("the page of a log", rb"\s*<!DOCTYPE html>.*default-src 'none'.*<title>Process: ")

_MOST_ACTIVITIES, _MOST_ARROWS, _MOST_STEPS = 24, 45, 200
_MOST_CASES, _EVENTS_SHOWN = 200, 40
_WAITS_KEPT = 5_000  # of each step, from which its quantiles are taken
_BOX_WIDTH, _BOX_HEIGHT, _COLUMN, _ROW, _MARGIN = 190, 38, 250, 110, 130
_UNITS = ("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1)
_START = None

Step = tuple[Any, Any]  # an activity or the start, and the next one or END


class Box(NamedTuple):
    name: str
    count: int
    x: float  # of its centre
    y: float
    is_terminal: bool


class Arrow(NamedTuple):
    path: str
    width: float
    label: str
    title: str
    x: float  # of its label
    y: float


class ProcessPage:
    """Gathers a log's cases with their reviews, a batch at a time, in bounded memory."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._steps = Counter[Step]()
        self._waits: dict[Step, list[float]] = defaultdict(list)
        self._statuses = Counter[str]()
        self._odd: list[dict[str, Any]] = []
        self._n_flagged = 0
        self._rng = np.random.default_rng(0)

    def add(self, cases: list[Case], reviews: list[Record]) -> None:
        for case, review in zip(cases, reviews, strict=True):
            status = review.get(
                "status", "ended" if len(review["events"]) > len(case) else "running"
            )
            self._statuses[status] += 1
            waits = _waits(case)
            path = [_START, *case, *([END] if status == "ended" else [])]
            for step, wait in zip(pairwise(path), [*waits, None], strict=False):
                self._add_step(step, wait)
            self._n_flagged += review.get("flagged", False)
            if review.get("flagged") or status == "stalled":
                self._odd.append(_odd_case(review, status, waits))
        self._odd = sorted(self._odd, key=lambda case: -case["peak"])[:_MOST_CASES]

    def _add_step(self, step: Step, wait: float | None) -> None:
        self._steps[step] += 1
        if wait is None:
            return
        kept = self._waits[step]
        if len(kept) < _WAITS_KEPT:
            kept.append(wait)
        elif (place := self._rng.integers(self._steps[step])) < _WAITS_KEPT:  # a reservoir sample
            kept[place] = wait

    def write(self, path: PathLike) -> None:
        boxes = self._boxes()
        shown = [step for step, _ in self._steps.most_common() if set(step) <= boxes.keys()]
        steps = [
            (*map(_name, step), n, *(self._wait(step, share) for share in (0.5, 0.9)))
            for step, n in self._steps.most_common(_MOST_STEPS)
        ]
        page = render_page(
            __package__,
            "process_page.html.jinja",
            name=self._name,
            statuses=self._statuses,
            n_flagged=self._n_flagged,
            boxes=list(boxes.values()),
            box=(_BOX_WIDTH, _BOX_HEIGHT),
            arrows=[self._arrow(step, boxes) for step in shown[:_MOST_ARROWS]],
            width=max(box.x for box in boxes.values()) + _COLUMN / 2 + _MARGIN,
            height=max(box.y for box in boxes.values()) + _BOX_HEIGHT,
            n_steps=len(self._steps),
            steps=steps,
            odd=self._odd,
        )
        with atomic_write(path) as file:
            file.write(page.encode())

    def _boxes(self) -> dict[Any, Box]:
        """The commonest activities. Each is a row below the one that most often leads to it."""
        counts = Counter[Any]()
        for (_, activity), n in self._steps.items():
            counts[activity] += n
        n_ends = counts.pop(END, 0)
        waiting = dict(counts.most_common(_MOST_ACTIVITIES))
        rows = {_START: 0}
        while waiting:  # Prim's algorithm, for the heaviest tree
            before, activity = max(
                ((a, b) for a in rows for b in waiting), key=self._steps.__getitem__
            )
            rows[activity] = rows[before] + 1
            del waiting[activity]
        rows[END] = max(rows.values()) + 1
        counts |= {_START: self._statuses.total(), END: n_ends}
        sizes, placed, boxes = Counter(rows.values()), Counter[int](), {}
        for activity, row in rows.items():
            column = placed[row] + (max(sizes.values()) - sizes[row] + 1) / 2
            placed[row] += 1
            place = _MARGIN + column * _COLUMN, _BOX_HEIGHT + row * _ROW
            boxes[activity] = Box(
                _name(activity), counts[activity], *place, activity in (_START, END)
            )
        return boxes

    def _arrow(self, step: Step, boxes: dict[Any, Box]) -> Arrow:
        """A Bézier curve: straight down to the next row, and otherwise round the side."""
        (_, _, x, y, _), (_, _, to_x, to_y, _) = boxes[step[0]], boxes[step[1]]
        across, down = _BOX_WIDTH / 2, _BOX_HEIGHT / 2
        if step[0] == step[1]:
            points = [
                (x + across, y - 9),
                (x + across + 45, y - 28),
                (x + across + 45, y + 28),
                (x + across, y + 9),
            ]
        elif to_y == y:
            side = math.copysign(down, to_x - x)  # above going right, and below going left
            points = [(x, y - side), (x, y - 3 * side), (to_x, y - 3 * side), (to_x, y - side)]
        elif to_y - y == _ROW:
            points = [(x, y + down), (x, y + _ROW / 2), (to_x, y + _ROW / 2), (to_x, to_y - down)]
        else:
            side = math.copysign(1, to_y - y)  # down on the right, and up on the left
            out = side * (across + min(_MARGIN, 30 + abs(to_y - y) / 4))
            points = [
                (x + side * across, y),
                (x + out, y),
                (to_x + out, to_y),
                (to_x + side * across, to_y),
            ]
        middle = np.array([1, 3, 3, 1]) @ np.array(points) / 8
        start, *others = (f"{x:.0f},{y:.0f}" for x, y in points)
        n, wait = self._steps[step], self._wait(step, 0.5)
        width = 1 + 6 * math.sqrt(n / max(self._steps.values()))
        title = f"{_name(step[0])} → {_name(step[1])}: {n:,}"
        return Arrow(f"M{start} C{' '.join(others)}", round(width, 1), wait, title, *middle.round())

    def _wait(self, step: Step, share: float) -> str:
        waits = self._waits.get(step)
        return _duration(float(np.quantile(waits, share))) if waits else ""


def _waits(case: Case) -> list[float | None]:
    """The seconds before each event."""
    times = [event.get(str(case.clock)) for event in case.attributes or [{}] * len(case)]
    return [seconds(b) - seconds(a) if a and b else None for a, b in pairwise([None, *times])]


def _odd_case(review: Record, status: str, waits: list[float | None]) -> dict[str, Any]:
    """The events around the oddest."""
    events = review["events"]
    peaks = [max(event["surprisal"], event.get("time_surprisal", 0)) for event in events]
    oddest = int(np.argmax(peaks)) if peaks else 0
    first = max(0, min(oddest - _EVENTS_SHOWN // 2, len(events) - _EVENTS_SHOWN))
    rows = [
        {
            "number": number + 1,
            "activity": _name(END if event["symbol"] is None else event["symbol"]),
            "expected": _name(END if event["expected"] is None else event["expected"]),
            "surprisal": event["surprisal"],
            "wait": "" if wait is None else _duration(wait),
            "time_surprisal": event.get("time_surprisal"),
            "is_oddest": number == oddest,
        }
        for number, (event, wait) in enumerate(zip(events, [*waits, None], strict=False))
        if first <= number < first + _EVENTS_SHOWN
    ]
    return {
        "name": str(review["sequence"]),
        "status": status,
        "peak": max(peaks, default=0),
        "events": rows,
    }


def _name(activity: Any) -> str:
    return "start" if activity is _START else "end" if activity is END else str(activity)


def _duration(length: float) -> str:
    unit, size = next((each for each in _UNITS if length >= each[1]), _UNITS[-1])
    return f"{length / size:.1f} {unit}".replace(".0 ", " ")
