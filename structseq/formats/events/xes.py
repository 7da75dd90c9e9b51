"""XES (IEEE 1849): a `log` of `trace`s of `event`s, whose children are typed attributes."""

import re
from collections import defaultdict

from structseq._util.errors import FormatError
from structseq.data.findings import Findings
from structseq.formats.events.columns import (
    CASE_PREFIX,
    XES_ACTIVITY,
    XES_CASE,
    XES_TIME,
    ColumnNames,
)
from structseq.formats.events.rows import LogRows, RowBatch
from structseq.formats.io.cells import as_name
from structseq.formats.io.markup import Element, XmlFile
from structseq.formats.io.source import Source, head
from structseq.schema.dialect import MAX_COLUMNS

_OPENING = re.compile(r"\s*+(?:(?><\?.*?\?>|<!--.*?-->|<!DOCTYPE.*?>)\s*+)*+<(\w+:)?log[\s>]", re.S)
# Lists and containers are left out.
_TYPES = {
    "string": "category",
    "id": "category",
    "boolean": "boolean",
    "int": "number",
    "float": "number",
    "date": "time",
}
_BATCH_CELLS = 100_000


def is_xes(source: Source) -> bool:
    return source.suffix == ".xes" or bool(_OPENING.match("\n".join(head(source))))


class XesRows(LogRows):
    """The log as pm4py's table: a column for each key, and `case:KEY` for each of a trace's.

    Its columns are known only at its end, so it is read at once.
    """

    format = "xes"

    def __init__(self, source: Source, findings: Findings) -> None:
        super().__init__(source, findings)
        self.types = {}
        self._positions = {XES_CASE: 0, XES_ACTIVITY: 1}
        self._defaults: dict[str, dict[int, str]] = {"trace": {}, "event": {}}
        self._waiting: list[tuple[int, int, dict[int, str]]] = []  # line, trace, cells
        for element in XmlFile(source, keeps_text=False):
            if element.name == "trace":
                self._add_trace(element)
            elif element.name == "global":
                self._add_defaults(element)
            elif element.name == "event":  # IEEE 1849 allows it, for a log that has no cases yet
                problem = "this event is outside any trace, so it has no case"
                findings.fault(source.place(element.line), problem)
        self._flush()
        self.header = ColumnNames(list(self._positions), source.name)
        self.sample = next(self.batches())

    def load(self, case: str, positions: list[int]) -> None:
        if not case.startswith(CASE_PREFIX):
            raise FormatError(
                f"in XES a case is a trace, so --sequence must name a trace's attribute, such as "
                f"{XES_CASE}, and not {case!r}. It can be left out."
            )

    def _add_defaults(self, element: Element) -> None:
        """A `global` gives what an element has if it does not say. No time or name is made up."""
        scope = "trace" if element.attributes.get("scope") == "trace" else "event"
        element.content = [
            child
            for child in element.children
            if child.attributes.get("key") != (XES_ACTIVITY if scope == "trace" else XES_TIME)
        ]
        self._defaults[scope] |= self._cells(element, CASE_PREFIX if scope == "trace" else "")

    def _add_trace(self, trace: Element) -> None:
        number = len(self.sizes)
        self.sizes[number] = 0
        shared = {0: str(number + 1)} | self._defaults["trace"] | self._cells(trace, CASE_PREFIX)
        events = [child for child in trace.children if child.name == "event"]
        if not events:
            self.empty_cases[number] = as_name(shared[0])
        for event in events:
            cells = self._defaults["event"] | self._cells(event, "") | shared
            self._waiting.append((event.line, number, cells))
            if len(self._waiting) * len(self._positions) >= _BATCH_CELLS:
                self._flush()

    def _cells(self, element: Element, prefix: str) -> dict[int, str]:
        cells = {}
        for child in element.children:
            if child.name in _TYPES and (text := child.attributes.get("value", "").strip()):
                key = prefix + child.attributes.get("key", "")
                cells[self._positions.setdefault(key, len(self._positions))] = text
                if self.types.setdefault(key, _TYPES[child.name]) != _TYPES[child.name]:
                    self.types[key] = "text"  # as pandas writes NaN among strings
        if len(self._positions) > MAX_COLUMNS:
            problem = f"the log has more than the limit of {MAX_COLUMNS:,} keys"
            raise self.source.error(element.line, problem)
        return cells

    def _flush(self) -> None:
        n_rows = len(self._waiting)
        columns: dict[int, list[str]] = defaultdict(lambda: [""] * n_rows)
        for row, (_, _, cells) in enumerate(self._waiting):
            for position, text in cells.items():
                columns[position][row] = text
        lines, traces = ([each[n] for each in self._waiting] for n in (0, 1))
        self._keep(RowBatch(lines, dict(columns), traces))  # type: ignore[arg-type]
        self._waiting = []
