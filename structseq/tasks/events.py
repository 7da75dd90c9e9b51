"""Event logs, for next-symbol predictors."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

from structseq._util.errors import FormatError, InputError, warn_of_data
from structseq.data.cases import Case, split_by_time
from structseq.data.findings import Findings
from structseq.formats.dataset import Dataset
from structseq.formats.events.columns import LogLayout
from structseq.formats.events.reading import LOG_FORMATS, is_log, open_log
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import head
from structseq.schema import Schema, TaskName
from structseq.schema.events import LogSchema
from structseq.tasks.base import Evaluation, Model
from structseq.tasks.options import Options
from structseq.tasks.prediction import PredictionTask, all_cases, as_examples, score_every_prefix
from structseq.tasks.settings import apply_settings, given_model, model_class, settings_of
from structseq.tasks.summary import Summary

_LOG_OPTIONS = ("symbol", "time", "time_format", "before", "after")
_CASES_A_BATCH = 500
_ENOUGH_TO_JUDGE = 100  # events
_NEARLY_ALL = 0.9


class EventTask(PredictionTask):
    name = "events"
    description = "an event log"
    formats = LOG_FORMATS
    options = (*_LOG_OPTIONS, "sequence", "columns", "separator", "completions")

    def recognises(
        self, source: Source, options: Options, wanted: TaskName | None, like: Schema | None
    ) -> bool:
        is_for_tagger = options.label is not None if wanted is None else wanted != "symbols"
        if source.is_folder or is_for_tagger:
            return False
        if options.format:
            return options.format in LOG_FORMATS
        telling = _LOG_OPTIONS if wanted is None else (*_LOG_OPTIONS, "sequence", "columns")
        if set(telling) & set(options.given()):
            return True
        if like and like.format in LOG_FORMATS:
            # Such a model can also be asked about activities that are typed on a line.
            words = " ".join(head(source)[:1]).split()
            return source.is_workbook or not set(words) <= set(map(str, like.labels))
        return is_log(source, options.separator)

    def hint(self, model: Model) -> Schema:
        from structseq.predictors.attributes import NumberAttribute, TimeAttribute

        hint = super().hint(model)
        attributes = model.attributes
        if isinstance(hint, LogSchema) or not attributes:
            return hint
        # A model that was fitted in Python knows only the names of its attributes.
        times = [each.name for each in attributes if isinstance(each, TimeAttribute)]
        layout = LogLayout(
            time=times[0] if len(times) == 1 else None,
            columns=[each.name for each in attributes],
            numbers=[each.name for each in attributes if isinstance(each, NumberAttribute)],
        )
        return LogSchema(format=None, labels=hint.labels, layout=asdict(layout))

    def read(self, source: Source, options: Options, like: Schema | None = None) -> Dataset:
        findings = Findings(options.skip_bad)
        given = LogLayout(
            options.sequence, options.symbol, options.time, options.columns, options.time_format
        )
        trained = LogLayout(**like.layout) if isinstance(like, LogSchema) else None
        skipped = findings.skipped if options.skip_bad else None
        log = open_log(source, options.format, given, skipped, options.separator, trained)

        def batches() -> Iterator[list[Case]]:
            if options.before is not None:
                earlier, _ = split_by_time(log.cases(), options.before)
                if not earlier:
                    raise InputError(f"no case of {source.name} starts so early. Move --before.")
                yield earlier
            elif options.after is not None:  # all the cases must be known to place any
                _, later = split_by_time(log.cases(), options.after)
                for start in range(0, len(later), _CASES_A_BATCH):
                    yield later[start : start + _CASES_A_BATCH]
            else:
                yield from log.batches(whole=like is None)
            data.schema = replace(schema, layout=asdict(log.layout))
            data.unused = log.unused  # type: ignore[attr-defined]
            for warning in log.warnings:
                findings.warn(warning)

        schema = LogSchema(format=log.format)
        data = Dataset(source.name, schema, as_examples(batches(), like, findings), findings)
        return data

    def summarise(self, data: Dataset, options: Options) -> Summary:
        cases = all_cases(data)
        assert isinstance(data.schema, LogSchema)
        layout = LogLayout(**data.schema.layout)
        _refuse_implausible(data.name, layout, cases)
        first = cases[0]
        events = zip(first.symbols, first.attributes or (), strict=True)
        keys = [key for key in (layout.time, *(layout.columns or ())) if key is not None]
        described = {
            "case": str(layout.sequence),
            "activity": str(layout.symbol),
            "time": str(layout.time or ""),
            "time format": layout.time_format or "",
            "attributes": ", ".join(map(str, layout.columns or ())),
            "not used": ", ".join(data.unused),  # type: ignore[attr-defined]
        }
        return Summary(
            name=data.name,
            format=str(data.schema.format),
            sequences=len(cases),
            tokens=sum(map(len, cases)),
            labels=Counter(chain.from_iterable(cases)),
            findings=data.findings,
            layout={title: text for title, text in described.items() if text},
            first=[[each, *(event.get(str(key), "") for key in keys)] for each, event in events],
            token_noun="event",
            label_noun="distinct symbol",
        )

    def default_model(self, data: Dataset, options: Options) -> Any:
        from structseq.predictors.defaults import predictor_for_log

        kind = model_class(options)
        model = given_model(options) or (kind() if kind else predictor_for_log(all_cases(data)))
        apply_settings(model, settings_of(options))
        if kind and options.columns and not model._uses_attributes():
            warn_of_data(
                f"{kind.__name__} reads only the activities, and not --columns. "
                "BoostedPredictor and LSTMPredictor read those too."
            )
        return model

    def evaluate(self, model: Model, data: Dataset, options: Options) -> Evaluation:
        if not (cases := all_cases(data)):
            raise FormatError(f"{data.name} has no cases to score")
        return score_every_prefix(model, cases, completions=options.completions is not False)


def _refuse_implausible(name: str, layout: LogLayout, cases: list[Case]) -> None:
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
