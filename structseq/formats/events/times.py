"""Times as people and programs write them, read by a spelling that is already settled."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from structseq._util.errors import InputError
from structseq.data.findings import BadRecord
from structseq.schema.events import TimeSpelling

ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day-first", "month-first", "year-first"
MOST_CHARACTERS = 100
UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

NUMBER = re.compile(r"\d+([.,]\d+)?")
PACKED = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d|\d{6})(\d{4}|\d{6}|\d{9})?")  # 202001310930
# A time of day by itself: 14:30, 2.30 PM, 14h30, 143000.
CLOCK = re.compile(
    r"(?:(?P<hour>\d\d?)[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,:](?P<part>\d+))?)?"
    r"|(?P<packed>\d{1,6})(?:(?<=\d{6})[.,]?(?P<packed_part>\d{3,}))?)"
    r"(?: ?(?P<half>[AaPp])\.?[Mm]\.?| ?Uhr)?(?: ?(?P<zone>[A-Z]{1,4}|(?:UTC|GMT)?[-+][\d:]{1,5}))?"
)
# A date in numbers, and any time of day after it.
_DATED = re.compile(
    r"(?:(\d{4}|\d\d?)([./ -]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?|(\d{8}|\d{6}))(?:(?:T|[ ,_-]+)(.+))?"
)
_DATE_AMONG_WORDS = re.compile(r"(?<![\w:./-])(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?![\d:])")
_DOTTED_CLOCK = re.compile(r"(?<= )(\d\d?)[.h](\d\d)(?:\.(\d\d))?(?![\d.])")
_NANOSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")
_SHEET_EPOCH = datetime(1899, 12, 30)
_NAIVE_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?")
# dateutil would read GMT+2 as POSIX does, which is two hours behind.
_NAME_BEFORE_OFFSET = re.compile(r"(UTC|GMT)(?=[-+]\d)")
# Only abbreviations with one usual meaning: CST, IST and BST each have several.
_ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9},
}

DateNumbers = tuple[str, str, str]


def check_time_format(time_format: str | None) -> None:
    if time_format not in (None, *ORDERS) and "%" not in str(time_format):
        raise InputError(
            f"the time format must be {', '.join(ORDERS)} or a pattern such as "
            f"'%d/%b/%Y:%H:%M:%S', not {time_format!r}"
        )


def zone_called(name: str) -> tzinfo:
    """The zone of `--time-zone`: a name such as Europe/Berlin, or an offset such as +01:00."""
    try:
        return _fixed_zone(name) if name == "UTC" or _OFFSET.fullmatch(name) else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"there is no time zone called {name!r:.60}. Give one such as "
            "--time-zone=Europe/Berlin or --time-zone=+01:00."
        ) from None


def read_time(text: str, spelling: TimeSpelling) -> tuple[datetime, int]:
    """The time, and the nanoseconds that a `datetime` has no room for."""
    try:
        time, nanoseconds = _parse(text, spelling)
        time.utcoffset()  # raises if that is a day or more
    except (ValueError, ArithmeticError, re.error):
        expected = "a date, or a date and a time, in a known spelling"
        if spelling.format and ("%" in spelling.format or _doubtful_date(text)):
            expected = f"a time in the format {spelling.format}"
        raise BadRecord(f"{text[:40]!r} is not {expected} (see --time-format)") from None
    return time, nanoseconds


def instant(time: datetime, nanoseconds: int = 0) -> int:
    """Nanoseconds since 1970. A time without a zone counts as UTC."""
    epoch = _NAIVE_EPOCH if time.tzinfo is None else UNIX_EPOCH
    return (time - epoch) // _MICROSECOND * 1000 + nanoseconds


def is_repeated(time: datetime) -> bool:
    """Whether its zone's clocks show this time twice, as they are put back."""
    if not isinstance(time.tzinfo, ZoneInfo):
        return False
    return instant(time.replace(fold=1)) > instant(time.replace(fold=0))


def is_iso(text: str) -> bool:
    """Whether a text opens as 2020-01-31 14:, which is quick to read and leaves no doubt."""
    return text[13:14] == ":" and text[4:8:3] == "--"


def split_date(text: str) -> tuple[DateNumbers, str] | None:
    """The three numbers of a date as they are written, and whatever else the text holds."""
    if match := _DATED.fullmatch(text):
        packed = match[5]
        numbers = (packed[:-4], packed[-4:-2], packed[-2:]) if packed else match.group(1, 3, 4)
        return numbers, match[6] or ""  # type: ignore[return-value]
    if match := _DATE_AMONG_WORDS.search(text):
        rest = f"{text[: match.start()]} {text[match.end() :]}"
        return match.group(1, 3, 4), rest.strip(" ,")  # type: ignore[return-value]
    return None


def _doubtful_date(text: str) -> DateNumbers | None:
    """The numbers of a date whose reading depends on their order."""
    parts = split_date(text[:MOST_CHARACTERS])
    return parts[0] if parts and len(parts[0][0]) <= 2 else None


