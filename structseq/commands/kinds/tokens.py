"""Tokens with a label each, for taggers."""

import argparse
import math
import sys
from collections import Counter
from inspect import signature
from itertools import chain
from typing import Any

from structseq import metrics
from structseq.commands import defaults
from structseq.commands.inputs import as_model_values, open_data, read_labelled_data
from structseq.commands.kinds.base import Kind, Summary
from structseq.commands.layout import choose_reader, layout_of
from structseq.commands.output import print_table, report_skipped
from structseq.commands.settings import announce_training, apply_settings
from structseq.formats.base import Format, Record, Tagging, head
from structseq.formats.labelled import Labelled
from structseq.formats.recognition import FORMATS, make_format, recognise
from structseq.formats.source import Source

_BATCH_SEQUENCES = 500


class LabelledTokens(Kind):
    description = "labelled tokens"
    formats = tuple(FORMATS)
    options = ("template", "features", "validation", "columns", "label", "strict")

    @classmethod
    def formats_for(cls, command: str) -> tuple[str, ...]:
        return (*cls.formats, "text") if command == "tag" else cls.formats

    def recognises(self, source: Source, model: Any) -> bool:
        return not source.is_folder

    def check(self, source: Source) -> Summary:
        return self._read(source)[2]

    def _read(self, source: Source) -> tuple[Format, Labelled, Summary]:
        args = self.args
        reader = make_format(args.format or recognise(head(source)), args.columns, args.label)
        data = read_labelled_data(reader, source, args)
        labels = Counter(map(str, filter(None, chain(*data.y))))
        summary = Summary(source.name, reader.name, len(data.X), sum(map(len, data.X)), 0, labels)
        return reader, data, summary

    def train(self, source: Source, model_class: Any) -> Any:
        from structseq.features import Template

        args = self.args
        template = args.template and Template.from_file(args.template, args.encoding)
        reader, data, summary = self._read(source)
        summary.announce()
        features = template or defaults.extractor(args.features, data)
        model = apply_settings(defaults.tagger(model_class, features, data), args.set)
        announce_training(model)
        validation = {}
        if args.validation:
            if "X_val" not in signature(model.fit).parameters:
                raise ValueError(f"a {type(model).__name__} takes no --validation")
            with open_data(args.validation, args) as held_out:
                same = make_format(reader.name, args.columns, args.label)
                validation["X_val"], validation["y_val"] = read_labelled_data(same, held_out, args)
        model.fit(data.X, data.y, **validation)
        model.input_ = layout_of(reader)
        return model

    def evaluate(self, source: Source, model: Any) -> dict[str, float]:
        return _score_tagger(model, source, self.args)

    def tag(self, source: Source, model: Any) -> None:
        args = self.args
        skipped: list[str] | None = [] if args.skip_bad else None
        reader = choose_reader(model, source, args, labelled=False)
        for batch in source.batches(reader.records(source, skipped), Record.size):
            taggings = iter(_tag(model, [record for record in batch if record.tokens], args))
            lines = []
            for record in batch:
                lines += (
                    _annotate(reader, record, next(taggings)) if record.tokens else record.lines
                )
            sys.stdout.write("\n".join(lines) + "\n")
            sys.stdout.flush()
        report_skipped(skipped)


def _score_tagger(model: Any, source: Source, args: argparse.Namespace) -> dict[str, float]:
    data = read_labelled_data(choose_reader(model, source, args, labelled=True), source, args)
    truth = as_model_values(data.y, model.classes_)
    predicted = [
        labels
        for start in range(0, len(data.X), _BATCH_SEQUENCES)
        for labels in model.predict(data.X[start : start + _BATCH_SEQUENCES])
    ]
    scores = metrics.tagging_scores(truth, predicted)
    if args.strict:
        scores["span_f1"] = metrics.span_f1(truth, predicted, strict=True)
    if not args.json:
        _print_scores("label", metrics.label_scores(truth, predicted))
        if "span_f1" in scores:
            by_type = metrics.span_type_scores(truth, predicted, strict=args.strict)
            _print_scores(
                "span",
                by_type | {"all spans": metrics.span_score(truth, predicted, strict=args.strict)},
            )
    return scores


def _print_scores(title: str, scores: dict[Any, metrics.Score]) -> None:
    rows = [
        (name, *(f"{value:.4f}" for value in score[:3]), score.support)
        for name, score in scores.items()
    ]
    print_table([title, "precision", "recall", "f1", "support"], rows)


def _tag(model: Any, records: list[Record], args: argparse.Namespace) -> list[list[Tagging]]:
    """The labellings to write for each record."""
    X = [record.tokens for record in records]
    if not X:
        return []
    if args.nbest:
        taggings = [
            [
                Tagging(labels, None, rank, math.exp(log_p))
                for rank, (labels, log_p) in enumerate(best)
            ]
            for best in model.predict_nbest(X, args.nbest)
        ]
    elif args.keep_labels:
        fixed = as_model_values([record.labels for record in records], model.classes_)
        taggings = [[Tagging(labels)] for labels in model.predict(X, fixed=fixed)]
    else:
        taggings = [[Tagging(labels)] for labels in model.predict(X)]
    if args.confidence:
        column = {label: number for number, label in enumerate(model.classes_)}
        for choices, marginals in zip(taggings, model.predict_marginals(X), strict=True):
            for tagging in choices:
                chosen = [column[label] for label in tagging.labels]
                tagging.confidences = marginals[range(len(chosen)), chosen].tolist()
    return taggings


def _annotate(reader: Format, record: Record, taggings: list[Tagging]) -> list[str]:
    lines: list[str] = []
    for tagging in taggings:
        if lines and not reader.one_line_each:
            lines.append("")
        lines += reader.annotate(record, tagging)
    return lines
