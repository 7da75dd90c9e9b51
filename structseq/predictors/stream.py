"""Scoring events one by one, as they happen."""

import math
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from structseq import storage
from structseq._util.checks import check_number
from structseq._util.errors import InputError, InputTypeError, warn_of_data
from structseq._util.files import PathLike
from structseq.data.cases import Event, check_cases
from structseq.data.corpus import code_book
from structseq.data.states import State, join_rows, take_rows
from structseq.data.symbols import UNKNOWN, Symbol
from structseq.predictors.attributes import EventEncoder
from structseq.predictors.forecasting import STALLED_CHANCE
from structseq.predictors.models.forecasts import Durations
from structseq.predictors.records import likeliest
from structseq.predictors.values import as_seconds

if TYPE_CHECKING:
    from structseq.predictors.fitted import FittedPredictor

MAX_OPEN_CASES = 100_000

_TOP = 5


class Update(NamedTuple):
    """What a stream says of one event.

    Attributes:
        surprisal: -log p of its activity.
        next: The likeliest activities to follow it, each with its probability. END may be one.
        expected: The activity that was likeliest in its place.
        time_surprisal: How odd the wait for it was, if the model has learnt times.
        late: Whether its time is before that of its case's previous event.
    """

    surprisal: float
    next: list[tuple[Symbol, float]]
    expected: Symbol
    time_surprisal: float | None
    late: bool


@dataclass
class _OpenCase:
    """All that is kept of a case. It does not grow."""

    state: State  # the model's
    p_end: float  # and not the whole distribution, which is as long as the alphabet
    summary: np.ndarray  # for the forecasts, as one row
    last: int  # code
    times: dict[str, tuple[float, float]] = field(default_factory=dict)  # each's first and latest


