"""Times as people and programs write them."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

from structseq._util.errors import InputError

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_MOST_CHARACTERS = 100
_DAY_AND_MONTH = re.compile(r"(?<![\w:./-])(\d\d?)([./ -]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_YEAR_FIRST = re.compile(r"^(\d{4})[./-](\d\d?)[./-](\d\d?)(?!\d)")
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_PACKED_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")  # 20200131, 202001310930
_SHEET_DAYS = 20_000, 80_000  # 1954 to 2119, in a spreadsheet's count of days
_SHEET_EPOCH = datetime(1899, 12, 30)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# dateutil would read GMT+2 as POSIX does, which is two hours behind.
_NAME_BEFORE_OFFSET = re.compile(r"(UTC|GMT)(?=[-+]\d)")
# Only abbreviations with one usual meaning: CST, IST and BST each have several.
_ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9},
}


class BadTime(Exception):
    """Why a text is not a time, or not surely one."""


class AmbiguousTimes(Exception):
    """A column of times can be read in two ways, as this line shows."""

    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


def check_time_format(time_format: str | None) -> None:
    if time_format not in (None, DAY_FIRST, MONTH_FIRST) and "%" not in str(time_format):
        raise InputError(
            f"the time format must be {DAY_FIRST}, {MONTH_FIRST} or a pattern such as "
            f"'%d/%b/%Y:%H:%M:%S', not {time_format!r}"
        )


class TimeColumn:
    """Reads the times of one column. `study` settles what a single time leaves open.

    Args:
        time_format: `DAY_FIRST`, `MONTH_FIRST`, or a pattern for `strptime`.
    """

    def __init__(self, time_format: str | None = None) -> None:
        self.time_format = time_format
        self._counts_days: bool | None = None
        self._has_zones: bool | None = None

    def study(self, cells: Iterable[tuple[int, str]]) -> None:
        """Learn from lines and their texts whether days come first, and what a number counts."""
        if self.time_format not in (None, DAY_FIRST, MONTH_FIRST):
            return
        cells = [(line, text) for line, text in cells if len(text) <= _MOST_CHARACTERS]
        numbers = [_as_number(text) for _, text in cells if _NUMBER.fullmatch(text)]
        if numbers and self._counts_days is None:
            self._counts_days = _SHEET_DAYS[0] < min(numbers) and max(numbers) < _SHEET_DAYS[1]
        if self.time_format is None:
            self.time_format = _order_of_dates(cells)

    def read(self, text: str) -> datetime:
        try:
            time = self._parse(text)
            time.utcoffset()  # raises if that is a day or more
        except (ValueError, ArithmeticError, re.error):
            raise BadTime(f"{text[:40]!r} is not {self._expected(text)}") from None
        has_zone = time.tzinfo is not None
        if self._has_zones is None:
            self._has_zones = has_zone
        if has_zone != self._has_zones:
            found, others = ("a", "none") if has_zone else ("no", "one")
            raise BadTime(f"{text!r} has {found} time zone, and earlier times have {others}")
        return time

    def _parse(self, text: str) -> datetime:
        if len(text) > _MOST_CHARACTERS:
            raise ValueError
        if self.time_format and "%" in self.time_format:
            return datetime.strptime(text, self.time_format)
        if _PACKED_DATE.fullmatch(text):
            return datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S")
        if _NUMBER.fullmatch(text):
            return self._from_number(_as_number(text))
        # Dates are put in ISO's form first, since dateutil swaps a day and a month that do not fit.
        text = _YEAR_FIRST.sub(lambda match: _iso_date(*match.groups()), text)
        text = _DAY_AND_MONTH.sub(self._year_first, text, count=1)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return _parse_freely(text)

    def _year_first(self, match: re.Match[str]) -> str:
        month, _, day, year = match.groups()
        if self.time_format == DAY_FIRST:
            day, month = month, day
        if len(year) == 2:
            year = ("19" if year >= "69" else "20") + year  # as in POSIX
        return _iso_date(year, month, day)

    def _from_number(self, number: float) -> datetime:
        if self._counts_days:
            return _SHEET_EPOCH + timedelta(milliseconds=round(number * 86_400_000))
        while number >= 1e11:  # as seconds it is past the year 5000, so it counts their fractions
            number /= 1000
        return _UNIX_EPOCH + timedelta(seconds=number)

    def _expected(self, text: str) -> str:
        if self.time_format and ("%" in self.time_format or _DAY_AND_MONTH.search(text[:40])):
            return f"a time in the format {self.time_format} (see --time-format)"
        return "a date, or a date and a time, in a known spelling (see --time-format)"


def _iso_date(year: str, month: str, day: str) -> str:
    return date(int(year), int(month), int(day)).isoformat()


def _as_number(text: str) -> float:
    return float(text.replace(",", "."))


def _order_of_dates(cells: list[tuple[int, str]]) -> str | None:
    """A number over 12 is a day. None if no date depends on the order."""
    votes = {DAY_FIRST: 0, MONTH_FIRST: 0}
    doubtful = None
    for line, text in cells:
        if match := _DAY_AND_MONTH.search(text):
            first, second = int(match[1]), int(match[3])
            if first > 12 >= second:
                votes[DAY_FIRST] += 1
            elif second > 12 >= first:
                votes[MONTH_FIRST] += 1
            elif first != second and first <= 12 and doubtful is None:
                doubtful = line, text
    if any(votes.values()):  # a date in the other order is then reported as a bad one
        return max(votes, key=votes.__getitem__)
    if doubtful:
        line, text = doubtful
        raise AmbiguousTimes(
            line,
            f"{text!r} may have the day or the month first, and no date settles it. Give "
            f"--time-format={DAY_FIRST} or --time-format={MONTH_FIRST}.",
        )
    return None


def _parse_freely(text: str) -> datetime:
    from dateutil import parser

    text = _NAME_BEFORE_OFFSET.sub("", text)
    time = parser.parse(text, default=datetime(2000, 1, 1), tzinfos=_offset_seconds)
    # dateutil fills in what is missing from the default. A whole date is the same with another.
    if not _YEAR_FIRST.match(text):
        again = parser.parse(text, default=datetime(2004, 3, 2), tzinfos=_offset_seconds)
        if time != again:
            raise ValueError
    return time


def _offset_seconds(name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _ZONE_HOURS:
        raise BadTime(f"the time zone {name} is unknown or ambiguous; write it as in +01:00")
    return 3600 * _ZONE_HOURS[name]
