"""Opening a log of any format."""

import warnings
from collections.abc import Sequence
from typing import Any

from structseq._util.checks import check_choice
from structseq._util.errors import FormatError
from structseq.data.cases import Case
from structseq.formats.detect.dialect import BLANKS
from structseq.formats.detect.headers import role_of
from structseq.formats.events.columns import LogLayout
from structseq.formats.events.frames import cases_of_frame, is_frame
from structseq.formats.events.log import EventLog
from structseq.formats.events.tables import TableLog, header_of
from structseq.formats.events.xes import XesLog, is_xes
from structseq.formats.io.source import Source, open_source
from structseq.formats.io.table import Table
from structseq.formats.tokens.base import Column, head

LOG_FORMATS = (TableLog.format, XesLog.format)


def read_event_log(
    log: Any,
    format: str | None = None,
    *,
    sequence: Column | None = None,
    symbol: Column | None = None,
    time: Column | None = None,
    columns: Sequence[Column] | None = None,
    time_format: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> list[Case]:
    """Read the cases of an event log. Each has its events in order of time, with ties as written.

    Args:
        log: The path of a CSV, TSV, `.xlsx` or XES file, gzipped or not; or a pandas frame.
        format: "events" for a table, or "xes". By default, recognised from the file.
        sequence: The column of the case, by name or by number from 0. Usual names are found.
        symbol: The column of the activity, likewise. "A+B" joins two columns.
        time: The column of the time. A usual name is found if the other two were.
        columns: Those of the attributes. By default none; with XES's names, all of an event's.
        time_format: "day-first", "month-first", or a pattern for `strptime`.
        separator: "tab", "space" or one character. By default, found from the file.
        encoding: By default UTF-8, with or without a byte-order mark.
        skip_bad: Leave out a file's faulty events, rather than raise `FormatError`.
    """
    layout = LogLayout(sequence, symbol, time, columns, time_format)
    if is_frame(log):
        return cases_of_frame(log, layout)
    skipped: list[str] = []
    with open_source(log, encoding) as source:
        opened = open_log(source, format, layout, skipped if skip_bad else None, separator)
        cases = opened.cases()
    if skipped:
        opened.warnings.append(f"Skipped {len(skipped):,} faulty events. The first: {skipped[0]}")
    for warning in opened.warnings:
        warnings.warn(warning, stacklevel=2)
    return cases


def open_log(
    source: Source,
    format: str | None,
    given: LogLayout,
    skipped: list[str] | None,
    separator: str | None,
    trained: LogLayout | None = None,
) -> EventLog:
    if format is not None:
        check_choice("format", format, LOG_FORMATS)
    if format == XesLog.format or (format is None and is_xes(source)):
        return XesLog(source, given, trained, skipped)
    return TableLog(source, given, trained, skipped, separator)


def is_log(source: Source, separator: str | None = None) -> bool:
    """Whether a file is XES, or a table whose header names a case and an activity but no label."""
    if is_xes(source):
        return True
    table = _table_with_separators(source, separator)
    if table is None or "label" in map(role_of, table.header or ()):
        return False
    header = header_of(table)
    return bool(header.usual("sequence") and header.usual("symbol"))


def is_table(source: Source) -> bool:
    """Whether a file's lines are surely rows of cells, and so not sequences of symbols."""
    table = _table_with_separators(source, None)
    if table is None:
        return False
    if table.header or source.is_workbook:
        return True
    lines, dialect = head(source), table.dialect
    # In text, and in a list of symbols, a space follows a comma.
    rows = [line for line in lines if f"{dialect.separator} " not in line]
    n_even = sum(len(dialect.filled(row)) == table.width for row in rows)
    return dialect.is_csv and table.width > 1 and n_even >= max(3, 0.9 * len(lines))


def _table_with_separators(source: Source, separator: str | None) -> Table | None:
    try:
        table = Table(source, separator)
    except FormatError:
        return None
    return None if table.dialect.separator == BLANKS else table
