"""Tokens with a label each, for taggers."""

from collections.abc import Collection, Iterator
from inspect import signature
from itertools import chain
from typing import Any

from structseq._util.dask import connect
from structseq._util.errors import InputError
from structseq.catalog import find_class
from structseq.commands import defaults, pretrained
from structseq.commands.inputs import as_model_values, open_data
from structseq.commands.kinds.base import Kind
from structseq.commands.options import reading_options
from structseq.commands.output import report_skipped, report_warnings
from structseq.commands.settings import announce_training, apply_settings
from structseq.commands.summary import Summary
from structseq.commands.tokens.intake import (
    Manner,
    constant_columns,
    drop_columns,
    picked,
    summarise,
)
from structseq.commands.tokens.reader import choose_reader
from structseq.commands.tokens.scoring import score_tagger
from structseq.commands.tokens.training_files import TrainingFiles
from structseq.commands.tokens.writing import write_tagged
from structseq.formats.detect.layout import layout_of
from structseq.formats.detect.recognition import FORMATS
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Format, Record
from structseq.formats.tokens.labelled import Labelled, Reading
from structseq.model.chain.spaces import LabelStates

_TOKENS_TO_CHOOSE_BY = 1_000


class LabelledTokens(Kind):
    description = "labelled tokens"
    formats = tuple(FORMATS)
    takes_several_files = True
    options = (
        *("columns", "label", "separator", "sequence", "label_names"),
        *("template", "features", "validation", "strict", "checkpoint"),
        *pretrained.OPTIONS,
    )

    @classmethod
    def formats_for(cls, command: str) -> tuple[str, ...]:
        return (*cls.formats, "text") if command == "tag" else cls.formats

    def recognises(self, source: Source, model: Any) -> bool:
        return not source.is_folder

    def check(self, source: Source) -> Summary:
        reading = self._reading(source)
        for _ in reading:
            pass
        first = reading.census.first
        assert first is not None  # a file without labelled tokens has been refused
        if kept := drop_columns(reading.reader, constant_columns(reading), self.args):
            first.tokens = picked(kept, first.tokens)
        return summarise(reading)

    def train(self, source: Source, model_class: Any) -> Any:
        args, template = self.args, None
        if args.template:
            template = find_class("Template").from_file(args.template, args.encoding)
        reading = self._reading(source)
        records = iter(reading)
        first = _first_records(records)
        scheduler = None
        if args.set or args.validation or args.checkpoint:
            # A bad value, or a scheduler that is not there, is refused before a long read.
            early = self._new_tagger(model_class, template, reading.collect(first), labels=())
            scheduler = getattr(early, "scheduler", None)
            if scheduler is not None:
                connect(scheduler).close()
        files = TrainingFiles(args, reading, chain(first, records))
        files.add(args.more_files, scheduler)
        data = files.finish()
        if model_class is None:  # a chain of labels, so too many can be refused at once
            LabelStates(len(files.labels)).check_size()
        model = self._new_tagger(model_class, template, data, files.labels)
        arguments = self._fit_arguments(files, data)
        announce_training(model)
        stream = None if scheduler is None else files.for_workers()
        given = stream or data
        model.fit(given.X, given.y, **arguments)
        model.input_ = layout_of(files.reader)
        if files.fillers:
            model._accept_fillers(files.fillers)
        defaults.calibrate(model, args, data, arguments)
        return model

    def evaluate(self, source: Source, model: Any) -> dict[str, float]:
        reader = choose_reader(model, source, self.args, labelled=True)
        return score_tagger(model, self._reading(source, reader), self.args)

    def tag(self, source: Source, model: Any) -> None:
        reader = choose_reader(model, source, self.args, labelled=False)
        write_tagged(model, reader, source, self.args)

    def _reading(self, source: Source, reader: Format | None = None) -> Reading:
        """A pass over a file. The labels are doubted unless an earlier file chose the `reader`."""
        if reader is None:
            return Manner(reading_options(self.args), self.args.skip_bad).reading(source)
        return Reading(reader, source, self.args.skip_bad, doubting=False, checked=True)

    def _new_tagger(
        self, model_class: Any, template: Any, data: Labelled, labels: Collection[Any]
    ) -> Any:
        args = self.args
        features = template or defaults.extractor(args.features, data)
        model = defaults.tagger(model_class, features, data, labels, args.set)
        apply_settings(pretrained.with_encoder(model, args), args.set)
        for option, argument in ("validation", "X_val"), ("checkpoint", "checkpoint"):
            if getattr(args, option) and argument not in signature(model.fit).parameters:
                raise InputError(f"{type(model).__name__} takes no --{option}")
        return model

    def _fit_arguments(self, files: TrainingFiles, data: Labelled) -> dict[str, Any]:
        """What `fit` gets beside X and y."""
        arguments: dict[str, Any] = {}
        if data.weights is not None:
            arguments["sample_weight"] = data.weights
        if self.args.validation:
            arguments["X_val"], arguments["y_val"] = self._validation(files)
        if self.args.checkpoint:
            arguments["checkpoint"] = self.args.checkpoint
        return arguments

    def _validation(self, files: TrainingFiles) -> tuple[Any, Any]:
        """The validation file, read as the training files were."""
        with open_data(self.args.validation, self.args) as source:
            data = files.manner.reading(source).collect()
        report_skipped(data.skipped)
        report_warnings(data.warnings)
        return data.X, as_model_values(data.y, files.labels)


def _first_records(records: Iterator[Record]) -> list[Record]:
    first, n_tokens = [], 0
    for record in records:
        first.append(record)
        n_tokens += len(record.tokens)
        if n_tokens >= _TOKENS_TO_CHOOSE_BY:
            break
    return first
