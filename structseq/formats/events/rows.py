"""A log as columns of text, whatever its format, which can be gone through more than once."""

import pickle
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from structseq._util.errors import FormatError
from structseq.data.findings import Findings
from structseq.formats.events.columns import ColumnNames
from structseq.formats.io.cells import as_name
from structseq.formats.io.columns import JOINER
from structseq.formats.io.source import Source
from structseq.formats.io.table import Table

MAX_CASE_EVENTS = 500_000

_SPOOL_BYTES = 2**23
_MIDNIGHT = re.compile(r"[T ]0?0:00(:00(\.0+)?)?$")  # as a sheet writes a date

Trace = str | int  # what tells a case's rows from others: its name, or its place in an XES file


class RowBatch(NamedTuple):
    """Some rows. A column that it lacks is empty in them, and one that is a string is packed."""

    lines: Sequence[int]
    columns: Mapping[int, Sequence[str]]  # by position
    traces: Sequence[Trace]

    def cells(self, positions: Sequence[int]) -> Sequence[str]:
        """Those of one column, or of a date and a time of day. A time with half missing is ""."""
        first, *others = map(self._column, positions)
        if not others:
            return first
        rows = zip((_MIDNIGHT.sub("", day) for day in first), *others, strict=True)
        return [" ".join(row) if all(row) else "" for row in rows]

    def names(self, positions: Sequence[int]) -> list[str]:
        """The cells as the names of cases or activities."""
        rows = list(zip(*(self.cells([n]) for n in positions), strict=True))
        names = {row: JOINER.join(filter(None, map(as_name, row))) for row in set(rows)}
        return [names[row] for row in rows]

    def packed(self) -> "RowBatch":
        """Each column as one string, if that can be split again. Small strings cost far more."""
        columns = dict(self.columns)
        for position, cells in self.columns.items():
            if (joined := "\0".join(cells)).count("\0") == len(cells) - 1:
                columns[position] = joined
        return self._replace(columns=columns)

    def _column(self, position: int) -> Sequence[str]:
        cells = self.columns.get(position) or [""] * len(self.lines)
        return cells.split("\0") if isinstance(cells, str) else cells


class LogRows(ABC):
    """Any row may bear on how another is read, so all go to a temporary file first.

    Attributes:
        types: The type of a column by its name, where the file declares one.
        sample: The first rows.
        sizes: Once it is loaded, the number of rows of each case, in the order of their first.
        empty_cases: The names of those without rows.
        unread: The batches that were not loaded, since they are still being written.
    """

    format: str
    header: ColumnNames
    types: dict[str, str]
    sample: RowBatch

    def __init__(self, source: Source, findings: Findings) -> None:
        self.source, self.findings = source, findings
        self.sizes = Counter[Trace]()
        self.empty_cases: dict[Trace, str] = {}
        self.unread: Iterator[RowBatch] = iter(())
        self._spool: IO[bytes] = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        self._n_batches = 0

    @abstractmethod
    def load(self, case: str, positions: list[int]) -> None:
        """Read the file, and keep at least these columns."""

    def batches(self) -> Iterator[RowBatch]:
        self._spool.seek(0)
        return (pickle.load(self._spool) for _ in range(self._n_batches))

    def close(self) -> None:
        self._spool.close()

    def _keep(self, batch: RowBatch) -> None:
        self.sizes.update(batch.traces)
        for trace in set(batch.traces):
            if self.sizes[trace] > MAX_CASE_EVENTS:
                raise FormatError(
                    f"{self.source.name}: case {trace!r:.40} has more than the limit of "
                    f"{MAX_CASE_EVENTS:,} events. Split it, or name the column of the case with "
                    "--sequence."
                )
        pickle.dump(batch.packed(), self._spool)
        self._n_batches += 1


class TableRows(LogRows):
    """CSV, TSV, a workbook, Parquet or a frame. A case's rows need not be together or in order."""

    format = "events"

    def __init__(self, table: Table, findings: Findings) -> None:
        source, self.table = table.source, table
        super().__init__(source, findings)
        if not table.width:
            raise FormatError(f"{source.name} has no events")
        for warning in table.warnings:
            findings.warn(warning)
        self.header, self.types = header_of(self.table), source.types
        columns = dict(enumerate(zip(*self.table.sample, strict=True)))
        self.sample = RowBatch(range(len(self.table.sample)), columns, ())  # type: ignore[arg-type]

    def load(self, case: str, positions: list[int]) -> None:
        for batch in self._read(case, positions):
            self._keep(batch)

    def _read(self, case: str, positions: list[int]) -> Iterator[RowBatch]:
        case_positions = self.header.positions(case)
        for lines, columns in self.table.batches(positions, self.findings):
            batch = RowBatch(lines, columns, ())
            yield batch._replace(traces=batch.names(case_positions))


class LiveRows(TableRows):
    """A table that is still being written. Only its first rows are loaded, to be judged by."""

    def load(self, case: str, positions: list[int]) -> None:
        self.unread = self._read(case, positions)
        if first := next(self.unread, None):
            self._keep(first)


def header_of(table: Table) -> ColumnNames:
    return ColumnNames(table.header or table.keys, table.source.name)
