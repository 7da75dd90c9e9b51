"""How a column spells its times, from all of its cells."""

import math
from collections.abc import Callable, Iterable
from datetime import date

from structseq._util.errors import FormatError
from structseq.formats.events import times
from structseq.formats.events.times import ORDERS, YEAR_FIRST, DateNumbers
from structseq.schema.events import TimeSpelling

_SHEET_DAYS = 20_000, 80_000  # 1954 to 2119, in a spreadsheet's count of days
_YEAR_DAYS = 365
# A date with its year and day swapped makes a log far longer. Years usually come last.
_SWAPPED_SPAN = {"year first": 10.0, "year last": 1.5}


class TimeEvidence:
    """What the cells of one column show. It holds no more than their distinct dates."""

    def __init__(self) -> None:
        self._dates: dict[DateNumbers, tuple[int, str]] = {}  # with the first line and its text
        self._packed_dates: dict[DateNumbers, tuple[int, str]] = {}
        self._least, self._most = math.inf, -math.inf  # of the bare numbers
        self._are_packed = True
        self._clock_digits = 0

    def add(self, lines: Iterable[int], texts: Iterable[str]) -> None:
        for line, text in zip(lines, texts, strict=True):
            if times.is_iso(text) or not 0 < len(text) <= times.MOST_CHARACTERS:
                continue
            if times.NUMBER.fullmatch(text):
                self._add_number(line, text)
            elif parts := times.split_date(text):
                numbers, clock = parts
                if len(numbers[0]) <= 2:
                    self._dates.setdefault(numbers, (line, text))
                if clock.isdigit():
                    self._clock_digits = max(self._clock_digits, len(clock))

    def spelling(
        self, given: str | None, known: TimeSpelling | None, place: Callable[[int], str]
    ) -> TimeSpelling:
        """What is given holds. What a model knows holds too, unless the cells rule it out."""
        known = known or TimeSpelling(clock_digits=0)
        if given and "%" in given:
            return TimeSpelling(format=given)
        dates, numbers = self._dates, None
        if self._most >= 0:
            numbers = self._unit(known.numbers)
            dates = dates | self._packed_dates if numbers == "packed" else dates
        order = given or _order(dates, known.format, place)
        digits = self._clock_digits + self._clock_digits % 2
        digits = 6 if numbers == "packed" else max(digits, known.clock_digits) or 6
        return TimeSpelling(format=order, numbers=numbers, clock_digits=min(digits, 6))  # type: ignore[arg-type]

    def _add_number(self, line: int, text: str) -> None:
        number = float(text.replace(",", "."))
        self._least, self._most = min(self._least, number), max(self._most, number)
        if not self._are_packed:
            return
        packed = times.PACKED.fullmatch(text)
        parts = times.split_date(packed[1]) if packed and len(text) != 10 else None  # or seconds
        if parts is None or not any(times.date_in_order(parts[0], order) for order in ORDERS):
            self._are_packed = False
        elif len(parts[0][0]) == 2:
            self._packed_dates.setdefault(parts[0], (line, text))

    def _unit(self, known: str | None) -> str:
        if known == "seconds" and self._most < 10**7:  # a simulation's, which start from 0
            return known
        if self._are_packed:
            return "packed"
        are_days = _SHEET_DAYS[0] < self._least and self._most < _SHEET_DAYS[1]
        return "days" if are_days else "seconds"


def _order(
    dates: dict[DateNumbers, tuple[int, str]], known: str | None, place: Callable[[int], str]
) -> str | None:
    """The order that reads the most dates. One that it cannot read is a fault of its own row."""
    known = known if known in ORDERS else None
    readings = {order: [times.date_in_order(each, order) for each in dates] for order in ORDERS}
    n_read = {order: len(days) - days.count(None) for order, days in readings.items()}
    if not any(n_read.values()):
        return known
    orders = [order for order in ORDERS if n_read[order] == max(n_read.values())]
    if known in orders:
        return known
    if YEAR_FIRST in orders and len(orders) > 1:
        are_dotted = all("." in text[:3] for _, text in dates.values())
        orders = _place_year({order: readings[order] for order in orders}, are_dotted)
    for number, (line, text) in enumerate(dates.values()):
        if len({readings[order][number] for order in orders}) > 1:
            parts = " or the ".join(order.removesuffix("-first") for order in orders)
            remedies = " or ".join(f"--time-format={order}" for order in orders)
            raise FormatError(
                f"{place(line)}: {text!r} may have the {parts} first, and no date settles it. "
                f"Give {remedies}."
            )
    return orders[0] if len(orders) == 1 else None


def _place_year(readings: dict[str, list[date | None]], are_dotted: bool) -> list[str]:
    """The orders that stay possible when a year has two digits."""
    spans = {}
    for order, found in readings.items():
        days = [day for day in found if day]
        spans[order] = (max(days) - min(days)).days
    first = spans.pop(YEAR_FIRST)
    last = min(spans.values())
    if last >= max(_YEAR_DAYS, _SWAPPED_SPAN["year first"] * first):
        return [YEAR_FIRST]
    if are_dotted or first >= max(_YEAR_DAYS, _SWAPPED_SPAN["year last"] * last):
        return list(spans)
    return list(readings)
