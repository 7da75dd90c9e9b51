"""Opening a log of any format."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from structseq._util.checks import check_choice
from structseq._util.errors import FormatError
from structseq.data.cases import Case
from structseq.data.findings import Findings
from structseq.formats.detect.headers import role_of
from structseq.formats.detect.log_columns import usual_columns
from structseq.formats.detect.logs import detect_log
from structseq.formats.events.columns import ColumnNames
from structseq.formats.events.parsing import EventRow, LogParser
from structseq.formats.events.rows import LiveRows, LogRows, TableRows, header_of
from structseq.formats.events.times import check_time_format
from structseq.formats.events.xes import XesRows, is_xes
from structseq.formats.io.columns import names_among
from structseq.formats.io.source import Source, head, open_source
from structseq.formats.io.table import Table
from structseq.formats.options import ReadOptions
from structseq.schema import Column
from structseq.schema.dialect import BLANKS
from structseq.schema.events import LogSchema

LOG_FORMATS = (TableRows.format, XesRows.format)

_NAMES_TRIED = 3


def read_event_log(
    log: Any,
    format: str | None = None,
    *,
    sequence: Column | None = None,
    symbol: Column | None = None,
    time: Column | None = None,
    columns: Sequence[Column] | None = None,
    time_format: str | None = None,
    time_zone: str | None = None,
    decimal: str | None = None,
    closed: Column | None = None,
    ends: Sequence[str] | None = None,
    as_of: datetime | str | None = None,
    outcome: Column | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> list[Case]:
    """Read the cases of an event log. Each has its events in order of time.

    Args:
        log: The path of a CSV, TSV, `.xlsx`, Parquet or XES file, gzipped or not; a pandas frame;
            or a list of dicts.
        format: "events" for a table, or "xes". By default, recognised from the file.
        sequence: The column of the case, by name or by number from 0. Usual names are found.
        symbol: The column of the activity, likewise. "A+B" joins two columns.
        time: The column of the time, likewise, or "" for none.
        columns: Those of the attributes. By default none; with XES's names, those of an event
            that vary within a case.
        time_format: "day-first", "month-first", "year-first", or a pattern for `strptime`.
        time_zone: That of times that are written without one, such as "Europe/Berlin".
        decimal: The decimal mark, "." or ",", for numbers that do not show it.
        closed: The column that says whether a case has ended, or "COLUMN=A,B" with the values
            that mean so.
        ends: In place of `closed`, the activities with which a case can end.
        as_of: When the log was exported. By default, the time of its last event.
        outcome: The column that holds how each case turned out.
        separator: "tab", "space" or one character. By default, found from the file.
        encoding: By default UTF-8, with or without a byte-order mark.
        skip_bad: Leave out a file's faulty events, rather than raise `FormatError`.
    """
    options = ReadOptions(
        format=format,
        sequence=sequence,
        symbol=symbol,
        time=time,
        columns=[""] if columns is not None and not len(columns) else columns,
        time_format=time_format,
        time_zone=time_zone,
        decimal=decimal,
        closed=closed,
        ends=ends,
        as_of=as_of,
        outcome=outcome,
        separator=separator,
        encoding=encoding,
        skip_bad=skip_bad,
    )
    return read_log(log, options)


def read_log(data: Any, options: ReadOptions, like: LogSchema | None = None) -> list[Case]:
    """All the cases of a file or a frame. What is found on the way is given as warnings."""
    with open_source(data, options.encoding) as source:
        log = EventLog(source, options, like)
        cases = list(log.cases())
    log.findings.report()
    return cases


class EventLog:
    """A log whose schema is settled. Its cases or its events can be gone through once.

    Args:
        like: What a model knows of its input.
        live: Judge a table by its first rows, since the others are still being written.
    """

    def __init__(
        self, source: Source, options: ReadOptions, like: LogSchema | None, live: bool = False
    ) -> None:
        check_time_format(options.time_format)
        if options.format is not None:
            check_choice("format", options.format, LOG_FORMATS)
        self.name, self.findings = source.name, Findings(options.skip_bad)
        self.rows: LogRows
        if options.format == XesRows.format or (options.format is None and is_xes(source)):
            self.rows = XesRows(source, self.findings)
        else:
            table = _open_table(source, options.separator, _header_names(options, like))
            self.rows = (LiveRows if live else TableRows)(table, self.findings)
        self.schema = detect_log(self.rows, options, like)
        self.parser = LogParser(self.rows, self.schema)

    def cases(self) -> Iterator[Case]:
        n_events = 0
        for case in self.parser.cases():
            n_events += len(case)
            yield case
        self._finish(n_events)

    def events(self) -> Iterator[list[EventRow]]:
        """In the order of the file, some at a time."""
        n_events = 0
        for batch in chain(self.rows.batches(), self.rows.unread):
            events = self.parser.events(batch)
            n_events += len(events)
            yield events
        self._finish(n_events)

    def _finish(self, n_events: int) -> None:
        self.rows.close()
        self.findings.check_skipped(self.name, n_events)


def _open_table(source: Source, separator: str | None, names: list[str]) -> Table:
    """Any one of the names, or a usual one, shows the header. Others may then be found missing."""
    table = Table(source, separator, names)
    first_row = ColumnNames(table.header or next(iter(table.sample), []), source.name)
    are_cells = table.dialect.separator != BLANKS  # between blanks, `event` may be a token
    usual = usual_columns(first_row, "activity")[:1] if are_cells and table.width > 1 else []
    has_partner = usual_columns(first_row, "case") or usual_columns(first_row, "time")
    for name in [*names[:_NAMES_TRIED], *(usual if has_partner else [])]:
        if table.header is None or table.warnings:
            table = Table(source, separator, [name])
    return table


def _header_names(options: ReadOptions, like: LogSchema | None) -> list[str]:
    """Names by which to know the header."""
    columns = [options.sequence, options.symbol, options.time, *(options.columns or ())]
    if like:
        columns += [like.case, like.activity, like.time, *(each.name for each in like.attributes)]
    return names_among(columns)


def is_log(source: Source, separator: str | None = None) -> bool:
    """Whether a file is XES, or a table whose header names an activity, and a case or a time.

    Beside a column of labels, only a time shows that the rows are events and not tokens.
    """
    if is_xes(source):
        return True
    table = _table_with_separators(source, separator)
    if table is None:
        return False
    header, roles = header_of(table), set(map(role_of, table.header or ()))
    if not usual_columns(header, "activity"):
        return False
    if usual_columns(header, "case") and "label" not in roles:
        return True
    return bool(usual_columns(header, "time")) and not {"label", "word"} <= roles


def is_table(source: Source) -> bool:
    """Whether a file's lines are surely rows of cells, and so not sequences of symbols."""
    table = _table_with_separators(source, None)
    if table is None:
        return False
    if table.header or source.is_sheet:
        return True
    lines, dialect = head(source), table.dialect
    # In text, and in a list of symbols, a space follows a comma.
    rows = [line for line in lines if f"{dialect.separator} " not in line]
    n_even = sum(len(dialect.filled(row)) == table.width for row in rows)
    return dialect.is_csv and table.width > 1 and n_even >= max(3, 0.9 * len(lines))


def _table_with_separators(source: Source, separator: str | None) -> Table | None:
    try:
        table = _open_table(source, separator, [])
    except FormatError:
        return None
    return None if table.dialect.separator == BLANKS else table
