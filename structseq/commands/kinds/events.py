"""Event logs, for next-symbol predictors."""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from structseq._util.errors import FormatError, InputError
from structseq.commands.kinds.base import Kind
from structseq.commands.logs import LOG_OPTIONS, add_log_options, holds_log, open_log_for, remember
from structseq.commands.sequences import log_batches
from structseq.commands.settings import announce_training, apply_settings
from structseq.commands.summary import Summary
from structseq.data.cases import Case, split_by_time
from structseq.formats.events.log import EventLog
from structseq.formats.events.reading import LOG_FORMATS
from structseq.formats.io.source import Source

_ENOUGH_TO_JUDGE = 100  # events
_NEARLY_ALL = 0.9


class Events(Kind):
    description = "an event log"
    formats = LOG_FORMATS
    options = (*LOG_OPTIONS, "sequence", "columns", "separator", "completions")

    @classmethod
    def formats_for(cls, command: str) -> tuple[str, ...]:
        return () if command == "tag" else cls.formats

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser, command: str) -> None:
        if command != "tag":
            add_log_options(parser, split="after" if command == "evaluate" else "before")

    def recognises(self, source: Source, model: Any) -> bool:
        is_for_tagger = self.args.label is not None if model is None else not hasattr(model, "rank")
        return not source.is_folder and not is_for_tagger and holds_log(source, self.args, model)

    def check(self, source: Source) -> Summary:
        return _summarise(*self._read(source))

    def train(self, source: Source, model_class: Any) -> Any:
        from structseq.predictors.defaults import predictor_for_log

        # Before any reading, so that a bad setting is refused at once.
        model = apply_settings(model_class(), self.args.set) if model_class else None
        log, cases = self._read(source)
        summary = _summarise(log, cases)
        if model is None:
            model = apply_settings(predictor_for_log(cases), self.args.set)
        elif self.args.columns and not model._uses_attributes():
            summary.warnings.append(
                f"{model_class.__name__} reads only the activities, and not --columns. "
                "BoostedPredictor and LSTMPredictor read those too."
            )
        summary.announce()
        announce_training(model)
        remember(model.fit(cases), log)
        return model

    def evaluate(self, source: Source, model: Any) -> dict[str, float]:
        cases = list(chain.from_iterable(log_batches(source, self.args, model)))
        if not cases:
            raise FormatError(f"{source.name} has no cases to score")
        return model.evaluate(cases, completions=self.args.completions is not False)

    def _read(self, source: Source) -> tuple[EventLog, list[Case]]:
        log = open_log_for(None, source, self.args)
        cases = log.cases()
        _refuse_implausible(log, cases)
        if self.args.before is not None:
            cases, _ = split_by_time(cases, self.args.before)
            if not cases:
                raise InputError(f"no case of {source.name} starts so early. Move --before.")
        return log, cases


def _refuse_implausible(log: EventLog, cases: list[Case]) -> None:
    name, layout = log.source.name, log.layout
    n_events = sum(map(len, cases))
    if not n_events:
        raise FormatError(f"{name} has no events")
    if n_events < _ENOUGH_TO_JUDGE:
        return
    if len(cases) == n_events:
        raise FormatError(
            f"every row of {name} has another {layout.sequence!r}, so no case has two events. "
            "Name the column of the case with --sequence."
        )
    if len(set(chain.from_iterable(cases))) > _NEARLY_ALL * n_events:
        raise FormatError(
            f"nearly every event of {name} has another {layout.symbol!r}, so none can be "
            "predicted. Name the column of the activity with --symbol."
        )


def _summarise(log: EventLog, cases: list[Case]) -> Summary:
    first = cases[0]
    events = zip(first.symbols, first.attributes or (), strict=True)
    keys = [key for key in (log.layout.time, *(log.layout.columns or ())) if key is not None]
    return Summary(
        name=log.source.name,
        format=log.format,
        sequences=len(cases),
        tokens=sum(map(len, cases)),
        labels=Counter(chain.from_iterable(cases)),
        warnings=log.warnings,
        skipped=log.skipped or [],
        layout={title: text for title, text in _layout_rows(log) if text},
        first=[[symbol, *(event.get(str(key), "") for key in keys)] for symbol, event in events],
        token_noun="event",
        label_noun="distinct symbol",
    )


def _layout_rows(log: EventLog) -> Iterator[tuple[str, str]]:
    layout = log.layout
    yield "case", str(layout.sequence)
    yield "activity", str(layout.symbol)
    yield "time", str(layout.time or "")
    yield "time format", layout.time_format or ""
    yield "attributes", ", ".join(map(str, layout.columns or ()))
    yield "not used", ", ".join(log.unused)