def date_in_order(numbers: DateNumbers, order: str | None) -> date | None:
    """None if there is no such date."""
    first, second, third = numbers
    if len(first) == 4 or order == YEAR_FIRST:
        year, month, day = numbers
    elif order is None:
        dates = {date_in_order(numbers, each) for each in ORDERS} - {None}
        return dates.pop() if len(dates) == 1 else None
    else:
        year, month, day = (third, second, first) if order == DAY_FIRST else (third, first, second)
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as in POSIX
    try:
        return date(century + int(year), int(month), int(day)) if len(year) > 1 else None
    except ValueError:
        return None


def _split_packed(text: str) -> str:
    """A packed date and time with a space between them, and the time in six digits or more."""
    packed = PACKED.fullmatch(text)
    return f"{packed[1]} {packed[2].ljust(6, '0')}" if packed and packed[2] else text


def _parse(text: str, spelling: TimeSpelling) -> tuple[datetime, int]:
    if len(text) > MOST_CHARACTERS:
        raise ValueError
    if spelling.format and "%" in spelling.format:
        return datetime.strptime(text, spelling.format), 0
    if is_iso(text):
        try:
            return datetime.fromisoformat(text), _nanoseconds(text)
        except ValueError:
            pass  # such as 24:00, or a zone by its name
    if NUMBER.fullmatch(text):
        if spelling.numbers != "packed":
            return _from_number(text, spelling.numbers)
        text = _split_packed(text)
    parts = split_date(text)
    if parts is None:
        return _parse_freely(text), _nanoseconds(text)
    numbers, rest = parts
    day = date_in_order(numbers, spelling.format)
    if day is None:
        raise ValueError
    if not rest:
        return datetime(day.year, day.month, day.day), 0
    if clock := CLOCK.fullmatch(rest):
        return _at_clock(day, clock, spelling.clock_digits), _nanoseconds(rest)
    return _parse_freely(f"{day.isoformat()} {rest}"), _nanoseconds(rest)


def _at_clock(day: date, clock: re.Match[str], n_digits: int) -> datetime:
    if clock["packed"]:
        digits = clock["packed"].zfill(2 if clock["half"] else n_digits).ljust(6, "0")
        hour, minute, second = int(digits[:2]), int(digits[2:4]), int(digits[4:])
    else:
        hour, minute, second = int(clock["hour"]), int(clock["minute"]), int(clock["second"] or 0)
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] in "Pp" else 0)
    if minute > 59 or second > 60 or (hour, minute, second) > (24, 0, 0):  # 60 is a leap second
        raise ValueError
    microseconds = int((clock["part"] or clock["packed_part"] or "").ljust(6, "0")[:6])
    zone = _fixed_zone(clock["zone"]) if clock["zone"] else None
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone)
    return midnight + timedelta(0, 3600 * hour + 60 * minute + second, microseconds)


def _nanoseconds(text: str) -> int:
    digits = len(text) > 15 and _NANOSECONDS.search(text)
    return int(digits[1].ljust(3, "0")) if digits else 0


def _from_number(text: str, unit: str | None) -> tuple[datetime, int]:
    if text[0] == "0" and text[1:2].isdigit():
        raise ValueError  # a time of day, which needs its date
    number = Decimal(text.replace(",", "."))
    if unit == "days":
        return _SHEET_EPOCH + timedelta(milliseconds=round(number * 86_400_000)), 0
    while number >= 10**11:  # as seconds it is past the year 5000, so it counts their fractions
        number /= 1000
    microseconds, nanoseconds = divmod(int(number * 10**9), 1000)
    return UNIX_EPOCH + timedelta(microseconds=microseconds), nanoseconds


def _parse_freely(text: str) -> datetime:
    """A time with words in it, such as the name of a month."""
    from dateutil import parser

    text = _NAME_BEFORE_OFFSET.sub("", text)
    text = _DOTTED_CLOCK.sub(lambda clock: ":".join(filter(None, clock.groups())), text)
    parse = partial(parser.parse, text, tzinfos=_named_zone)
    time = parse(default=datetime(2000, 1, 1))
    # dateutil fills in what is missing from the default. A whole date is the same with another.
    is_whole = str(time.year) in text and time.month != 1 and time.day != 1
    if not is_whole and time != parse(default=datetime(2004, 3, 2)):
        raise ValueError
    return time


def _named_zone(name: str | None, offset: int | None) -> int | tzinfo | None:
    return offset if offset is not None or name is None else _fixed_zone(name)


def _fixed_zone(name: str) -> timezone:
    if offset := _OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    if name not in _ZONE_HOURS:
        raise BadRecord(f"the time zone {name} is unknown or ambiguous; write it as in +01:00")
    return timezone(timedelta(hours=_ZONE_HOURS[name]))
