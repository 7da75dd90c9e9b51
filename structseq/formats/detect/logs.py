"""The schema of an event log, settled once from all of its rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain

from structseq._util.errors import FormatError, InputError
from structseq.data.cases import export_time
from structseq.data.findings import BadRecord
from structseq.formats.detect.log_attributes import AttributeEvidence
from structseq.formats.detect.log_columns import find_roles, usual_columns
from structseq.formats.detect.times import TimeEvidence
from structseq.formats.events.rows import LiveRows, LogRows, TableRows, Trace
from structseq.formats.events.times import instant, is_repeated, read_time, zone_called
from structseq.formats.events.values import DECIMAL_MARKS, read_number
from structseq.formats.io.cells import as_name, is_blank, is_null
from structseq.formats.options import ReadOptions
from structseq.schema.events import LogSchema

_NANOSECONDS = 10**9
_DAY_SECONDS = 86_400
_MOSTLY_BACKWARDS = 20  # steps back in time for each one forward
_FINAL_SHARE = 0.95  # of an activity's events close their cases, if it is to show an end
_MOST_JOINED = 10_000  # activities whose transitions are watched


def detect_log(rows: LogRows, options: ReadOptions, like: LogSchema | None) -> LogSchema:
    """Load the rows, and settle how they are read. `like` is what a model knows of its input."""
    schema = find_roles(rows, options, like)
    lifecycle = None
    if options.symbol is None and not (like and like.activity):
        lifecycle = next(iter(usual_columns(rows.header, "lifecycle")), None)
    rows.load(str(schema.case), sorted(_positions(rows, schema, lifecycle)))
    if lifecycle and _doubles_activities(rows, str(schema.activity), lifecycle):
        attributes = tuple(each for each in schema.attributes if each.name != lifecycle)
        schema = replace(schema, activity=f"{schema.activity}+{lifecycle}", attributes=attributes)
    schema = replace(
        schema, missing_ids=_missing_ids(rows), ends=_ends(rows, schema, options, like)
    )
    if options.closed is not None and schema.closed_values:
        _check_closed_values(rows, schema)
    if schema.time:
        schema = _with_spelling(rows, schema, options, like)
        schema = _with_chronology(rows, schema, options, like)
    schema = _with_attributes(rows, schema, options, like)
    used = _positions(rows, schema)
    unused = tuple(name for n, name in enumerate(rows.header.names) if name and n not in used)
    return replace(schema, unused=unused)


def _positions(rows: LogRows, schema: LogSchema, *more: str | None) -> set[int]:
    roles = schema.case, schema.activity, schema.time, schema.tie_break, schema.closed
    names = [*roles, schema.outcome, *more, *(each.name for each in schema.attributes)]
    return {position for name in names if name for position in rows.header.positions(name)}


def _names(rows: LogRows, column: str | None) -> Iterator[str]:
    positions = rows.header.positions(str(column))
    return chain.from_iterable(batch.names(positions) for batch in rows.batches())


def _doubles_activities(rows: LogRows, activity: str, lifecycle: str) -> bool:
    """Whether one activity has several kinds of event, such as its start and its completion."""
    first: dict[str, str] = {}
    positions = rows.header.positions(activity), rows.header.positions(lifecycle)
    for batch in rows.batches():
        for name, transition in set(zip(*map(batch.names, positions), strict=True)):
            if transition and first.setdefault(name, transition.lower()) != transition.lower():
                return True
        if len(first) > _MOST_JOINED:
            break
    return False


def _missing_ids(rows: LogRows) -> tuple[str, ...]:
    """NULL is never a case's name, and NA is none among numbers."""
    names = [name for name in rows.sizes if isinstance(name, str)]
    are_numbered = 2 * sum(any(map(str.isdigit, name)) for name in names) >= len(names)
    return tuple(filter(is_blank if are_numbered else is_null, names))


