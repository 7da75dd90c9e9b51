"""From a log's rows to its events and cases, by a schema. Nothing here guesses."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from operator import attrgetter
from typing import Any, NamedTuple
from unicodedata import normalize

from structseq.data.cases import Case
from structseq.data.findings import BadRecord
from structseq.formats.events.rows import LogRows, RowBatch, Trace
from structseq.formats.events.times import UNIX_EPOCH, instant, is_repeated, read_time, zone_called
from structseq.formats.events.values import (
    TRUTH_WORDS,
    are_plain_numbers,
    read_number,
)
from structseq.formats.io.cells import as_name, is_blank, is_missing, is_null
from structseq.schema.events import AttributeColumn, LogSchema

_STATES = {
    **dict.fromkeys(["closed", "complete", "completed", "done", "ended", "finished"], True),
    **dict.fromkeys(["resolved", "cancelled", "canceled", "x"], True),
    **dict.fromkeys(["open", "running", "active", "in progress", "ongoing", "pending"], False),
    **TRUTH_WORDS,
}


class EventRow(NamedTuple):
    """One row. `closed` and `outcome` are None where it does not say."""

    trace: Trace
    case: str
    activity: str
    attributes: dict[str, Any]  # with its time, if it has one
    instant: int | None  # in nanoseconds
    tie_break: float
    closed: bool | None
    outcome: str | None


class LogParser:
    """Follows a schema. A row that contradicts it is a fault."""

    def __init__(self, rows: LogRows, schema: LogSchema) -> None:
        self.rows, self.schema = rows, schema
        self._zone = zone_called(schema.time_zone) if schema.time_zone else None
        self._offsets = [timedelta(minutes=minutes) for minutes in schema.offsets]

    def events(self, batch: RowBatch) -> list[EventRow]:
        """The events of the sound rows, in the order of the file."""
        schema, faults = self.schema, dict[int, str]()
        cases, activities = (self._names(batch, name) for name in (schema.case, schema.activity))
        for what, names in ("case", cases), ("activity", activities):
            for name in set(names):
                if not name or is_null(name) or (what == "case" and name in schema.missing_ids):
                    problem = f"this event has no {what}" + (f", only {name}" if name else "")
                    faults |= {row: problem for row, each in enumerate(names) if each == name}

        def column(name: str | None, read: Callable[[str], Any]) -> list[Any]:
            if name is None:
                return [None] * len(cases)
            return _converted(batch.cells(self.rows.header.positions(name)), read, faults)

        times = column(schema.time, self._time)
        values = {each.name: self._values(batch, each, faults) for each in schema.attributes}
        ties = column(schema.tie_break, lambda text: read_number(text, "."))
        closed = column(schema.closed, self._is_closed)
        outcomes = self._names(batch, schema.outcome) if schema.outcome else [""] * len(cases)
        events, rows = [], zip(batch.lines, *values.values(), strict=True)
        for row, (line, *own) in enumerate(rows):
            if row in faults:
                self.rows.findings.fault(self.rows.source.place(line), faults[row])
                continue
            attributes = dict(zip(values, own, strict=True))
            if None in own:
                attributes = {name: each for name, each in attributes.items() if each is not None}
            time, at = times[row] or (None, None)
            if time is not None:
                attributes[str(schema.clock)] = time
            outcome = None if not outcomes[row] or is_missing(outcomes[row]) else outcomes[row]
            facts = at, ties[row] or 0.0, closed[row], outcome
            events.append(
                EventRow(batch.traces[row], cases[row], activities[row], attributes, *facts)
            )
        return events

    def cases(self) -> Iterator[Case]:
        """In the order of their first rows. It holds only those that overlap in the file."""
        unread = Counter(self.rows.sizes)
        waiting: dict[Trace, list[EventRow]] = {}
        order = iter(self.rows.sizes)
        first = next(order, None)
        for batch in self.rows.batches():
            for event in self.events(batch):
                waiting.setdefault(event.trace, []).append(event)
            unread.subtract(Counter(batch.traces))
            while first is not None and not unread[first]:
                if first in waiting:
                    yield self.case(waiting.pop(first))
                elif first in self.rows.empty_cases:
                    yield Case([], [], self.rows.empty_cases[first], schema=self.schema)
                first = next(order, None)

    def case(self, events: list[EventRow]) -> Case:
        """In order of time. Ties, and a case with untimed events, keep the order of the rows."""
        schema, clock = self.schema, str(self.schema.clock)
        if schema.newest_first:
            events = events[::-1]
        if all(event.instant is not None for event in events):
            events = list(_unfolded(events, clock)) if self._zone else events
            events = sorted(events, key=attrgetter("instant", "tie_break"))
        timed = [event for event in events if event.instant is not None]
        outcomes = [event.outcome for event in events if event.outcome]
        return Case(
            symbols=[event.activity for event in events],
            attributes=[event.attributes for event in events],
            name=events[0].case,
            start=min(timed, key=attrgetter("instant")).attributes[clock] if timed else None,
            ended=self.has_ended(events),
            as_of=None if schema.as_of is None else UNIX_EPOCH + timedelta(seconds=schema.as_of),
            outcome=outcomes[-1] if outcomes else None,
            schema=schema,
        )

    def has_ended(self, events: Sequence[EventRow]) -> bool | None:
        """What the log itself says of a case with these events, if anything."""
        if self.schema.closed:
            stated = [event.closed for event in events if event.closed is not None]
            return stated[-1] if stated else False
        if self.schema.ends and events[-1].activity not in self.schema.passing_ends:
            return events[-1].activity in self.schema.ends
        return None

    def _values(
        self, batch: RowBatch, column: AttributeColumn, faults: dict[int, str]
    ) -> list[Any]:
        cells = batch.cells(self.rows.header.positions(column.name))
        has_points = column.type == "number" and column.decimal == "."
        if has_points and are_plain_numbers(filled := list(filter(None, cells))):
            if len(filled) == len(cells):
                return list(map(float, cells))
            return [float(text) if text else None for text in cells]
        return _converted(cells, _reader(column), faults)

    def _names(self, batch: RowBatch, column: str | None) -> list[str]:
        return batch.names(self.rows.header.positions(str(column)))

    def _time(self, text: str) -> tuple[datetime, int] | None:
        if not text:
            if self.rows.format == "xes":
                return None
            raise BadRecord("this event has no time")
        time, nanoseconds = read_time(text, self.schema.times)
        has_zone = time.tzinfo is not None
        if self._zone:
            time = time.astimezone(self._zone) if has_zone else time.replace(tzinfo=self._zone)
        elif has_zone != self.schema.zoned:
            found, others = ("a", "none") if has_zone else ("no", "one")
            raise BadRecord(
                f"{text!r} has {found} time zone, and earlier times have {others} (name the zone "
                "of those without, as in --time-zone=UTC)"
            )
        elif has_zone and self._offsets and time.utcoffset() not in self._offsets:
            time = time.astimezone(timezone(self._offsets[0]))
        return time, instant(time, nanoseconds)

    def _is_closed(self, text: str) -> bool | None:
        if is_blank(text):
            return None
        if self.schema.closed_values:
            return as_name(text).lower() in self.schema.closed_values
        if text.lower() in _STATES:
            return _STATES[text.lower()]
        if text[0].isdigit() and len(text) > 4:  # the date on which it closed
            return True
        raise BadRecord(
            f"{self.schema.closed!r} is to say whether the case has ended, with true or false, "
            f"closed or open, or the date of its end, and not {text[:40]!r} (name the values that "
            f"mean ended, as in --closed='{self.schema.closed}=A,B')"
        )


def _converted(
    cells: Sequence[str], read: Callable[[str], Any], faults: dict[int, str]
) -> list[Any]:
    """The value of each cell. The first problem of each faulty row is noted in `faults`."""
    values, problems = {}, {}
    for text in set(cells):
        try:
            values[text] = read(text)
        except BadRecord as fault:
            values[text], problems[text] = None, fault.problem
        except OverflowError:
            values[text], problems[text] = None, f"{text[:40]!r} is out of range"
    for row, text in enumerate(cells if problems else ()):
        if text in problems:
            faults.setdefault(row, problems[text])
    return [values[text] for text in cells]


def _reader(column: AttributeColumn) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        if is_blank(text) or text in column.missing:
            return None
        if column.type == "time":
            return read_time(text, column.times)[0]
        value: Any = read_number(text, column.decimal or ".") if column.type == "number" else None
        if value is None:
            value = TRUTH_WORDS.get(text.lower())
        if value is None:
            kind = "numbers" if column.type == "number" else "true or false"
            raise BadRecord(f"{column.name!r} holds {kind}, and {text[:40]!r} is not one")
        return float(value) if column.type == "number" else value

    return (lambda text: normalize("NFC", text) or None) if column.type == "category" else read


def _unfolded(events: Iterable[EventRow], clock: str) -> Iterator[EventRow]:
    """A time that the clocks show twice is the second, if the first would be a step back."""
    previous = -math.inf
    for event in events:
        time, at = event.attributes[clock], event.instant or 0
        if at < previous and is_repeated(time):
            again = time.replace(fold=1)
            if (later := at + instant(again) - instant(time)) >= previous:
                event = event._replace(attributes=event.attributes | {clock: again}, instant=later)
        previous = event.instant or 0
        yield event
