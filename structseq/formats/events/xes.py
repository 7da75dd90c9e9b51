"""XES (IEEE 1849): a `log` of `trace`s of `event`s, whose children are typed attributes."""

import math
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from structseq._util.checks import suggest
from structseq._util.errors import FormatError
from structseq.data.cases import Case
from structseq.formats.events.columns import (
    CASE_PREFIX,
    XES_ACTIVITY,
    XES_CASE,
    XES_TIME,
    LogLayout,
    is_event_key,
)
from structseq.formats.events.log import EventLog, LoggedEvent, make_case
from structseq.formats.events.numbers import as_name
from structseq.formats.events.times import BadTime, TimeColumn
from structseq.formats.io.markup import Element, XmlFile
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import head

_OPENING = re.compile(r"\s*+(?:(?><\?.*?\?>|<!--.*?-->|<!DOCTYPE.*?>)\s*+)*+<(\w+:)?log[\s>]", re.S)
_TYPES = ("string", "id", "boolean", "int", "float", "date")  # lists and containers are left out


class _BadEvent(Exception):
    pass


def is_xes(source: Source) -> bool:
    return source.suffix == ".xes" or bool(_OPENING.match("\n".join(head(source))))


class XesLog(EventLog):
    """A column is an attribute's key. As in pm4py, `case:KEY` is an attribute of the trace."""

    format = "xes"

    def __init__(
        self, source: Source, given: LogLayout, trained: LogLayout | None, skipped: list[str] | None
    ) -> None:
        super().__init__(source, given, trained, skipped)
        self._given = given
        like = LogLayout()
        if trained and str(trained.sequence).startswith(CASE_PREFIX):  # it had XES's names too
            like = trained
        self._columns = like.columns if given.columns is None else given.columns
        self._case_key = str(given.sequence or like.sequence or XES_CASE)
        if not self._case_key.startswith(CASE_PREFIX):
            raise FormatError(
                f"in XES a case is a trace, so --sequence must name a trace's attribute, such as "
                f"{XES_CASE}, and not {self._case_key!r}. It can be left out."
            )
        self._symbol_key = str(given.symbol or like.symbol or XES_ACTIVITY)
        self._time_key = str(given.time or like.time or XES_TIME)
        self._times = TimeColumn(given.time_format)
        self._keys: dict[str, None] = {}  # all that were met, in order

    def _batches(self, whole: bool) -> Iterator[list[Case]]:
        cases = (self._case(trace, number) for number, trace in enumerate(self._traces(), 1))
        yield from self.source.batches(cases, len)
        self._check_given_keys()
        keys = [key for key in self._keys if key not in (self._case_key, self._time_key)]
        columns = [key for key in keys if self._is_wanted(key)]
        self.unused = [key for key in keys if key not in (*columns, *self._symbol_key.split("+"))]
        time = self._time_key if self._time_key in self._keys else None
        self.layout = replace(
            self._given,
            sequence=self._case_key,
            symbol=self._symbol_key,
            time=time,
            columns=columns,
        )

    def _traces(self) -> Iterator[Element]:
        for element in XmlFile(self.source):
            if element.name == "trace":
                yield element
            elif element.name == "event":  # IEEE 1849 allows it, for a log that has no cases yet
                problem = "this event is outside any trace, so it has no case"
                self.source.fault(element.line, problem, self.skipped)

    def _check_given_keys(self) -> None:
        """Any event may lack an attribute, so a misspelt one shows only at the end."""
        for key in self._given.sequence, self._given.time, *(self._given.columns or ()):
            if self._keys and key not in (None, "", XES_CASE) and key not in self._keys:
                advice = suggest(key, list(self._keys)[:50])
                raise FormatError(f"{self.source.name} has no attribute {key!r}. {advice}")

    def _case(self, trace: Element, number: int) -> Case:
        shared = self._attributes(trace, CASE_PREFIX)
        events = []
        for event in trace.children:
            if event.name == "event":
                try:
                    events.append(self._event(shared | self._attributes(event, "")))
                except (_BadEvent, BadTime) as fault:
                    self.source.fault(event.line, str(fault), self.skipped)
        name = as_name(_text(shared[self._case_key])) if self._case_key in shared else str(number)
        return make_case(name, events, self._trained.time or self._time_key)

    def _attributes(self, element: Element, prefix: str) -> dict[str, Element]:
        found = {
            prefix + child.attributes.get("key", ""): child
            for child in element.children
            if child.name in _TYPES
        }
        self._keys |= dict.fromkeys(found)
        return {key: child for key, child in found.items() if _text(child)}

    def _event(self, found: dict[str, Element]) -> LoggedEvent:
        keys = [self._symbol_key] if self._symbol_key in found else self._symbol_key.split("+")
        for key in keys:
            if key not in found:
                raise _BadEvent(f"this event has no {key!r}, which --symbol takes for the activity")
        symbol = sys.intern("+".join(as_name(_text(found[key])) for key in keys))
        time = self._times.read(_text(found[self._time_key])) if self._time_key in found else None
        attributes = {
            self._key(key): _value(each) for key, each in found.items() if self._is_wanted(key)
        }
        return LoggedEvent(symbol, time, attributes)

    def _is_wanted(self, key: str) -> bool:
        if key in (self._symbol_key, self._time_key):
            return False
        return is_event_key(key) if self._columns is None else key in self._columns


def _text(attribute: Element) -> str:
    return attribute.attributes.get("value", "").strip()


def _value(attribute: Element) -> Any:
    text = _text(attribute)
    if attribute.name == "date":
        return TimeColumn().read(text)
    if attribute.name not in ("int", "float"):
        return sys.intern(text)
    try:
        number = float(text)
    except ValueError:
        raise _BadEvent(f"the {attribute.name} {text[:40]!r} is not a number") from None
    return number if math.isfinite(number) else None
