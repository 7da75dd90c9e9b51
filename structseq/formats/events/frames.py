"""Logs as pandas frames, with a row for each event. Nothing here imports pandas."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any

from structseq._util.errors import FormatError
from structseq.data.cases import Case
from structseq.formats.events.columns import Header, LogLayout
from structseq.formats.events.log import LoggedEvent, make_case
from structseq.formats.events.numbers import as_name
from structseq.formats.events.times import AmbiguousTimes, BadTime, TimeColumn


def is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def cases_of_frame(frame: Any, layout: LogLayout) -> list[Case]:
    """The cases in the order of their first rows.

    Activities become strings, as they are in a file. Attributes keep the types that they have.
    """
    header = Header(list(map(str, frame.columns)), "the frame")
    layout = header.complete(layout)

    def column(name: Any, joint: str = "+", tidy: Callable[[Any], Any] | None = None) -> list[Any]:
        parts = [_values(frame.iloc[:, position], tidy) for position in header.positions(name)]
        if len(parts) == 1:
            return parts[0]
        rows = zip(*parts, strict=True)
        return [None if None in row else joint.join(map(str, row)) for row in rows]

    names, symbols = column(layout.sequence, tidy=_name), column(layout.symbol, tidy=_name)
    _refuse_missing(names, "case")
    _refuse_missing(symbols, "activity")
    times: list[Any] = [None] * len(names)
    if layout.time is not None:
        times = _as_times(column(layout.time, " "), layout.time_format)
    columns = {str(name): column(name) for name in layout.columns or ()}
    events = defaultdict(list)
    for row, (name, symbol, time) in enumerate(zip(names, symbols, times, strict=True)):
        attributes = {key: values[row] for key, values in columns.items()}
        events[name].append(LoggedEvent(symbol, time, attributes))
    return [make_case(name, its, layout.time) for name, its in events.items()]


def _name(value: Any) -> str | None:
    return as_name(str(value)) or None


def _values(series: Any, tidy: Callable[[Any], Any] | None) -> list[Any]:
    """Python's values, with None for a missing one."""
    values = series.tolist() if tidy is None else map(tidy, series.tolist())
    pairs = zip(values, series.isna().tolist(), strict=True)
    return [None if is_missing else value for value, is_missing in pairs]


def _as_times(values: list[Any], time_format: str | None) -> list[datetime]:
    _refuse_missing(values, "time")
    if all(isinstance(value, datetime) for value in values):
        return values
    column, texts = TimeColumn(time_format), [str(value).strip() for value in values]
    try:
        column.study(enumerate(texts))
    except AmbiguousTimes as doubt:
        raise _error(doubt.line, doubt.problem) from None
    times = []
    for row, text in enumerate(texts):
        try:
            times.append(column.read(text))
        except BadTime as fault:
            raise _error(row, f"{fault}.") from None
    return times


def _refuse_missing(values: list[Any], what: str) -> None:
    for row, value in enumerate(values):
        if value is None:
            raise _error(row, f"this event has no {what}. Fill it in, or drop the row.")


def _error(row: int, problem: str) -> FormatError:
    return FormatError(f"frame.iloc[{row}]: {problem}")