def _ends(
    rows: LogRows, schema: LogSchema, options: ReadOptions, like: LogSchema | None
) -> tuple[str, ...]:
    if options.ends is None:
        return like.ends if like and not schema.closed else ()
    ends = tuple(as_name(str(each)) for each in options.ends)
    known = map(str, like.labels if like else ())
    activities = dict.fromkeys(chain(_names(rows, schema.activity), known))
    for end in ends:
        if end not in activities:
            raise InputError(
                f"--ends names {end!r}, and {rows.source.name} has no such activity. "
                f"It has: {', '.join(list(activities)[:30])}."
            )
    return ends


def _check_closed_values(rows: LogRows, schema: LogSchema) -> None:
    values = dict.fromkeys(_names(rows, schema.closed))
    is_whole = not isinstance(rows, LiveRows)
    if is_whole and not {value.lower() for value in values} & set(schema.closed_values):
        raise InputError(
            f"--closed names no value that {schema.closed!r} has in {rows.source.name}. "
            f"It has: {', '.join(list(filter(None, values))[:30])}."
        )


def _with_spelling(
    rows: LogRows, schema: LogSchema, options: ReadOptions, like: LogSchema | None
) -> LogSchema:
    evidence, positions = TimeEvidence(), rows.header.positions(str(schema.time))
    for batch in rows.batches():
        evidence.add(batch.lines, batch.cells(positions))
    known = like.times if like else None
    pattern = known.format if known and "%" in str(known.format) else None
    if pattern and rows.types.get(str(schema.time)) != "time":
        known, options = None, replace(options, time_format=options.time_format or pattern)
    spelling = evidence.spelling(options.time_format, known, rows.source.place)
    zone = options.time_zone or (like and like.time_zone) or None
    return replace(schema, times=spelling, time_zone=zone)


def _times(rows: LogRows, schema: LogSchema) -> Iterator[tuple[int, Trace, str, datetime, int]]:
    """The line, case, activity, time and nanoseconds of each row whose time can be read."""
    time, activity = (rows.header.positions(str(name)) for name in (schema.time, schema.activity))
    for batch in rows.batches():
        columns = batch.lines, batch.traces, batch.names(activity), batch.cells(time)
        for line, trace, name, text in zip(*columns, strict=True):
            try:
                yield line, trace, name, *read_time(text, schema.times)
            except BadRecord:
                continue  # the parser reports it


def _with_chronology(
    rows: LogRows, schema: LogSchema, options: ReadOptions, like: LogSchema | None
) -> LogSchema:
    """Which way the rows run, their zones, when the log stops, and which activities close cases."""
    zone = zone_called(schema.time_zone) if schema.time_zone else None
    zoned, offsets, counts = None, Counter[timedelta | None](), Counter[str]()
    previous: dict[Trace, int] = {}
    last: dict[Trace, tuple[int, str]] = defaultdict(lambda: (-(2**80), ""))
    n_forwards = n_backwards = 0
    clock_changes = []
    for line, trace, activity, time, nanoseconds in _times(rows, schema):
        zoned = time.tzinfo is not None if zoned is None else zoned
        offsets[time.utcoffset()] += 1
        if zone and time.tzinfo is None:
            time = time.replace(tzinfo=zone)
        now = instant(time, nanoseconds)
        step = now - previous.get(trace, now)
        previous[trace] = now
        if step > 0:
            n_forwards += 1
        elif step < 0 and not is_repeated(time):
            n_backwards += 1
            if _may_be_clock_change(time, step):
                clock_changes.append(line)
        if now >= last[trace][0]:
            last[trace] = now, activity
        if schema.ends:
            counts[activity] += 1
    if n_forwards and len(clock_changes) == n_backwards > 0:
        raise FormatError(
            f"{rows.source.place(clock_changes[0])}: this time is earlier than its case's row "
            "before, in a night on which clocks are put back. Name the zone, as in "
            "--time-zone=Europe/Berlin, or --time-zone=UTC if these clocks never change."
        )
    newest_first = n_backwards > _MOSTLY_BACKWARDS * n_forwards
    if like and not n_backwards + n_forwards:
        newest_first = like.newest_first and rows.format == like.format
    minutes = [
        offset // timedelta(minutes=1) for offset, _ in offsets.most_common() if offset is not None
    ]
    closing = Counter(activity for _, activity in last.values())
    passing = tuple(end for end in schema.ends if closing[end] < _FINAL_SHARE * counts[end])
    return replace(
        schema,
        zoned=bool(zoned),
        offsets=like.offsets if like else tuple(minutes),
        newest_first=newest_first,
        as_of=_as_of([now / _NANOSECONDS for now, _ in last.values()], options, schema),
        passing_ends=like.passing_ends if like and options.ends is None else passing,
    )


