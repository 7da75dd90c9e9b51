"""Events' attributes as levels: small integers that the trees and the networks both read.

A category's level is its place among the commonest. A number's level is the range that it falls
in, and the ranges hold equally many training values, so neither units nor outliers matter.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from structseq._util.errors import InputError, InputTypeError
from structseq.data.cases import Case, seconds
from structseq.data.corpus import MISSING, Corpus, Scale
from structseq.formats.events.values import as_name
from structseq.predictors.drift import gain_from_recency
from structseq.schema.events import AttributeColumn
from structseq.storage import Stored

MOST_ATTRIBUTES = 1000
_MOST_CATEGORIES = 255  # a level is a byte
_MOST_RANGES = 64
_MOST_PERIODS = 16  # of cases' starts. New cases all fall in the last, so it must hold many.
_LEAST_DRIFT = 0.003  # in nats a symbol
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, eq=False)
class CategoryAttribute(Stored):
    """An attribute whose values are names. One that was met once, or never, counts as missing."""

    name: str
    known: list[str]

    @classmethod
    def learn(cls, name: str, values: list[Any], corpus: Corpus) -> Self:
        counts = Counter(_as_category(value) for value in values if value is not None)
        return cls(name, [each for each, n in counts.most_common(_MOST_CATEGORIES) if n > 1])

    @property
    def column(self) -> AttributeColumn:
        is_boolean = bool(self.known) and set(self.known) <= {"True", "False"}
        return AttributeColumn(name=self.name, type="boolean" if is_boolean else "category")

    @property
    def scales(self) -> list[Scale]:
        return [Scale(len(self.known), ordered=False)]

    def levels(self, values: list[Any], corpus: Corpus) -> list[np.ndarray]:
        return [np.array([self._level(value) for value in values])]

    @cached_property
    def _levels(self) -> dict[str, int]:
        levels = {category: level for level, category in enumerate(self.known, start=1)}
        return {plain_category(category): level for category, level in levels.items()} | levels

    def _level(self, value: Any) -> int:
        if value is None:
            return MISSING
        text = _as_category(value)
        return self._levels.get(text) or self._levels.get(plain_category(text), MISSING)


@dataclass(frozen=True, eq=False)
class NumberAttribute(Stored):
    """An attribute whose values are amounts."""

    name: str
    edges: np.ndarray  # between the ranges

    @classmethod
    def learn(cls, name: str, values: list[Any], corpus: Corpus) -> Self:
        return cls(name, _edges(_numbers(name, values, corpus)))

    @property
    def column(self) -> AttributeColumn:
        return AttributeColumn(name=self.name, type="number")

    @property
    def scales(self) -> list[Scale]:
        return [_ordered_scale(self.edges)]

    def levels(self, values: list[Any], corpus: Corpus) -> list[np.ndarray]:
        return [_ranges(_numbers(self.name, values, corpus), self.edges)]


@dataclass(frozen=True, eq=False)
class TimeAttribute(Stored):
    """An attribute whose values are times. It gives the numbers of `_measures`."""

    name: str
    edges: list[np.ndarray]  # for each measure

    @classmethod
    def learn(cls, name: str, values: list[Any], corpus: Corpus) -> Self:
        *others, starts = _measures(name, values, corpus)
        periods = _edges(starts, _MOST_PERIODS)
        if gain_from_recency(corpus, _ranges(starts[corpus.starts], periods)) < _LEAST_DRIFT:
            periods = periods[:0]  # in a steady process, periods would only be noise to learn
        return cls(name, [*map(_edges, others), periods])

    @property
    def column(self) -> AttributeColumn:
        return AttributeColumn(name=self.name, type="time")

    @property
    def scales(self) -> list[Scale]:
        return [_ordered_scale(edges) for edges in self.edges]

    def levels(self, values: list[Any], corpus: Corpus) -> list[np.ndarray]:
        measures = _measures(self.name, values, corpus)
        return [_ranges(each, edges) for each, edges in zip(measures, self.edges, strict=True)]


Attribute = CategoryAttribute | NumberAttribute | TimeAttribute


def learn_attributes(cases: list[Case], corpus: Corpus) -> list[Attribute]:
    """An attribute for each name that has a value in some event. Its values decide its kind."""
    names = attribute_names(cases)
    if len(names) > MOST_ATTRIBUTES:
        raise InputError(
            f"the events have {len(names):,} attributes, and the limit is {MOST_ATTRIBUTES:,}. "
            "Write a category as a value, as in {'page': 'home'}, and not as a name."
        )
    attributes: list[Attribute] = []
    for name in names:
        if not isinstance(name, str):
            raise InputTypeError(f"an attribute's name must be a string, not {name!r:.40}")
    columns = cases[0].schema.attributes if cases[0].schema else ()
    categories = {column.name for column in columns if column.type == "category"}
    for name in sorted(names):
        values = _values(cases, name)
        present = [value for value in values if value is not None]
        if present:
            kind = CategoryAttribute if name in categories else _kind(present)
            attributes.append(kind.learn(name, values, corpus))
    return attributes


def attribute_names(cases: Iterable[Case]) -> set[str]:
    """The names that any event has."""
    return {name for case in cases for event in case.attributes or () for name in event}


def scales_of(attributes: Sequence[Attribute]) -> tuple[Scale, ...]:
    """The scale of each column of levels."""
    return tuple(scale for attribute in attributes for scale in attribute.scales)


def with_levels(corpus: Corpus, cases: list[Case], attributes: Sequence[Attribute]) -> Corpus:
    """The corpus of these cases, with the levels of their attributes."""
    scales = scales_of(attributes)
    levels = np.empty((len(corpus.codes), len(scales)), np.uint8)
    columns = (
        column
        for attribute in attributes
        for column in attribute.levels(_values(cases, attribute.name), corpus)
    )
    for number, column in enumerate(columns):
        levels[:, number] = column
    return Corpus(corpus.codes, corpus.n_codes, levels, scales)


def _values(cases: list[Case], name: str) -> list[Any]:
    """The value at each position of the corpus: None where it is missing, and at each END."""
    values: list[Any] = []
    for case in cases:
        if case.attributes is None:
            values += [None] * len(case)
        else:
            values += [_none_if_missing(event.get(name)) for event in case.attributes]
        values.append(None)
    return values


def _none_if_missing(value: Any) -> Any:
    kind = type(value)
    if kind is str:
        return value or None
    if kind is float or isinstance(value, Real | Decimal | datetime | np.generic):
        return value if value == value else None  # false for NaN and NaT
    return None if kind.__name__ == "NAType" else value  # pandas.NA


def _kind(values: list[Any]) -> type[Attribute]:
    amounts = Real | Decimal | timedelta | np.timedelta64
    if all(issubclass(each, amounts) and each is not bool for each in set(map(type, values))):
        return NumberAttribute
    if all(map(_is_time, values)):
        return TimeAttribute
    return CategoryAttribute


def _is_time(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, date | np.datetime64)
    try:
        return bool(_ISO_DATE.match(value) and datetime.fromisoformat(value))
    except ValueError:  # a code, such as 4711-22-33
        return False


def plain_category(text: str) -> str:
    """What the spellings of one value share: `true` and `TRUE`, or `3` and `3.0`."""
    return text.lower() if text.lower() in ("true", "false") else as_name(text)


def _as_category(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # as pandas stores integers beside NaN
        return str(int(value))
    if isinstance(value, list | tuple | set | dict | np.ndarray):
        raise InputTypeError(
            f"an attribute's value must be a string, a number or a time, not {value!r:.40}"
        )
    return str(value)


def _as_number(value: Any) -> float:
    if isinstance(value, np.timedelta64):
        value = value / np.timedelta64(1, "s")
    number = value.total_seconds() if isinstance(value, timedelta) else float(value)
    if math.isinf(number):
        raise InputError("it is infinite")
    return number


def _as_time(value: Any) -> datetime:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    return datetime.fromisoformat(value)


def _converted(
    name: str, values: list[Any], corpus: Corpus, convert: Callable[[Any], Any], kind: str
) -> list[Any]:
    """The values after `convert`, or an error that says where the first unfit one is."""
    converted = []
    for position, value in enumerate(values):
        try:
            converted.append(None if value is None else convert(value))
        except (ValueError, TypeError, OverflowError) as error:
            sequence = np.searchsorted(corpus.ends, position)
            raise InputError(
                f"attributes[{sequence}][{corpus.depths[position]}][{name!r}] is {value!r:.40}, "
                f"but must be {kind}. Use None where a value is missing."
            ) from error
    return converted


def _numbers(name: str, values: list[Any], corpus: Corpus) -> np.ndarray:
    """NaN stands for a missing value."""
    return np.array(_converted(name, values, corpus, _as_number, "a finite number"), dtype=float)


def _measures(name: str, values: list[Any], corpus: Corpus) -> list[np.ndarray]:
    """For each event: the gap before it, its case's age, its hour and weekday, its case's start.

    Each uses only that event and earlier ones. Hour and weekday are those of the local clock.
    The start lets a model follow a process that changes: new cases count as the latest it saw.
    """
    times = _converted(name, values, corpus, _as_time, "a time")
    known = np.flatnonzero([time is not None for time in times])
    times = [time for time in times if time is not None]
    instants = np.array([seconds(time) for time in times])
    is_first = np.diff(np.searchsorted(corpus.ends, known), prepend=-1) > 0  # of its case
    first_instants = instants[is_first][np.cumsum(is_first) - 1]
    gaps = np.where(is_first, 0.0, np.diff(instants, prepend=0.0))
    hours = [time.hour + time.minute / 60 for time in times]
    weekdays = [time.weekday() for time in times]
    measures = np.full((5, len(values)), np.nan)
    measures[:, known] = gaps, instants - first_instants, hours, weekdays, first_instants
    return list(measures)


def _edges(numbers: np.ndarray, n_ranges: int = _MOST_RANGES) -> np.ndarray:
    """The values at which each range but the first begins."""
    numbers = numbers[~np.isnan(numbers)]
    distinct = np.unique(numbers)
    if len(distinct) <= n_ranges:
        return distinct[1:]
    shares = np.arange(1, n_ranges) / n_ranges
    # Each range ends with its quantile, so a very common value such as 0 gets one of its own.
    lasts = np.unique(np.quantile(numbers, shares, method="lower"))
    following = np.searchsorted(distinct, lasts, side="right")
    return distinct[following[following < len(distinct)]]


def _ordered_scale(edges: np.ndarray) -> Scale:
    return Scale(len(edges) + 1, ordered=True)


def _ranges(numbers: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(numbers), MISSING, 1 + np.searchsorted(edges, numbers, side="right"))
