"""Tokens with a label each, for taggers."""

from collections.abc import Iterator
from inspect import signature
from typing import Any

from structseq.catalog import find_class
from structseq.commands import defaults
from structseq.commands.inputs import as_model_values, open_data, reading_options
from structseq.commands.kinds.base import Kind, Summary
from structseq.commands.output import report_skipped, report_warnings
from structseq.commands.readers import choose_reader
from structseq.commands.scoring import score_tagger
from structseq.commands.settings import announce_training, apply_settings
from structseq.commands.tagging import write_tagged
from structseq.formats.base import Format, Layout, Record, pick
from structseq.formats.conll import Conll
from structseq.formats.labelled import Labelled, Reading
from structseq.formats.layout import layout_of, reader_like
from structseq.formats.recognition import FORMATS, open_reader
from structseq.formats.source import Source

_TOKENS_TO_CHOOSE_BY = 1_000


class LabelledTokens(Kind):
    description = "labelled tokens"
    formats = tuple(FORMATS)
    options = (
        *("columns", "label", "separator", "sequence", "label_names"),
        *("template", "features", "validation", "strict"),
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
        self._drop_constant_columns(reading, [first.tokens])
        return _summarise(reading)

    def train(self, source: Source, model_class: Any) -> Any:
        args = self.args
        template = None
        if args.template:
            template = find_class("Template").from_file(args.template, args.encoding)

        def new_tagger(data: Labelled) -> Any:
            features = template or defaults.extractor(args.features, data)
            model = apply_settings(defaults.tagger(model_class, features, data), args.set)
            if args.validation and "X_val" not in signature(model.fit).parameters:
                raise ValueError(f"a {type(model).__name__} takes no --validation")
            return model

        reading = self._reading(source)
        records = iter(reading)
        first = _first_records(records)
        if args.set or args.validation:
            new_tagger(reading.collect(first))  # to refuse a bad value before a long read
        data = reading.collect([*first, *records])
        self._drop_constant_columns(reading, data.X)
        _summarise(reading).announce()

        model, layout = new_tagger(data), layout_of(reading.reader)
        arguments = {}
        if data.weights is not None:
            arguments["sample_weight"] = data.weights
        if args.validation:
            arguments["X_val"], arguments["y_val"] = self._validation(layout, reading)
        announce_training(model)
        model.fit(data.X, data.y, **arguments)
        model.input_ = layout
        return model

    def evaluate(self, source: Source, model: Any) -> dict[str, float]:
        reader = choose_reader(model, source, self.args, labelled=True)
        return score_tagger(model, self._reading(source, reader), self.args)

    def tag(self, source: Source, model: Any) -> None:
        reader = choose_reader(model, source, self.args, labelled=False)
        write_tagged(model, reader, source, self.args)

    def _reading(self, source: Source, reader: Format | None = None) -> Reading:
        """A pass over a file. The labels are doubted unless an earlier file chose the `reader`."""
        doubting = reader is None
        reader = reader or open_reader(source, reading_options(self.args))
        return Reading(reader, source, self.args.skip_bad, doubting=doubting, checked=True)

    def _drop_constant_columns(self, reading: Reading, X: list[list[Any]]) -> None:
        """Fillers such as `-X-` say nothing, and a model that took them could not tag text."""
        reader, constants = reading.reader, reading.census.constant_columns
        is_chosen = self.args.columns or getattr(self.args, "template", None)
        if is_chosen or not constants or not isinstance(reader, Conll):
            return
        kept = [n for n in range(len(reader.roles.inputs)) if n not in constants]
        if not kept:
            return
        reader.roles.inputs = [reader.roles.inputs[n] for n in kept]
        for tokens in X:
            tokens[:] = [pick(token, kept) for token in tokens]

    def _validation(self, layout: Layout, training: Reading) -> tuple[Any, Any]:
        """The validation file, read as the training file was."""
        labels = list(training.census.labels)
        with open_data(self.args.validation, self.args) as source:
            options = reading_options(self.args)
            n_inputs = len(layout["columns"] or ()) or 1
            reader = reader_like(layout, source, options, n_inputs=n_inputs, labels=labels)
            data = self._reading(source, reader).collect()
        report_skipped(data.skipped)
        report_warnings(data.warnings)
        return data.X, as_model_values(data.y, labels)


def _first_records(records: Iterator[Record]) -> list[Record]:
    first, n_tokens = [], 0
    for record in records:
        first.append(record)
        n_tokens += len(record.tokens)
        if n_tokens >= _TOKENS_TO_CHOOSE_BY:
            break
    return first


def _summarise(reading: Reading) -> Summary:
    census, first = reading.census, reading.census.first
    assert first is not None
    shown = zip(first.tokens[:_TOKENS_TO_CHOOSE_BY], first.labels, strict=False)
    return Summary(
        name=census.name,
        format=reading.reader.name,
        sequences=census.n_sequences,
        tokens=census.n_tokens,
        unlabelled=census.n_unlabelled,
        labels=census.labels,
        warnings=census.warnings(),
        skipped=reading.skipped,
        layout=reading.reader.describe(),
        first=[(_as_text(token), "(none)" if label is None else label) for token, label in shown],
    )


def _as_text(token: Any) -> str:
    return token if isinstance(token, str) else " | ".join(token)