def _may_be_clock_change(time: datetime, step: int) -> bool:
    """Whether a step back in time is one of under an hour, early on a Sunday in an autumn."""
    day = time.month, time.day
    is_autumn = (10, 25) <= day <= (11, 7) or (4, 1) <= day <= (4, 7)  # north, or south
    is_that_night = is_autumn and time.weekday() == 6 and 1 <= time.hour <= 3
    return time.tzinfo is None and is_that_night and step > -3600 * _NANOSECONDS


def _as_of(last_times: list[float], options: ReadOptions, schema: LogSchema) -> float | None:
    latest = export_time(last_times) if last_times else None
    if (given := options.as_of) is None:
        return latest
    assert isinstance(given, datetime)
    if schema.time_zone and given.tzinfo is None:
        given = given.replace(tzinfo=zone_called(schema.time_zone))
    as_of = instant(given) / _NANOSECONDS
    if latest and latest > as_of + _DAY_SECONDS:  # it may be a date alone, or in another zone
        raise InputError(
            f"--as-of says when the log was exported, and it has events after {given}. "
            "To train on what was known at an earlier date, give that as --before."
        )
    return max(as_of, latest or as_of)


def _with_attributes(
    rows: LogRows, schema: LogSchema, options: ReadOptions, like: LogSchema | None
) -> LogSchema:
    known = {each.name: each for each in like.attributes} if like else {}
    are_unasked = like is None and options.columns is None
    columns = []
    for name in (each.name for each in schema.attributes):
        declared = rows.types.get(rows.header.name(name))
        columns.append(
            (AttributeEvidence(name, declared, known.get(name)), rows.header.positions(name))
        )
    for batch in rows.batches() if columns else ():
        for evidence, positions in columns:
            cells = batch.cells(positions)
            evidence.add(batch.lines, cells)
            if are_unasked:
                evidence.watch_cases(batch.traces, cells)
    kept = [evidence for evidence, _ in columns if not evidence.belongs_to_case]
    marks, is_sure = _decimal_marks(rows, kept, options.decimal)
    attributes = tuple(each.column(rows, marks, schema.times.format) for each in kept)
    for each, column in zip(kept, attributes, strict=True):
        is_open = not is_sure and each.name not in known and len(set(each.n_numbers.values())) == 1
        if is_open and each.two_readings and column.type == "number":
            line, text = each.two_readings
            if "," in text or column.decimal == ",":
                rows.findings.warn(
                    f"{rows.source.place(line)}: {text!r} is read as "
                    f"{read_number(text, str(column.decimal))}. If that is wrong, give "
                    f"--decimal={marks[1]!r}."
                )
    return replace(schema, attributes=attributes)


def _decimal_marks(
    rows: LogRows, columns: list[AttributeEvidence], given: str | None
) -> tuple[list[str], bool]:
    """The marks that the file may have, the likeliest first, and whether anything shows it."""
    if given:
        return [given], True
    counts = {mark: sum(each.n_numbers[mark] for each in columns) for mark in DECIMAL_MARKS}
    # Where 1,234 could be either, go by the separator: `;` is used beside decimal commas.
    has_semicolons = isinstance(rows, TableRows) and rows.table.dialect.separator == ";"
    marks = sorted(",." if has_semicolons else ".,", key=lambda mark: -counts[mark])
    return marks, counts["."] != counts[","]