class Stream(storage.Stored):
    """The open cases of a live log. An event costs the same however long its case is.

    Events count in the order in which they are added. A late one, whose time is before its case's
    latest, counts as if it had come at that latest time.

    Attributes:
        n_forgotten: How many cases were dropped to stay within `max_cases`.
    """

    def __init__(self, model: "FittedPredictor", max_cases: int) -> None:
        self.model, self.max_cases, self.n_forgotten = model, max_cases, 0
        self._cases: OrderedDict[Hashable, _OpenCase] = OrderedDict()  # the longest silent first
        self._codes = code_book(model.symbols_)
        self._encoder = EventEncoder(model.attributes, model.clock)
        self._expected = {each.name for each in model.attributes}  # until it has warned
        self._waits: Durations | None = model.forecasts.until_next if model.forecasts else None

    def __len__(self) -> int:
        return len(self._cases)

    def __contains__(self, case: Hashable) -> bool:
        return case in self._cases

    def add(self, case: Hashable, symbol: Symbol, attributes: Event | None = None) -> Update:
        """Score an event. The first of a name opens that case. A faulty one changes nothing."""
        event = {} if attributes is None else attributes
        if type(symbol) is not str or type(event) is not dict:
            check_cases([[symbol]], "the event", [[event]])
        if self._expected and not self._expected <= event.keys():
            self._warn_of_missing(attributes)
        before = self._cases.get(case, self._blank)
        code = self._codes.get(symbol, self._codes[UNKNOWN])
        levels, times, waits = self._encoder.after(event, before.times)
        codes = np.array([code])
        state, summary = self.model.model.advance(before.state, codes, levels), before.summary
        wait, time_surprisal = waits.get(str(self.model.clock), math.nan), None
        if self._waits and self.model.forecasts:
            seconds = np.array([math.nan if wait < 0 else wait])
            time_surprisal = float(
                self._waits.surprisals(summary, np.array([before.last]), seconds)[0]
            )
            summary = self.model.forecasts.summaries.after(summary, codes, levels)
        p_before, p = (self.model.model.distribution(each)[0] for each in (before.state, state))
        self._cases[case] = _OpenCase(state, float(p[-1]), summary, code, times)
        self._cases.move_to_end(case)
        if len(self._cases) > self.max_cases:
            self._cases.popitem(last=False)
            self.n_forgotten += 1
        ((expected, _),) = likeliest(self.model, p_before, 1)
        following = likeliest(self.model, p, _TOP)
        return Update(-math.log(p_before[code]), following, expected, time_surprisal, wait < 0)

    def close(self, case: Hashable) -> float:
        """Forget a case that has ended, and return the surprisal of its ending here."""
        if case not in self._cases:
            raise InputError(f"there is no open case called {case!r:.60}")
        return -math.log(self._cases.pop(case).p_end)

    def overdue(self, now: Any, chance: float = STALLED_CHANCE) -> list[Hashable]:
        """The open cases whose next event is unusually late, the latest first.

        A case that has more likely ended than not is never among them.

        Args:
            now: A time, such as a `datetime`.
            chance: A case is overdue if so long a wait has a lower chance than this.
        """
        check_number("chance", chance, low=1e-12, high=1)
        if self._waits is None:
            raise InputError("this model has learnt no times, so no case can be overdue")
        try:
            seconds = as_seconds(now)
        except (TypeError, ValueError):
            raise InputTypeError(f"now must be a time, not {now!r:.60}") from None
        clock = str(self.model.clock)
        waiting = {
            name: case
            for name, case in self._cases.items()
            if clock in case.times and case.p_end < 0.5
        }
        if not waiting:
            return []
        cases, names = waiting.values(), list(waiting)
        rows = np.concatenate([case.summary for case in cases])
        silences = np.array([max(0, seconds - case.times[clock][1]) for case in cases])
        _, chances = self._waits.tails(rows, np.array([case.last for case in cases]), silences)
        return [names[n] for n in np.argsort(chances, kind="stable") if chances[n] < chance]

    def save(self, path: PathLike) -> None:
        """Write the stream, with its model, to one file, which `structseq.load` reads."""
        storage.write(path, self)

    def _warn_of_missing(self, event: Event | None) -> None:
        """Any value may be missing, but a missing time or another name is likelier a mistake."""
        missing = self._expected - set(event or ())
        others = set(event or ()) - self._expected - {self.model.clock}
        if event is None or others or self.model.clock in missing:
            self._expected = set()
            warn_of_data(
                f"the model was trained with the attributes {', '.join(sorted(missing)[:20])}, and "
                "this event lacks them. It predicts better with them. Give None for a missing one."
            )

    @cached_property
    def _blank(self) -> _OpenCase:
        model, forecasts = self.model.model, self.model.forecasts
        state = model.blank(1)
        summary = forecasts.summaries.blank(1) if forecasts else np.empty((1, 0), np.uint8)
        return _OpenCase(state, 0.0, summary, len(self.model.symbols_) - 1)

    def _to_fields(self) -> dict[str, Any]:
        cases = [self._blank, *self._cases.values()]  # so that no array is empty
        state = {
            "fitted": self.model,
            "max_cases": self.max_cases,
            "n_forgotten": self.n_forgotten,
            "names": list(self._cases),
            "states": join_rows(case.state for case in cases),
            "p_ends": [case.p_end for case in cases],
            "summaries": np.concatenate([case.summary for case in cases]),
            "lasts": [case.last for case in cases],
            "times": [case.times for case in cases],
        }
        return {"state": state}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        kept = fields["state"]
        stream = cls(kept["fitted"], kept["max_cases"])
        stream.n_forgotten = kept["n_forgotten"]
        for row, name in enumerate(kept["names"], 1):
            state, summary = take_rows(kept["states"], np.array([row])), kept["summaries"][[row]]
            stream._cases[name] = _OpenCase(
                state, kept["p_ends"][row], summary, kept["lasts"][row], kept["times"][row]
            )
        return stream
