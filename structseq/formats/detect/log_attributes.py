"""The type and the spelling of a log's attribute, from all of its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from structseq.formats.detect.log_columns import is_date
from structseq.formats.detect.times import TimeEvidence
from structseq.formats.events.rows import LogRows, Trace
from structseq.formats.events.values import (
    BOOLEANS,
    DECIMAL_MARKS,
    are_plain_numbers,
    read_number,
)
from structseq.formats.io.cells import is_blank
from structseq.schema.events import AttributeColumn, AttributeType, TimeSpelling

_MOST_STRAYS = 20  # distinct words among numbers or times
_STRAY_SHARE = 0.25  # of the distinct cells
_CASES_WATCHED = 20_000
_TWO_READINGS = re.compile(r"^[^.\n]*+\.\d{3}$", re.M)  # as 1.250 has


class AttributeEvidence:
    """What the cells of one column show, in bounded memory.

    Args:
        declared: Its type, if the file has types.
        known: The column as a model has it, which then decides the type.
    """

    def __init__(self, name: str, declared: str | None, known: AttributeColumn | None) -> None:
        self.name, self._declared, self._known = name, declared, known
        is_resource = name.lower().startswith("org:")
        self._type = known.type if known else "category" if is_resource else declared
        self._n_texts = self._n_booleans = self._n_dates = 0  # distinct ones, batch by batch
        self.n_numbers = Counter[str]()  # by the decimal mark
        self.two_readings: tuple[int, str] | None = None  # such as 1,250, and its line
        self._strays: dict[str, int] = {}  # neither numbers nor dates, with their first lines
        self._has_codes = False
        self._times = TimeEvidence()
        self._of_case: dict[Trace, str] | None = {}  # until one has two values
        self._is_repeated = False

    @property
    def belongs_to_case(self) -> bool:
        """Whether the events of a case repeat one value, and never have another."""
        return self._of_case is not None and self._is_repeated

    def watch_cases(self, traces: Sequence[Trace], cells: Sequence[str]) -> None:
        if (of_case := self._of_case) is None:
            return
        for trace, cell in zip(traces, cells, strict=True):
            if trace not in of_case:
                if len(of_case) < _CASES_WATCHED and not is_blank(cell):
                    of_case[trace] = cell
            elif of_case[trace] == cell:
                self._is_repeated = True
            elif not is_blank(cell):
                self._of_case = None
                return

    def add(self, lines: Sequence[int], cells: Sequence[str]) -> None:
        if self._type in ("category", "boolean"):
            return
        texts = set(cells) - {""}
        if self._type != "time" and are_plain_numbers(texts):
            doubtful = set(_TWO_READINGS.findall(joined := "\n".join(texts)))
            n_plain, n_points = len(texts) - len(doubtful), joined.count(".") - len(doubtful)
            self._n_texts += n_plain
            self.n_numbers.update({".": n_plain, ",": n_plain - n_points})
            texts = doubtful
        for line, text in zip(lines, cells, strict=True) if texts else ():
            if text in texts and not is_blank(text):
                texts.remove(text)
                self._add_text(line, text)
        if self._type in (None, "text") and len(self._strays) > _MOST_STRAYS:
            self._type = "category"

    def _add_text(self, line: int, text: str) -> None:
        self._n_texts += 1
        point, comma = numbers = [read_number(text, mark) for mark in DECIMAL_MARKS]
        if self._type != "time" and numbers != [None, None]:
            self.n_numbers["."] += point is not None
            self.n_numbers[","] += comma is not None
            if None not in numbers and point != comma:
                self.two_readings = self.two_readings or (line, text)
        elif self._type == "time" or is_date(text):
            self._n_dates += 1
            self._times.add([line], [text])
        else:
            self._n_booleans += text.lower() in BOOLEANS
            self._has_codes |= text.isdigit()  # such as 007
            if len(self._strays) <= _MOST_STRAYS:
                self._strays.setdefault(text, line)

    def column(self, rows: LogRows, marks: Sequence[str], order: str | None) -> AttributeColumn:
        """The column as it is to be read.

        Args:
            marks: The decimal marks that the file may have, the likeliest first.
            order: That of the dates in the log's own times.
        """
        known = self._known or AttributeColumn(name=self.name, type=self._found_type())
        column = replace(known, decimal=known.decimal or marks[0])
        if column.type == "number":
            if self._declared == "number":
                marks = "."
            elif known.decimal and known.decimal in marks:
                marks = [known.decimal, *marks]
            column = replace(column, decimal=max(marks, key=self.n_numbers.__getitem__))
        elif column.type == "time":
            like = known.times if known.times.format else TimeSpelling(format=order)
            column = replace(column, times=self._times.spelling(None, like, rows.source.place))
        if self._known or self._declared == "number" or column.type not in ("number", "time"):
            return column
        if self._strays:
            text, line = next(iter(self._strays.items()))
            rows.findings.warn(
                f"{rows.source.place(line)}: {self.name!r} holds {column.type}s, so "
                f"{text[:40]!r} counts as a missing one."
            )
        return replace(column, missing=tuple(self._strays))

    def _found_type(self) -> AttributeType:
        if self._type not in (None, "text"):
            return self._type  # type: ignore[return-value]
        enough = max(1, (1 - _STRAY_SHARE) * self._n_texts)
        if self._n_booleans == self._n_texts > 0:
            return "boolean"
        if self._n_dates >= enough and not self.n_numbers.total():
            return "time"
        is_number = max(self.n_numbers.values(), default=0) >= enough
        return "number" if is_number and not self._has_codes else "category"
