"""Splitting a log's cases by time, so that training cannot see the future."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

from structseq._util.errors import InputError
from structseq.data.cases import Case, seconds


def split_by_time(cases: Sequence[Case], at: float | datetime) -> tuple[list[Case], list[Case]]:
    """The cases that start earlier, as they stood at the split, and those that start later.

    The earlier cases lose their later events, so that training on them cannot see the future.
    Each part is in order of its starts.

    Args:
        at: The share of the cases to count as earlier, or the time from which they are later.
            With a share, cases that have no times are taken to be in order already.
    """
    ordered = [cases[number] for number in order_in_time(cases, isinstance(at, datetime))]
    if isinstance(at, datetime):
        zones = (case.start.tzinfo for case in ordered if case.start)
        at = at if at.tzinfo else at.replace(tzinfo=next(zones, None))
        n_earlier = sum(_start(case) < seconds(at) for case in ordered)
    elif 0 < at < 1:
        n_earlier = round(at * len(ordered))
    else:
        raise InputError(f"a split is at a share between 0 and 1, or at a time, not at {at!r}")
    earlier, later = ordered[:n_earlier], ordered[n_earlier:]
    cut = at if isinstance(at, datetime) else later[0].start if later else None
    return _as_they_stood(earlier, cut), later


def forward_folds(cases: Sequence[Case], n_folds: int) -> Iterator[tuple[list[Case], list[Case]]]:
    """Each run of cases but the earliest, after all that was known when that run began."""
    if n_folds >= len(cases):
        raise InputError(f"{len(cases)} cases cannot make {n_folds} folds that go forward in time.")
    ordered = [cases[number] for number in order_in_time(cases)]
    for first, stop in pairwise(n * len(cases) // (n_folds + 1) for n in range(1, n_folds + 2)):
        yield _as_they_stood(ordered[:first], ordered[first].start), ordered[first:stop]


def order_in_time(cases: Sequence[Case], needs_times: bool = False) -> list[int]:
    """The cases' numbers, earliest first. If none has a time, they are taken to be in order."""
    untimed = [case for case in cases if case.start is None and len(case)]
    if untimed and (needs_times or any(case.start for case in cases)):
        raise InputError(f"case {untimed[0].name!r} has no time, so it cannot be placed")
    return sorted(range(len(cases)), key=lambda number: _start(cases[number]))


def _as_they_stood(cases: list[Case], time: datetime | None) -> list[Case]:
    """The cases as a log that was exported at this time would have them."""
    if time is None:
        return cases
    limit, stood = seconds(time), []
    for case in cases:
        clock, events = case.clock, case.attributes or []
        times = [seconds(event[clock]) if clock in event else -math.inf for event in events]  # type: ignore[index]
        is_later = [each >= limit and each > _start(case) for each in times]
        if any(is_later):
            # That more will follow was not known then, unless the log says which cases are open.
            ended = None if case.ended is None else False
            case = replace(case[: is_later.index(True)], ended=ended, outcome=None)
        is_sooner = case.as_of is not None and seconds(case.as_of) < limit
        stood.append(case if is_sooner else replace(case, as_of=time))
    return stood


def _start(case: Case) -> float:
    return -math.inf if case.start is None else seconds(case.start)
