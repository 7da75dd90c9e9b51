"""What all logs share: putting a case's events in order, and reporting faults."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from structseq._util.errors import FormatError
from structseq.data.cases import Case, seconds
from structseq.data.symbols import Symbol
from structseq.formats.detect.headers import plain_name
from structseq.formats.events.columns import LogLayout
from structseq.formats.io.faults import check_skipped
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import MAX_SEQUENCE_TOKENS


class LoggedEvent(NamedTuple):
    symbol: Symbol
    time: datetime | None
    attributes: dict[str, Any]


class EventLog(ABC):
    """An open file of events. It can be read once, whole or in batches.

    Args:
        given: What the user says of the columns.
        trained: The layout of the log that a model learnt from, to fill in the rest.
        skipped: Given this list, faulty events are noted in it and left out.

    Attributes:
        layout: Once the cases are read, all that was given or found.
        warnings: What was assumed, and may be wrong.
        unused: The names of the other columns.
    """

    format: str

    def __init__(
        self, source: Source, given: LogLayout, trained: LogLayout | None, skipped: list[str] | None
    ) -> None:
        self.source, self.layout, self.skipped = source, given, skipped
        self._trained = trained or LogLayout()
        self.warnings: list[str] = []
        self.unused: list[str] = []

    def batches(self, whole: bool = False) -> Iterator[list[Case]]:
        """The cases in the order of their first lines. With `whole`, all may be held at once."""
        n_events = 0
        for batch in self._batches(whole):
            n_events += sum(map(len, batch))
            yield batch
        check_skipped(self.source.name, self.skipped or [], n_events)

    def cases(self) -> list[Case]:
        """All the cases, in the order of their first lines."""
        return [case for batch in self.batches(whole=True) for case in batch]

    @abstractmethod
    def _batches(self, whole: bool) -> Iterator[list[Case]]: ...

    def _key(self, column: Any) -> str:
        """What to call an attribute: by its column, as the model spells that."""
        if column in (self._trained.columns or ()):
            return column
        for known in self._trained.columns or ():
            if plain_name(str(known)) == plain_name(column):
                return str(known)
        return column


def make_case(name: str, events: Iterable[LoggedEvent], time_key: Any) -> Case:
    """The case of these events in order of time. Ties, and a case with untimed events, stay."""
    events = list(events)
    if len(events) > MAX_SEQUENCE_TOKENS:
        raise FormatError(
            f"case {name[:40]!r} has more than the limit of {MAX_SEQUENCE_TOKENS:,} events"
        )
    times = [event.time for event in events if event.time is not None]
    if len(times) == len(events):
        order = sorted(range(len(events)), key=lambda n: seconds(times[n]))
        events = [events[n] for n in order]
    for event in events:
        if event.time is not None:
            event.attributes[time_key] = event.time
    return Case(
        symbols=[event.symbol for event in events],
        attributes=[event.attributes for event in events],
        name=name,
        start=min(times, key=seconds, default=None),
    )
