"""Cases of an event log: sequences whose symbols come with attributes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from structseq._util.errors import InputError, InputTypeError
from structseq.data.symbols import END, UNKNOWN, Symbol

if TYPE_CHECKING:
    from structseq.schema.events import LogSchema

MOST_ATTRIBUTES = 1000  # of the events that a model learns from

Event = Mapping[str, Any]  # from an attribute's name to its value

_STRAY_SHARE = 0.01  # of the cases may have a time that is mistyped, far in the future


@dataclass(frozen=True)
class Case(Sequence[Symbol]):
    """A sequence of symbols that carries its events' attributes.

    A slice of it is a `Case` too. One that leaves out its last event is running.

    Attributes:
        symbols: What happened, in order.
        attributes: A dict for each symbol, or None.
        name: What the log calls the case.
        start: The time of its first event, if the log has times.
        ended: True if it has ended, and False if it is running. None leaves that to a model,
            which goes by its last activities and by how long it has been silent.
        as_of: Until when it was watched: the time at which its log was exported.
        outcome: How it turned out, if that is known.
        schema: How its log was read. A model that is fitted on it keeps that.
    """

    symbols: list[Symbol]
    attributes: list[Event] | None = None
    name: str | None = None
    start: datetime | None = None
    ended: bool | None = field(default=None, compare=False)
    as_of: datetime | None = field(default=None, compare=False)
    outcome: str | None = field(default=None, compare=False)
    schema: "LogSchema | None" = field(default=None, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.symbols)

    def __iter__(self) -> Iterator[Symbol]:
        return iter(self.symbols)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self.symbols[index]
        attributes = None if self.attributes is None else self.attributes[index]
        part = replace(self, symbols=self.symbols[index], attributes=attributes)
        is_prefix = index.step in (None, 1) and index.indices(len(self))[1] < len(self)
        return replace(part, ended=False, as_of=None) if is_prefix else part

    @property
    def clock(self) -> str | None:
        """The name of the attribute that holds the times of its events."""
        if self.schema is not None:
            return self.schema.clock
        first = self.attributes[0] if self.attributes and self.start else {}
        times = (name for name, value in first.items() if isinstance(value, datetime))
        return next((name for name in times if first[name] == self.start), None)


def export_time(last_times: Sequence[float]) -> float:
    """When a log stops, from its cases' last times: at the latest, but for a few far beyond."""
    times = np.sort(last_times)
    n_sound = len(times) - int(_STRAY_SHARE * len(times))
    span = times[n_sound - 1] - times[0]
    leaps = np.flatnonzero(np.diff(times[n_sound - 1 :]) > (span or np.inf))
    return float(times[n_sound - 1 + leaps[0]] if len(leaps) else times[-1])


def seconds(time: datetime) -> float:
    """Seconds since 1970. A time without a zone counts as UTC, whatever this machine's zone."""
    if time.tzinfo is None:
        time = time.replace(tzinfo=UTC)
    return time.timestamp()


def check_cases(sequences: Any, name: str, attributes: Any = None) -> list[Case]:
    """The sequences as cases, or an error that shows the right shape."""
    shape = f"{name} must be a list of sequences, each a list of symbols, like [['a', 'b'], ['c']]"
    if not _is_sequence(sequences):
        raise InputTypeError(f"{shape}; got a {type(sequences).__name__}")
    cases = []
    for number, sequence in enumerate(sequences):
        if not _is_sequence(sequence):
            raise InputTypeError(
                f"{shape}; {name}[{number}] is {sequence!r:.40}. Put a single sequence in a list, "
                "and cut a string into symbols with list(text) or text.split()."
            )
        if isinstance(sequence, Case):
            cases.append(sequence)
        elif isinstance(sequence, np.ndarray):
            cases.append(Case(sequence.tolist()))
        else:
            cases.append(Case(list(sequence)))
    _check_symbols(cases, name)
    if attributes is not None:
        cases = _with_attributes(cases, name, attributes)
    _check_events(cases, name)
    return cases


def is_symbol_type(kind: type) -> bool:
    """Whether values of this type can be symbols."""
    return issubclass(kind, str | Integral) and kind is not bool


def _check_symbols(cases: list[Case], name: str) -> None:
    if all(map(is_symbol_type, set(map(type, chain.from_iterable(cases))))):
        return
    for number, case in enumerate(cases):
        for position, symbol in enumerate(case):
            if not is_symbol_type(type(symbol)) and symbol is not UNKNOWN:
                hint = ", and END is added for you" if symbol is END else ""
                raise InputTypeError(
                    f"{name}[{number}][{position}] is {symbol!r:.40}: "
                    f"a symbol must be a string or an integer{hint}"
                )


def _with_attributes(cases: list[Case], name: str, attributes: Any) -> list[Case]:
    shape = "attributes must hold a list of dicts for each sequence, like [[{'cost': 3}, {}], [{}]]"
    if not _is_sequence(attributes):
        raise InputTypeError(f"{shape}; got a {type(attributes).__name__}")
    attributes = list(attributes)
    for number, events in enumerate(attributes):
        if not _is_sequence(events):
            raise InputTypeError(f"{shape}; attributes[{number}] is {events!r:.40}")
    if len(attributes) != len(cases):
        raise InputError(f"{name} has {len(cases):,} sequences, and attributes {len(attributes):,}")
    return [
        replace(case, attributes=list(events))
        for case, events in zip(cases, attributes, strict=True)
    ]


def _check_events(cases: list[Case], name: str) -> None:
    for number, case in enumerate(cases):
        if case.attributes is None:
            continue
        if len(case.attributes) != len(case):
            raise InputError(
                f"{name}[{number}] has {len(case):,} symbols, and attributes[{number}] has "
                f"{len(case.attributes):,} dicts. Give one for each symbol, and none for the end."
            )
        for position, event in enumerate(case.attributes):
            if not isinstance(event, Mapping):
                raise InputTypeError(
                    f"attributes[{number}][{position}] is {event!r:.40}: it must be a dict, "
                    "which may be empty"
                )


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)
