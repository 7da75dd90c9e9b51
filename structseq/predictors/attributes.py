"""Events' attributes as levels: small integers that the trees and the networks both read.

A category's level is its place among the commonest. A number's level is the range that it falls
in, and the ranges hold equally many training values, so neither units nor outliers matter.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, pairwise
from numbers import Real
from types import NoneType
from typing import Any, Self

import numpy as np

from structseq._util.errors import InputError, InputTypeError
from structseq.data.cases import MOST_ATTRIBUTES, Case, Event, seconds
from structseq.data.corpus import MISSING, Corpus, Scale
from structseq.predictors.drift import gain_from_recency
from structseq.predictors.endings import mature_cases
from structseq.predictors.values import (
    as_category,
    as_number,
    as_time,
    attribute_names,
    checked,
    converted,
    is_time,
    none_if_missing,
    plain_category,
    value_columns,
)
from structseq.schema.events import AttributeColumn
from structseq.storage import Stored

_MOST_CATEGORIES = 255  # a level is a byte
_MOST_RANGES = 64
_MOST_PERIODS = 16  # of cases' starts. New cases all fall in the last, so it must hold many.
_LEAST_DRIFT = 0.003  # in nats a symbol


@dataclass(frozen=True, eq=False)
class CategoryAttribute(Stored):
    """An attribute whose values are names. One that was met once, or never, counts as missing."""

    name: str
    known: list[str]

    @classmethod
    def learn(cls, name: str, values: list[Any], corpus: Corpus) -> Self:
        counts = Counter(as_category(value) for value in values if value is not None)
        return cls(name, [each for each, n in counts.most_common(_MOST_CATEGORIES) if n > 1])

    @property
    def column(self) -> AttributeColumn:
        is_boolean = bool(self.known) and set(self.known) <= {"True", "False"}
        return AttributeColumn(name=self.name, type="boolean" if is_boolean else "category")

    @property
    def scales(self) -> list[Scale]:
        return [Scale(len(self.known), ordered=False)]

    def levels(self, values: list[Any], corpus: Corpus) -> list[np.ndarray]:
        return [np.array([self.level(value) for value in values])]

    @cached_property
    def _levels(self) -> dict[str, int]:
        levels = {category: level for level, category in enumerate(self.known, start=1)}
        return {plain_category(category): level for category, level in levels.items()} | levels

    def level(self, value: Any) -> int:
        if value is None:
            return MISSING
        text = as_category(value)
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
        # The latest cases of an export show only their beginnings, which is no change.
        mature = corpus.take(numbers := mature_cases(corpus))
        starts = starts[corpus.starts[numbers]]
        periods = _edges(np.repeat(starts, mature.lengths - 1), _MOST_PERIODS)
        if gain_from_recency(mature, _ranges(starts, periods)) < _LEAST_DRIFT:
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
    for name, values in zip(sorted(names), value_columns(cases, sorted(names)), strict=True):
        present = [value for value in values if value is not None]
        if present:
            kind = CategoryAttribute if name in categories else _kind(present)
            attributes.append(kind.learn(name, values, corpus))
    return attributes


def scales_of(attributes: Sequence[Attribute]) -> tuple[Scale, ...]:
    """The scale of each column of levels."""
    return tuple(scale for attribute in attributes for scale in attribute.scales)


def with_levels(corpus: Corpus, cases: list[Case], attributes: Sequence[Attribute]) -> Corpus:
    """The corpus of these cases, with the levels of their attributes."""
    scales = scales_of(attributes)
    levels = np.empty((len(corpus.codes), len(scales)), np.uint8)
    pairs = zip(attributes, value_columns(cases, [each.name for each in attributes]), strict=True)
    columns = (column for attribute, values in pairs for column in attribute.levels(values, corpus))
    for number, column in enumerate(columns):
        levels[:, number] = column
    return replace(corpus, levels=levels, scales=scales)


def attribute_columns(attributes: Sequence[Attribute]) -> list[slice]:
    """Where each attribute is among the columns of levels."""
    bounds = accumulate((len(attribute.scales) for attribute in attributes), initial=0)
    return [slice(*pair) for pair in pairwise(bounds)]


def without_calendar(
    corpus: Corpus, attributes: Sequence[Attribute], but_for: Sequence[int] | np.ndarray = ()
) -> Corpus:
    """The corpus without the periods in which its cases started, but for some by their numbers.

    In a log that stops, a late start tells of a short case, which is of no use for new ones.
    """
    levels = corpus.levels.copy()
    is_hidden = np.repeat(~np.isin(np.arange(len(corpus)), but_for), corpus.lengths)
    for attribute, columns in zip(attributes, attribute_columns(attributes), strict=True):
        if isinstance(attribute, TimeAttribute):
            levels[is_hidden, columns.stop - 1] = MISSING
    return replace(corpus, levels=levels)


class EventEncoder:
    """Gives one event at a time the levels that `with_levels` gives to whole cases."""

    def __init__(self, attributes: Sequence[Attribute], clock: str | None) -> None:
        self._attributes, self._clock = attributes, clock

    def after(
        self, event: Event, times: dict[str, tuple[float, float]]
    ) -> tuple[np.ndarray, dict[str, tuple[float, float]], dict[str, float]]:
        """One row of levels; `times` as it is after the event; and the step in each time.

        Args:
            times: For each attribute of times, its case's first and latest, in seconds.
        """
        levels: list[int] = []
        times, steps = dict(times), {}
        for attribute in self._attributes:
            name = attribute.name
            if (value := none_if_missing(event.get(name))) is None:
                levels += [MISSING] * len(attribute.scales)
            elif isinstance(attribute, CategoryAttribute):
                levels.append(attribute.level(value))
            elif isinstance(attribute, NumberAttribute):
                number = checked(f"attributes[{name!r}]", value, as_number, "a finite number")
                levels.append(1 + bisect_right(attribute.edges, number))
            else:
                time = checked(f"attributes[{name!r}]", value, as_time, "a time")
                now = seconds(time)
                first, latest = times.get(name, (now, now))
                if name in times:
                    steps[name] = now - latest
                now = max(now, latest) if name == self._clock else now
                times[name] = first, now
                measures = now - latest, now - first, _hour(time), time.weekday(), first
                levels += [
                    1 + bisect_right(*pair) for pair in zip(attribute.edges, measures, strict=True)
                ]
        return np.array([levels], np.uint8), times, steps


def _kind(values: list[Any]) -> type[Attribute]:
    amounts = Real | Decimal | timedelta | np.timedelta64
    if all(issubclass(each, amounts) and each is not bool for each in set(map(type, values))):
        return NumberAttribute
    if all(map(is_time, values)):
        return TimeAttribute
    return CategoryAttribute


def _numbers(name: str, values: list[Any], corpus: Corpus) -> np.ndarray:
    """NaN stands for a missing value."""
    if set(map(type, values)) <= {float, NoneType}:
        numbers = np.array(values, dtype=float)
        if not np.isinf(numbers).any():
            return numbers
    return np.array(converted(name, values, corpus, as_number, "a finite number"), dtype=float)


def _measures(name: str, values: list[Any], corpus: Corpus) -> list[np.ndarray]:
    """For each event: the gap before it, its case's age, its hour and weekday, its case's start.

    Each uses only that event and earlier ones. Hour and weekday are those of the local clock.
    The start lets a model follow a process that changes: new cases count as the latest it saw.
    """
    times = converted(name, values, corpus, as_time, "a time")
    known = np.flatnonzero([time is not None for time in times])
    times = [time for time in times if time is not None]
    instants = np.array([seconds(time) for time in times])
    is_first = np.diff(np.searchsorted(corpus.ends, known), prepend=-1) > 0  # of its case
    first_instants = instants[is_first][np.cumsum(is_first) - 1]
    gaps = np.where(is_first, 0.0, np.diff(instants, prepend=0.0))
    hours = list(map(_hour, times))
    weekdays = [time.weekday() for time in times]
    measures = np.full((5, len(values)), np.nan)
    measures[:, known] = gaps, instants - first_instants, hours, weekdays, first_instants
    return list(measures)


def _hour(time: datetime) -> float:
    return time.hour + time.minute / 60


def _edges(numbers: np.ndarray, n_ranges: int = _MOST_RANGES) -> np.ndarray:
    """The values at which each range but the first begins."""
    numbers = np.sort(numbers[~np.isnan(numbers)])
    distinct = numbers[np.diff(numbers, prepend=-np.inf) > 0]
    if len(distinct) <= n_ranges:
        return distinct[1:]
    shares = np.arange(1, n_ranges) / n_ranges
    # Each range ends with its quantile, so a very common value such as 0 gets one of its own.
    lasts = np.unique(numbers[(shares * (len(numbers) - 1)).astype(int)])
    following = np.searchsorted(distinct, lasts, side="right")
    return distinct[following[following < len(distinct)]]


def _ordered_scale(edges: np.ndarray) -> Scale:
    return Scale(len(edges) + 1, ordered=True)


def _ranges(numbers: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(numbers), MISSING, 1 + np.searchsorted(edges, numbers, side="right"))
