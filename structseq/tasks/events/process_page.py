"""The page of a scored log: its process map, its waiting times and its flagged cases."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from structseq._util.files import PathLike, atomic_write
from structseq._util.pages import render_page
from structseq.data.cases import Case, seconds
from structseq.data.symbols import END
from structseq.tasks.base import Record
from structseq.tasks.events.process_map import BOX, START, ProcessMap, Step

_MOST_STEPS, _MOST_CASES, _EVENTS_SHOWN = 200, 200, 40
_WAITS_KEPT = 5_000  # of each step, from which its quantiles are taken
_UNITS = ("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1)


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
            has_end = len(review["events"]) > len(case)
            status = review.get("status", "ended" if has_end else "running")
            self._statuses[status] += 1
            waits = _waits(case)
            path = [START, *case, *([END] if status == "ended" else [])]
            for step, wait in zip(pairwise(path), [*waits, None], strict=False):
                self._add_step(step, wait)
            self._n_flagged += review.get("flagged", False)
            if review.get("flagged") or status == "stalled":
                self._odd.append(_odd_case(case, review, status, waits))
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
        page = render_page(
            __package__,
            "process_page.html.jinja",
            name=self._name,
            statuses=self._statuses,
            n_flagged=self._n_flagged,
            map=ProcessMap(self._steps, self._waits.__contains__),
            box=BOX,
            terminals=(START, END),
            name_of=_name,
            wait=self._wait,
            n_steps=len(self._steps),
            steps=self._steps.most_common(_MOST_STEPS),
            odd=self._odd,
        )
        with atomic_write(path) as file:
            file.write(page.encode())

    def _wait(self, step: Step, share: float) -> str:
        waits = self._waits.get(step)
        return _duration(float(np.quantile(waits, share))) if waits else ""


def _waits(case: Case) -> list[float | None]:
    """The seconds before each event."""
    times = [event.get(str(case.clock)) for event in case.attributes or [{}] * len(case)]
    return [seconds(b) - seconds(a) if a and b else None for a, b in pairwise([None, *times])]


def _odd_case(case: Case, review: Record, status: str, waits: list[float | None]) -> dict[str, Any]:
    """The events around the oddest."""
    events, last = review["events"], (case.attributes or [{}])[-1].get(str(case.clock))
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
        "peak": max([*peaks, review.get("silence_surprisal", 0)]),
        "silence": _duration(seconds(case.as_of) - seconds(last)) if case.as_of and last else "",
        "events": rows,
    }


def _name(activity: Any) -> str:
    return "start" if activity is START else "end" if activity is END else str(activity)


def _duration(length: float) -> str:
    unit, size = next((each for each in _UNITS if length >= each[1]), _UNITS[-1])
    return f"{length / size:.1f} {unit}".replace(".0 ", " ")
