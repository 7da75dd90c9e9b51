"""What `check` says of an event log, and the logs that cannot be learnt from."""

from collections import Counter
from itertools import islice
from typing import Any

from structseq._util.errors import FormatError
from structseq._util.text import count
from structseq.data.cases import MOST_ATTRIBUTES, Case
from structseq.data.findings import Findings
from structseq.data.spelling import near_duplicates
from structseq.schema.events import LogSchema
from structseq.tasks.summary import Summary

_ENOUGH_TO_JUDGE = 100  # events
_NEARLY_ALL = 0.9
CASES_SEARCHED = 200  # for a column that gives the answer away


def log_summary(
    name: str,
    schema: LogSchema,
    findings: Findings,
    n_cases: int,
    activities: Counter[Any],
    first_cases: list[Case],
) -> Summary:
    _refuse_implausible(name, schema, n_cases, activities)
    for slip, usual in islice(near_duplicates(activities).items(), 5):
        findings.warn(
            f"{name} spells an activity {slip!r:.60} in {count(activities[slip], 'event')}, and "
            f"{usual!r:.60} elsewhere. They count as two, so respell one if they are the same."
        )
    _refuse_giveaways(name, schema, first_cases[:CASES_SEARCHED])
    keys = [key for key in (schema.clock, *(each.name for each in schema.attributes)) if key]
    first = first_cases[0] if first_cases else Case([], [])
    events = zip(first.symbols, first.attributes or (), strict=True)
    described = {
        "case": schema.case,
        "activity": schema.activity,
        "time": schema.time,
        "time format": schema.times.format,
        "time zone": schema.time_zone,
        "rows": "newest first" if schema.newest_first else None,
        "attributes": ", ".join(f"{each.name} ({each.type})" for each in schema.attributes),
        "closed": schema.closed,
        "outcome": schema.outcome,
        "not used": ", ".join(schema.unused),
    }
    return Summary(
        name=name,
        format=str(schema.format),
        sequences=n_cases,
        tokens=activities.total(),
        labels=activities,
        findings=findings,
        layout={title: text for title, text in described.items() if text},
        first=[[activity, *(event.get(key, "") for key in keys)] for activity, event in events],
        token_noun="event",
        label_noun="distinct symbol",
    )


def _refuse_implausible(
    name: str, schema: LogSchema, n_cases: int, activities: Counter[Any]
) -> None:
    n_events = activities.total()
    if not n_events:
        raise FormatError(f"{name} has no events")
    if len(schema.attributes) > MOST_ATTRIBUTES:
        raise FormatError(
            f"{name} has {len(schema.attributes):,} attributes, and the limit is "
            f"{MOST_ATTRIBUTES:,}. Name some with --columns, or give --columns=''."
        )
    if n_events < _ENOUGH_TO_JUDGE:
        return
    if n_cases == n_events:
        raise FormatError(
            f"every row of {name} has another {schema.case!r}, so no case has two events. "
            "Name the column of the case with --sequence."
        )
    if len(activities) > _NEARLY_ALL * n_events:
        raise FormatError(
            f"nearly every event of {name} has another {schema.activity!r}, so none can be "
            "predicted. Name the column of the activity with --symbol."
        )


def _refuse_giveaways(name: str, schema: LogSchema, cases: list[Case]) -> None:
    """Refuse an attribute that is a copy of the next activity, or of the outcome."""
    steps = [
        (event, following)
        for case in cases
        for event, now, following in zip(
            case.attributes or (), case, case.symbols[1:], strict=False
        )
        if following != now
    ]
    outcomes = [
        (case.attributes[0], case.outcome) for case in cases if case.attributes and case.outcome
    ]
    for what, pairs in ("next activity", steps[:_ENOUGH_TO_JUDGE]), ("outcome", outcomes):
        for column in schema.attributes if len({answer for _, answer in pairs}) > 1 else ():
            texts = ((str(event.get(column.name)), str(answer)) for event, answer in pairs)
            n_same = sum(
                text.removesuffix(".0").lower() == answer.lower() for text, answer in texts
            )
            if n_same > max(5, _NEARLY_ALL * len(pairs)):
                raise FormatError(
                    f"the column {column.name!r} of {name} holds the {what}, so it would give the "
                    "answer away. Name the other attributes with --columns, or give --columns=''."
                )
