"""The names of a log's columns."""

from collections import Counter

from structseq._util.errors import FormatError
from structseq.formats.io.columns import JOINER, find_columns
from structseq.schema import Column

# XES's keys. pm4py gives its columns the same names, with a prefix for those of the case.
CASE_PREFIX = "case:"
XES_CASE, XES_ACTIVITY, XES_TIME = "case:concept:name", "concept:name", "time:timestamp"


class ColumnNames:
    """The names of a log's columns. Those of a table without a header are their numbers."""

    def __init__(self, names: list[str], log_name: str) -> None:
        self.names, self.log_name = names, log_name
        counts = Counter(names)
        self._unique = {name: n for n, name in enumerate(names) if name and counts[name] == 1}

    def positions(self, column: Column) -> tuple[int, ...]:
        """Where a column is. `A+B` joins two, such as a date and a time of day."""
        for name in column, f"{CASE_PREFIX}{column}":
            if name in self._unique:
                return (self._unique[str(name)],)
        return find_columns(column, self.names, self.log_name)

    def has(self, column: Column) -> bool:
        try:
            return bool(self.positions(column))
        except FormatError:
            return False

    def name(self, column: Column) -> str:
        """What a schema calls the column: its name if no other has that, or else its number."""
        positions = self.positions(column)
        return JOINER.join(
            self.names[n] if self.names[n] in self._unique else str(n) for n in positions
        )
