"""Logs with a row for each event: CSV, TSV and workbooks."""

import pickle
import re
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from structseq._util.errors import FormatError
from structseq.data.cases import Case
from structseq.formats.events.columns import Header, LogLayout
from structseq.formats.events.log import EventLog, LoggedEvent, make_case
from structseq.formats.events.numbers import as_name, count_numbers, is_missing_number, read_number
from structseq.formats.events.times import AmbiguousTimes, BadTime, TimeColumn
from structseq.formats.io.source import Source
from structseq.formats.io.table import Table

_BATCH_ROWS = 5_000
_SPOOL_BYTES = 2**23
_DATE = re.compile(r"\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4}")
_NAMES_TRIED = 3
_MOSTLY = 0.75


class _Row(NamedTuple):
    """The cells of one event that the layout asks for."""

    line: int
    case: str
    symbol: str
    time: str
    values: list[str]


class _BadNumber(Exception):
    pass


class TableLog(EventLog):
    """The rows of a case need be neither together nor in order."""

    format = "events"

    def __init__(
        self,
        source: Source,
        given: LogLayout,
        trained: LogLayout | None,
        skipped: list[str] | None,
        separator: str | None,
    ) -> None:
        super().__init__(source, given, trained, skipped)
        self._table = _open_table(
            source, separator, given.header_names + self._trained.header_names
        )
        if not self._table.width:
            raise FormatError(f"{source.name} has no events")
        self._header = header_of(self._table)
        self.layout = self._header.complete(self._header.like(trained, given) if trained else given)
        used = {n for column in self.layout.names for n in self._positions(column)}
        self.warnings += self._table.warnings
        self.unused = [name for n, name in enumerate(self._header.names) if name and n not in used]
        if self.layout.time is None and (time := self._header.usual("time")) and not trained:
            self.warnings.append(
                f"{source.name}: events are taken in the order of their rows. To order them by "
                f"{time!r}, and to learn from the times, give --time."
            )
        self._times = TimeColumn(self.layout.time_format)
        self._readers: dict[str, Callable[[str], Any]] = {}  # of the attributes, once settled

    def _batches(self, whole: bool) -> Iterator[list[Case]]:
        if whole:  # then every cell has a say in how its column is read
            by_case: dict[str, list[_Row]] = defaultdict(list)
            for row in self._rows():
                by_case[row.case].append(row)
            yield self._convert(list(by_case.values()))
            return
        batch, n_rows = [], 0
        for rows in self._rows_by_case():
            batch.append(rows)
            n_rows += len(rows)
            if n_rows >= _BATCH_ROWS:
                yield self._convert(batch)
                batch, n_rows = [], 0
        yield self._convert(batch)

    def _rows_by_case(self) -> Iterator[list[_Row]]:
        """The rows of each case. Any line may add to any case, so the rows first go to disk."""
        last_lines: dict[str, int] = {}
        with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
            unread, n_chunks = self._rows(), 0
            while chunk := list(islice(unread, _BATCH_ROWS)):
                last_lines.update((row.case, row.line) for row in chunk)
                self._study_times(chunk, is_last=False)
                pickle.dump(chunk, spool)
                n_chunks += 1
            spool.seek(0)
            waiting: OrderedDict[str, list[_Row]] = OrderedDict()
            for _ in range(n_chunks):
                for row in pickle.load(spool):
                    waiting.setdefault(row.case, []).append(row)
                    while waiting and last_lines[next(iter(waiting))] <= row.line:
                        yield waiting.popitem(last=False)[1]

    def _rows(self) -> Iterator[_Row]:
        layout = self.layout
        case = self._cell(layout.sequence, "+", as_name)
        symbol = self._cell(layout.symbol, "+", as_name)
        time = self._cell(layout.time, " ")
        values = [self._cell(column, "+") for column in layout.columns or ()]
        for line, cells in self._table.rows(self.skipped):
            row = _Row(
                line=line,
                case=case(cells),
                symbol=sys.intern(symbol(cells).replace("\N{NO-BREAK SPACE}", " ")),
                time=time(cells),
                values=[value(cells) for value in values],
            )
            if row.case and row.symbol and (row.time or layout.time is None):
                yield row
            else:
                empty = "case" if not row.case else "activity" if not row.symbol else "time"
                self.source.fault(line, f"this event has no {empty}", self.skipped)

    def _positions(self, column: Any) -> list[int]:
        return [] if column is None else self._header.positions(column)

    def _cell(
        self, column: Any, joint: str, tidy: Callable[[str], str] = str.strip
    ) -> Callable[[list[str]], str]:
        positions = self._positions(column)
        if len(positions) == 1:
            return lambda cells: tidy(cells[positions[0]])
        return lambda cells: joint.join(filter(None, (tidy(cells[n]) for n in positions)))

    def _convert(self, cases: list[list[_Row]]) -> list[Case]:
        rows = sorted((row for rows in cases for row in rows), key=lambda row: row.line)
        self._study_times(rows, is_last=True)
        names = list(map(self._key, self.layout.columns or ()))
        readers = [
            self._reader(name, [(row.line, row.values[n]) for row in rows])
            for n, name in enumerate(names)
        ]
        events: dict[str, list[LoggedEvent]] = {rows[0].case: [] for rows in cases}
        for row in rows:
            try:
                time = self._times.read(row.time) if row.time else None
                values = zip(names, readers, row.values, strict=True)
                attributes = {name: read(text) for name, read, text in values if text}
            except (BadTime, _BadNumber) as fault:
                self.source.fault(row.line, str(fault), self.skipped)
            else:
                events[row.case].append(LoggedEvent(row.symbol, time, attributes))
        time_key = self._trained.time or self.layout.time
        return [make_case(name, its, time_key) for name, its in events.items() if its]

    def _study_times(self, rows: list[_Row], is_last: bool) -> None:
        """Until `is_last`, later rows may yet settle what these leave open."""
        try:
            self._times.study((row.line, row.time) for row in rows)
        except AmbiguousTimes as doubt:
            if is_last:
                raise self.source.error(doubt.line, doubt.problem) from None
        self.layout = replace(self.layout, time_format=self._times.time_format)

    def _reader(self, name: str, cells: list[tuple[int, str]]) -> Callable[[str], Any]:
        """How to read an attribute. Its first cells that hold something decide."""
        if name not in self._readers:
            cells = [(line, text) for line, text in cells if not is_missing_number(text)]
            if not cells:
                return _unless_missing(str)
            if all(_DATE.match(text) for _, text in cells):
                self._readers[name] = self._time_reader(cells)
            elif name in (self._trained.columns or ()) and name not in self._trained.numbers:
                self._readers[name] = sys.intern  # categories, even if these ones are digits
            else:
                self._readers[name] = self._number_reader(name, cells) or sys.intern
        return self._readers[name]

    def _time_reader(self, cells: list[tuple[int, str]]) -> Callable[[str], Any]:
        time_format = self._times.time_format
        times = TimeColumn(None if "%" in str(time_format) else time_format)
        try:
            times.study(cells)
        except AmbiguousTimes as doubt:
            raise self.source.error(doubt.line, doubt.problem) from None
        return _unless_missing(times.read)

    def _number_reader(
        self, name: str, cells: list[tuple[int, str]]
    ) -> Callable[[str], Any] | None:
        """None if the column holds categories."""
        texts = {text for _, text in cells}
        counts = count_numbers(texts)
        # Where 1,234 could be either, go by the separator: `;` is used beside decimal commas.
        marks = ",." if self._table.dialect.separator == ";" else ".,"
        mark = max(marks, key=counts.__getitem__)
        if name not in self.layout.numbers:
            if counts[mark] < len(texts):
                if counts[mark] >= _MOSTLY * len(texts):
                    line, text = next(cell for cell in cells if read_number(cell[1], mark) is None)
                    self._warn(line, f"{text[:40]!r} is no number, so {name!r} holds categories")
                return None
            self.layout = replace(self.layout, numbers=[*self.layout.numbers, name])
        if counts["."] == counts[","]:
            for line, text in cells:
                if read_number(text, ".") != (number := read_number(text, ",")) and number:
                    self._warn(line, f"{text!r} is read as {read_number(text, mark)}")
                    break

        def read(text: str) -> float:
            number = read_number(text, mark)
            if number is None:
                raise _BadNumber(f"{name!r} holds numbers, and {text[:40]!r} is not one")
            return number

        return _unless_missing(read)

    def _warn(self, line: int, problem: str) -> None:
        self.warnings.append(str(self.source.error(line, f"{problem}.")))


def _open_table(source: Source, separator: str | None, names: list[str]) -> Table:
    """Any one of the names shows the header, so that the others can be reported as missing."""
    table = Table(source, separator, names)
    for name in names[:_NAMES_TRIED]:
        if table.header is None:
            table = Table(source, separator, [name])
    return table


def header_of(table: Table) -> Header:
    names = table.header or list(map(str, range(table.width)))
    return Header(names, table.source.name)


def _unless_missing(read: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: None if is_missing_number(text) else read(text)
