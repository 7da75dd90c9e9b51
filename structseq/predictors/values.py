"""The values of events' attributes, in whatever types Python, NumPy and pandas give them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import chain
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np

from structseq._util.errors import InputError, InputTypeError
from structseq.data.cases import Case, Event, export_time, seconds
from structseq.data.corpus import Corpus
from structseq.formats.io.cells import as_name

_CASES_FOR_CLOCK = 200
_NAMES_AT_ONCE = 32  # are taken from an event while it is in the cache
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def attribute_names(cases: Iterable[Case]) -> set[str]:
    """The names that any event has."""
    return {name for case in cases for event in case.attributes or () for name in event}


def clock_of(cases: list[Case]) -> str | None:
    """The attribute that holds the events' own times: as the log says, or the one that runs on."""
    cases = [case for case in cases if case.attributes][:_CASES_FOR_CLOCK]
    if not cases or cases[0].schema or cases[0].clock:
        return cases[0].clock if cases else None
    candidates = []
    for name in sorted(attribute_names(cases), key=str):
        values = [
            [none_if_missing(each.get(name)) for each in case.attributes or ()] for case in cases
        ]
        if all(is_time(value) for own in values for value in own):
            steps = np.concatenate([np.diff([as_seconds(each) for each in own]) for own in values])
            if (steps > 0).any() and (steps >= 0).all():
                candidates.append(name)
    return candidates[0] if candidates else None


def with_times(corpus: Corpus, cases: list[Case], clock: str | None) -> Corpus:
    """The corpus of these cases, with their times. By default a log stops at its last event."""
    if clock is None:
        return corpus
    (values,) = value_columns(cases, [clock])
    times = np.array(converted(clock, values, corpus, as_seconds, "a time"), float)
    lasts = times[corpus.ends - 1]
    latest = export_time(lasts[~np.isnan(lasts)]) if not np.isnan(lasts).all() else np.nan
    for end, last, case in zip(corpus.ends.tolist(), lasts.tolist(), cases, strict=True):
        times[end] = seconds(case.as_of) if case.as_of else latest if case.ended is None else last
    return replace(corpus, times=times)


def as_seconds(value: Any) -> float:
    return seconds(as_time(value))


def value_columns(cases: list[Case], names: list[str]) -> Iterator[list[Any]]:
    """For each name, the value at each position: None where it is missing, and at each END."""
    blank: Event = {}
    events = [each for case in cases for each in (*(case.attributes or [blank] * len(case)), blank)]
    for first in range(0, len(names), _NAMES_AT_ONCE):
        some = names[first : first + _NAMES_AT_ONCE]
        cells = list(chain.from_iterable(map(event.get, some) for event in events))
        for number in range(len(some)):
            values = cells[number :: len(some)]
            are_floats = set(map(type, values)) <= {float, NoneType}
            are_plain = are_floats and not math.isnan(sum(filter(None, values)))
            yield values if are_plain else list(map(none_if_missing, values))


def none_if_missing(value: Any) -> Any:
    kind = type(value)
    if kind is str or value is None:
        return value or None
    if kind is float or isinstance(value, Real | Decimal | datetime | np.generic):
        return value if value == value else None  # false for NaN and NaT
    return None if kind.__name__ == "NAType" else value  # pandas.NA


def is_time(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, date | np.datetime64)
    try:
        return bool(_ISO_DATE.match(value) and datetime.fromisoformat(value))
    except ValueError:  # a code, such as 4711-22-33
        return False


def plain_category(text: str) -> str:
    """What the spellings of one value share: `true` and `TRUE`, or `3` and `3.0`."""
    return text.lower() if text.lower() in ("true", "false") else as_name(text)


def as_category(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # as pandas stores integers beside NaN
        return str(int(value))
    if isinstance(value, list | tuple | set | dict | np.ndarray):
        raise InputTypeError(
            f"an attribute's value must be a string, a number or a time, not {value!r:.40}"
        )
    return str(value)


def as_number(value: Any) -> float:
    if isinstance(value, np.timedelta64):
        value = value / np.timedelta64(1, "s")
    number = value.total_seconds() if isinstance(value, timedelta) else float(value)
    if math.isinf(number):
        raise InputError("it is infinite")
    return number


def as_time(value: Any) -> datetime:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    return datetime.fromisoformat(value)


def converted(
    name: str, values: list[Any], corpus: Corpus, convert: Callable[[Any], Any], kind: str
) -> list[Any]:
    """The values after `convert`, or an error that says where the first unfit one is."""
    try:
        return [None if value is None else convert(value) for value in values]
    except (ValueError, TypeError, OverflowError):
        for position, value in enumerate(values):
            if value is not None:
                sequence, depth = np.searchsorted(corpus.ends, position), corpus.depths[position]
                checked(f"attributes[{sequence}][{depth}][{name!r}]", value, convert, kind)
        raise


def checked(place: str, value: Any, convert: Callable[[Any], Any], kind: str) -> Any:
    try:
        return convert(value)
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            f"{place} is {value!r:.40}, but must be {kind}. Use None where a value is missing."
        ) from None
