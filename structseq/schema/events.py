"""How an event log is read."""

from dataclasses import dataclass, field
from typing import Literal

from structseq.schema import Schema
from structseq.storage import Stored

AttributeType = Literal["category", "number", "boolean", "time"]


@dataclass(frozen=True, kw_only=True)
class TimeSpelling(Stored):
    """How one column writes its times.

    Attributes:
        format: The order of a date's numbers, such as "day-first", or a pattern for `strptime`.
            None if no date depends on it.
        numbers: What a bare number is: seconds since 1970, a spreadsheet's days, or a packed date.
        clock_digits: Of a time of day without separators, whose leading zeros may be lost.
    """

    format: str | None = None
    numbers: Literal["seconds", "days", "packed"] | None = None
    clock_digits: int = 6


@dataclass(frozen=True, kw_only=True)
class AttributeColumn(Stored):
    """A column of attributes.

    Attributes:
        decimal: The decimal mark of its numbers. None in a hint that does not know it.
        missing: Words that stand among its numbers or times, and count as missing values.
    """

    name: str
    type: AttributeType = "category"
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    times: TimeSpelling = field(default_factory=TimeSpelling)


@dataclass(frozen=True, kw_only=True)
class LogSchema(Schema):
    """Columns go by their names, and `A+B` joins two. A hint may leave any of them open.

    Attributes:
        clock: The attribute under which an event has its time: the time's column in training.
        tie_break: A column of numbers that orders the events of one time.
        newest_first: The rows run backwards in time, and so do those of one time.
        missing_ids: Cells such as NULL that stand in the case's column, and name no case.
        zoned: Whether the times are written with their zones.
        time_zone: That of times without one. Others are converted to it.
        offsets: Those of the training times from UTC, in minutes, the commonest first. A time
            with any other is converted to the first, so that an hour of the day keeps its meaning.
        as_of: When the log was exported, in seconds since 1970.
        closed: The column that says whether a case has ended.
        closed_values: Those that mean yes there, if they were named.
        ends: A case whose last activity is none of these is running.
        passing_ends: Those of `ends` that are often followed by more, and so settle nothing.
        unused: The file's other columns.
    """

    case: str | None = None
    activity: str | None = None
    time: str | None = None
    attributes: tuple[AttributeColumn, ...] = ()
    clock: str | None = None
    tie_break: str | None = None
    newest_first: bool = False
    missing_ids: tuple[str, ...] = ()

    times: TimeSpelling = field(default_factory=TimeSpelling)
    zoned: bool = False
    time_zone: str | None = None
    offsets: tuple[int, ...] = ()

    as_of: float | None = None
    closed: str | None = None
    closed_values: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    passing_ends: tuple[str, ...] = ()
    outcome: str | None = None

    unused: tuple[str, ...] = ()
