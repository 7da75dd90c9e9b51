"""Event logs, for next-symbol predictors."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from structseq._util.errors import FormatError, InputError, spell_options, warn_of_data
from structseq.data.cases import Case
from structseq.data.time_splits import split_by_time
from structseq.formats.dataset import Dataset
from structseq.formats.events.reading import LOG_FORMATS, EventLog, is_log
from structseq.formats.io.source import Source, head
from structseq.schema import Schema, TaskName
from structseq.schema.events import LogSchema
from structseq.tasks.base import Evaluation, Model, Record
from structseq.tasks.events.summary import CASES_SEARCHED, log_summary
from structseq.tasks.inputs import Data
from structseq.tasks.options import Options
from structseq.tasks.prediction import PredictionTask, all_cases, as_examples, score_every_prefix
from structseq.tasks.settings import apply_settings, given_model, model_class, settings_of
from structseq.tasks.summary import Summary, log

if TYPE_CHECKING:
    from structseq.predictors.alarms import Alarms

_LOG_OPTIONS = ("symbol", "time", "time_format", "time_zone", "decimal", "before", "after")
_CASE_OPTIONS = ("closed", "ends", "as_of", "outcome", "live", "only_running")


class EventTask(PredictionTask):
    name = "events"
    description = "an event log"
    formats = LOG_FORMATS
    options = (*_LOG_OPTIONS, *_CASE_OPTIONS, "sequence", "columns", "separator", "completions")

    def recognises(
        self, source: Source, options: Options, wanted: TaskName | None, like: Schema | None
    ) -> bool:
        is_for_tagger = options.label is not None if wanted is None else wanted != "symbols"
        holds_lists = source.format is not None and not source.is_sheet
        if source.is_folder or is_for_tagger or holds_lists:
            return False
        if options.format:
            return options.format in LOG_FORMATS
        telling = _LOG_OPTIONS if wanted is None else (*_LOG_OPTIONS, "sequence", "columns")
        if {*telling, *_CASE_OPTIONS} & set(options.given()):
            return True
        if like and like.format in LOG_FORMATS:
            # Such a model can also be asked about activities that are typed on a line.
            words = " ".join(head(source)[:1]).split()
            return source.is_sheet or not set(words) <= set(map(str, like.labels))
        return is_log(source, options.separator)

    def hint(self, model: Model) -> Schema:
        return model.log_hint

    def read(self, source: Source, options: Options, like: Schema | None = None) -> Dataset:
        opened = EventLog(source, options, like if isinstance(like, LogSchema) else None)
        batches = source.batches(_chosen_cases(opened, options), len)
        return Dataset(
            opened.name, opened.schema, as_examples(batches, like, opened.findings), opened.findings
        )

    def summarise(self, data: Dataset, options: Options) -> Summary:
        cases = all_cases(data)
        assert isinstance(data.schema, LogSchema)
        activities = Counter(chain.from_iterable(cases))
        return log_summary(data.name, data.schema, data.findings, len(cases), activities, cases)

    def check(self, first: Source, more: list[Data], options: Options) -> list[Summary]:
        if more or options.before is not None:
            return super().check(first, more, options)
        return [self._count_events(first, options)]

    def _count_events(self, source: Source, options: Options) -> Summary:
        """Events are counted as they come, and only those of the first cases are kept."""
        opened = EventLog(source, options, None)
        first, activities = defaultdict(list), Counter[Any]()
        traces = set(opened.rows.empty_cases)
        wanted = set(islice(opened.rows.sizes, CASES_SEARCHED))
        for number, events in enumerate(opened.events()):
            activities.update(event.activity for event in events)
            traces.update(event.trace for event in events)
            for event in events if number == 0 else ():
                if event.trace in wanted:
                    first[event.trace].append(event)
        cases = list(map(opened.parser.case, first.values()))
        return log_summary(
            opened.name, opened.schema, opened.findings, len(traces), activities, cases
        )

    def default_model(self, data: Dataset, options: Options) -> Any:
        from structseq.predictors.defaults import predictor_for_log

        kind = model_class(options)
        model = given_model(options) or (kind() if kind else predictor_for_log(all_cases(data)))
        apply_settings(model, settings_of(options))
        has_columns = any(column != "" for column in options.columns or ())
        if kind and has_columns and not model._uses_attributes():
            warn_of_data(
                f"{kind.__name__} reads only the activities, and not --columns. "
                "BoostedPredictor and LSTMPredictor read those too."
            )
        if options.outcome is not None and not model._uses_attributes():
            raise InputError(f"{type(model).__name__} learns no --outcome. BoostedPredictor does.")
        return model

    def fit(self, model: Any, data: Dataset, validation: Dataset | None, options: Options) -> None:
        super().fit(model, data, validation, options)
        log.info("%s", spell_options(_statuses(all_cases(data), model.n_running_)))

    def annotate(self, model: Model, source: Source, options: Options) -> Iterator[list[Record]]:
        for records in super().annotate(model, source, options):
            if not options.only_running:
                yield records
            elif all("status" in record for record in records):
                yield [record for record in records if record["status"] != "ended"]
            else:
                raise InputError("without times, --only-running needs --closed or --ends")

    def surprisals(
        self, model: Model, source: Source, options: Options, alarms: "Alarms | None"
    ) -> Iterator[list[Record]]:
        """With `live`, there is a record for each event, as soon as it has been read."""
        if not options.live:
            yield from super().surprisals(model, source, options, alarms)
            return
        from structseq.predictors.records import live_record

        opened, stream = EventLog(source, options, model.log_hint, live=True), model.stream()
        # An export may say "closed" on every row of a case, which tells nothing of when it ends.
        born_closed: set[str] = set()
        for events in opened.events():
            records = []
            if len(born_closed) > 2 * stream.max_cases:
                born_closed = set(filter(stream.__contains__, born_closed))
            for event in events:
                if event.closed and event.case not in stream:
                    born_closed.add(event.case)
                update = stream.add(event.case, event.activity, event.attributes)
                has_ended = opened.parser.has_ended([event]) and event.case not in born_closed
                end = stream.close(event.case) if has_ended else None
                records.append(live_record(event.case, event.activity, update, end, alarms))
            yield records
        if stream.n_forgotten:
            opened.findings.warn(
                f"{stream.n_forgotten:,} silent cases were forgotten, to keep {stream.max_cases:,} "
                "open. Say which have ended with --closed or --ends."
            )
        opened.findings.report()

    def evaluate(self, model: Model, data: Dataset, options: Options) -> Evaluation:
        if not (cases := all_cases(data)):
            raise FormatError(f"{data.name} has no cases to score")
        found = score_every_prefix(model, cases, completions=options.completions is not False)
        scored = [each.input for each in found.predictions]
        n_running = sum(each.answer.is_running for each in found.predictions)
        if n_running:
            log.info("%s", spell_options(_statuses(scored, n_running)))
        return found


def _chosen_cases(opened: EventLog, options: Options) -> Iterable[Case]:
    """Those on the side of a split that the options ask for, which takes all to be known."""
    if options.after is not None:
        return split_by_time(list(opened.cases()), options.after)[1]
    if options.before is None:
        return opened.cases()
    earlier, _ = split_by_time(list(opened.cases()), options.before)
    if not earlier:
        raise InputError(f"no case of {opened.name} starts so early. Move --before.")
    return earlier


def _statuses(cases: list[Case], n_running: int) -> str:
    """What a model took the cases to be."""
    counts = f"Cases: {len(cases) - n_running:,} ended, {n_running:,} running"
    if all(case.ended is not None for case in cases):
        return f"{counts}."
    if not any(case.start for case in cases):
        return f"{counts}. Without times, only --closed or --ends can show that one is running."
    return f"{counts}, as their times suggest. If the log says which are which, give --closed."
