"""Which columns of a log hold the case, the activity, the time and the attributes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from structseq._util.checks import suggest
from structseq._util.errors import FormatError, InputTypeError
from structseq.formats.detect.headers import columns_called, plain_name
from structseq.formats.events.times import check_time_format
from structseq.formats.tokens.base import Column

# XES's keys. pm4py gives its columns the same names, with a prefix for those of the case.
CASE_PREFIX = "case:"
XES_CASE, XES_ACTIVITY, XES_TIME = "case:concept:name", "concept:name", "time:timestamp"

# For each role, patterns of plain names, the surest first.
_USUAL_NAMES = {
    "sequence": ["caseconceptname", "(case|trace)(id|key|no|number)?", "session(id)?"],
    "symbol": ["conceptname", "activity(name)?", "activityid", "(event|action|task)(name|type)?"],
    "time": [
        "timetimestamp",
        "(event)?(timestamp|datetime)",
        "(complete|completion|end)(time|timestamp)",
        r"(event)?time|date",
        "start(time|timestamp)",
    ],
}
_HOLDS = {"sequence": "case", "symbol": "activity", "time": "time"}


@dataclass(frozen=True)
class LogLayout:
    """How to read a log. What is None is found from the file. A model keeps it as `input_`."""

    sequence: Column | None = None
    symbol: Column | None = None
    time: Column | None = None
    columns: Sequence[Column] | None = None
    time_format: str | None = None
    numbers: list[str] = field(default_factory=list)  # the columns that must hold numbers

    def __post_init__(self) -> None:
        check_time_format(self.time_format)
        if isinstance(self.columns, str | int):
            raise InputTypeError(f"columns must be a list of columns, not {self.columns!r}")

    @property
    def names(self) -> list[Any]:
        """The columns that are asked for."""
        given = [self.sequence, self.symbol, self.time, *(self.columns or ())]
        return [column for column in given if column not in (None, "")]

    @property
    def header_names(self) -> list[str]:
        """Names by which to know the header."""
        parts = [part for column in self.names for part in _parts(column)]
        return [part for part in parts if isinstance(part, str) and not part.isdigit()]


class Header:
    """The names of a log's columns. Those of a table without a header are their numbers."""

    def __init__(self, names: list[str], log_name: str) -> None:
        self.names, self._log_name = names, log_name

    def has(self, column: Column) -> bool:
        return bool(self._find(column)) or all(map(self._find, _parts(column)))

    def positions(self, column: Column) -> list[int]:
        """Where a column is. `A+B` joins two, such as a date and a time of day."""
        parts = [column] if self._find(column) else _parts(column)
        return [self._position(part) for part in parts]

    def name(self, column: Column) -> str:
        return "+".join(self.names[n] or str(n) for n in self.positions(column))

    def usual(self, role: str) -> str | None:
        """The column whose name says that it has this role."""
        if role == "time" and self.has("date+time"):
            return "date+time"
        for pattern in _USUAL_NAMES[role]:
            for name in self.names:
                if re.fullmatch(pattern, plain_name(name)):
                    return name
        return None

    def complete(self, given: LogLayout) -> LogLayout:
        """The layout with every column under its own name, and the usual ones filled in.

        Whoever names the case or the activity names the time too, unless the names are XES's.
        Only there do the names tell an event's attributes from its case's. The latter may give
        the future away, as a `variant` does, so attributes are otherwise never taken unasked.
        """
        sequence = self._required("sequence", given.sequence)
        symbol = self._required("symbol", given.symbol)
        if sequence == symbol:
            raise FormatError(f"the case and the activity are both the column {symbol!r}")
        time = given.time
        if time is None and (sequence == XES_CASE or given.sequence is given.symbol is None):
            time = self.usual("time")
        time = None if time is None else self.name(time)
        columns = given.columns
        if columns is None:
            columns = [name for name in self.names if sequence == XES_CASE and is_event_key(name)]
        names = dict.fromkeys(self.name(column) for column in columns if column != "")
        columns = [name for name in names if name not in (sequence, symbol, time)]
        return replace(given, sequence=sequence, symbol=symbol, time=time, columns=columns)

    def like(self, trained: LogLayout, given: LogLayout) -> LogLayout:
        """What is given, and otherwise the columns that a model was trained with."""
        sequence = self._same("sequence", given.sequence, trained.sequence)
        symbol = self._same("symbol", given.symbol, trained.symbol)
        time = given.time
        if time is None and trained.time is not None:
            time = self._same("time", None, trained.time)
        columns = given.columns
        if columns is None:
            columns = trained.columns or []
            for column in columns:
                if not self.has(column):
                    raise FormatError(
                        f"{self._log_name} has no column {column!r}, which the model was trained "
                        "with. To do without it, name those that are there with --columns, or "
                        "give --columns ''."
                    )
        time_format = given.time_format or trained.time_format
        return LogLayout(sequence, symbol, time, columns, time_format, trained.numbers)

    def _same(self, role: str, given: Column | None, trained: Column | None) -> str:
        if given is None and trained is not None and self.has(trained):
            return self.name(trained)
        return self._required(role, given)

    def _required(self, role: str, column: Column | None) -> str:
        if column is None:
            column = self.usual(role)
        if column is None:
            raise FormatError(
                f"which column of {self._log_name} holds the {_HOLDS[role]}? Name it with "
                f"--{role}. The columns are: {', '.join(self.names[:50])}."
            )
        return self.name(column)

    def _find(self, column: Column) -> list[int]:
        width = len(self.names)
        if isinstance(column, int):
            return [column % width] if -width <= column < width else []
        if found := columns_called(column, self.names):
            return found
        return self._find(int(column)) if re.fullmatch(r"[0-9]{1,9}", column) else []

    def _position(self, column: Column) -> int:
        found = self._find(column)
        if not found:
            advice = suggest(column, self.names[:50])
            raise FormatError(f"{self._log_name} has no column {column!r}. {advice}")
        if len(found) > 1:
            raise FormatError(
                f"{self._log_name} has {len(found)} columns called {column!r}. Rename all but one."
            )
        return found[0]


def is_event_key(name: str) -> bool:
    """Whether a name of XES's or pm4py's is that of an event's attribute."""
    return bool(name) and not name.startswith((CASE_PREFIX, "@@", "Unnamed: "))


def _parts(column: Column) -> list[Column]:
    return [*column.split("+")] if isinstance(column, str) else [column]
