"""The task of labelling tokens."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from structseq._util.dask import connect
from structseq._util.errors import InputError
from structseq.catalog import find_class
from structseq.data.examples import Examples
from structseq.data.findings import Findings
from structseq.formats.dataset import Dataset
from structseq.formats.detect.layout import layout_of
from structseq.formats.detect.recognition import FORMATS
from structseq.formats.io.source import Source
from structseq.formats.tokens import base
from structseq.formats.tokens.labelled import Labelled, Reading
from structseq.model.chain.spaces import LabelStates
from structseq.schema import Schema, TaskName
from structseq.schema.tokens import TokenSchema
from structseq.tasks import pretrained
from structseq.tasks.base import Evaluation, Model, Record, Task, check_fit_takes
from structseq.tasks.inputs import Data, as_model_values
from structseq.tasks.options import Options
from structseq.tasks.settings import apply_settings, given_model, model_class, settings_of
from structseq.tasks.summary import Summary
from structseq.tasks.tokens import defaults
from structseq.tasks.tokens.intake import (
    Manner,
    constant_columns,
    drop_columns,
    picked,
    summarise,
)
from structseq.tasks.tokens.reader import choose_reader, hint_of, reading_options
from structseq.tasks.tokens.scoring import score_tagger
from structseq.tasks.tokens.training_files import TrainingFiles
from structseq.tasks.tokens.writing import tagged_records, tagged_text

_TOKENS_TO_CHOOSE_BY = 1_000


class TokenTask(Task):
    name = "tokens"
    description = "labelled tokens"
    formats = tuple(FORMATS)
    options = (
        *("columns", "label", "separator", "sequence", "label_names", "empty_label", "outside"),
        *("template", "features", "validation", "strict", "checkpoint"),
        *pretrained.OPTIONS,
    )

    def recognises(
        self, source: Source, options: Options, wanted: TaskName | None, like: Schema | None
    ) -> bool:
        return not source.is_folder

    def hint(self, model: Model) -> TokenSchema:
        return hint_of(model)

    def read(self, source: Source, options: Options, like: Schema | None = None) -> Dataset:
        if isinstance(like, TokenSchema):
            reader = choose_reader(like, source, options, labelled=True)
            reading = Reading(reader, source, options.skip_bad, doubting=False, checked=True)
        else:
            reading = _first_reading(source, options)
        findings = Findings(options.skip_bad)

        def batches() -> Iterator[Examples]:
            for batch in source.batches(reading, base.Record.size):
                y = [record.labels for record in batch]
                y = as_model_values(y, like.labels) if like else y
                yield Examples([record.tokens for record in batch], y)
            findings.skipped += reading.skipped
            for warning in reading.census.warnings():
                findings.warn(warning)

        schema = TokenSchema(format=reading.reader.name, layout=layout_of(reading.reader))
        return Dataset(source.name, schema, batches(), findings)

    def summarise(self, data: Dataset, options: Options) -> Summary:
        raise NotImplementedError  # `check` and `read_training` count as they read

    def check(self, source: Source, options: Options) -> Summary:
        reading = _first_reading(source, options)
        for _ in reading:
            pass
        first = reading.census.first
        assert first is not None  # a file without labelled tokens has been refused
        if kept := drop_columns(reading.reader, constant_columns(reading), options):
            first.tokens = picked(kept, first.tokens)
        return summarise(reading)

    def read_training(self, first: Source, more: list[Data], options: Options) -> Dataset:
        reading = _first_reading(first, options)
        records = iter(reading)
        start = _first_records(records)
        scheduler = None
        if settings_of(options) or options.validation or options.checkpoint:
            # A bad value, or a scheduler that is not there, is refused before a long read.
            early = _new_tagger(reading.collect(start), (), options)
            scheduler = early.get_params().get("scheduler")
            if scheduler is not None:
                connect(scheduler).close()
        files = TrainingFiles(options, reading, chain(start, records))
        files.add(more, scheduler)
        data = files.finish()
        layout = layout_of(files.reader)
        schema = TokenSchema(
            format=data.format,
            layout=layout | {"fillers": files.fillers} if files.fillers else layout,
            labels=tuple(files.labels),
            n_inputs=len(layout["columns"] or ()) or 1,
            takes_attributes=data.format == "crfsuite",
        )
        stream = None if scheduler is None else files.for_workers()
        examples = Examples(data.X, data.y, data.weights)
        return Dataset(first.name, schema, [examples], for_workers=stream)

    def default_model(self, data: Dataset, options: Options) -> Any:
        examples: Any = data.collect()
        labels = data.schema.labels or list(Counter(chain.from_iterable(examples.y)))
        if model_class(options) is None:  # a chain of labels, so too many can be refused at once
            LabelStates(len(labels)).check_size()
        labelled = Labelled(examples.X, examples.y, str(data.schema.format), [])
        return _new_tagger(labelled, labels, options)

    def fit(self, model: Any, data: Dataset, validation: Dataset | None, options: Options) -> None:
        super().fit(
            model, replace(data, schema=replace(data.schema, labels=())), validation, options
        )
        if isinstance(data.schema, TokenSchema) and (fillers := data.schema.layout.get("fillers")):
            model._accept_fillers(fillers)

    def evaluate(self, model: Model, data: Dataset, options: Options) -> Evaluation:
        return score_tagger(model, data, options)

    def annotate(self, model: Model, source: Source, options: Options) -> Iterator[list[Record]]:
        return tagged_records(model, self._reader(model, source, options), source, options)

    def write(self, model: Model, source: Source, options: Options) -> Iterator[str]:
        """The file in its own layout, with the model's labels."""
        return tagged_text(model, self._reader(model, source, options), source, options)

    def _reader(self, model: Model, source: Source, options: Options) -> base.Format:
        if options.nbest is not None and not hasattr(model, "predict_nbest"):
            raise InputError("this model has no n-best. Use --confidence.")
        return choose_reader(self.hint(model), source, options, labelled=False)


def _first_reading(source: Source, options: Options) -> Reading:
    return Manner(reading_options(options), options.skip_bad).reading(source)


def _new_tagger(data: Labelled, labels: Any, options: Options) -> Any:
    settings, model = settings_of(options), given_model(options)
    if model is None:
        if options.template:
            features = find_class("Template").from_file(options.template, options.encoding)
        else:
            features = defaults.extractor(options.features, data)
        model = defaults.tagger(model_class(options), features, data, labels, settings)
    if options.no_calibration and "calibrate" in model.get_params():
        model.set_params(calibrate=False)
    apply_settings(pretrained.with_encoder(model, options), settings)
    asked = {"X_val": options.validation, "checkpoint": options.checkpoint}
    check_fit_takes(model, [name for name, value in asked.items() if value is not None])
    return model


def _first_records(records: Iterator[base.Record]) -> list[base.Record]:
    first, n_tokens = [], 0
    for record in records:
        first.append(record)
        n_tokens += len(record.tokens)
        if n_tokens >= _TOKENS_TO_CHOOSE_BY:
            break
    return first
