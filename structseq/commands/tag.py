"""Label a file and write it to standard output, in its own layout."""

import argparse
import math
import sys
from typing import Any

from structseq._util.checks import check_integer
from structseq.commands.inputs import (
    add_file_options,
    as_model_values,
    load_model,
    open_data,
)
from structseq.commands.layout import choose_reader
from structseq.commands.output import report_skipped
from structseq.formats.base import Format, Record, Tagging
from structseq.formats.recognition import FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help="a file, or - for standard input; labels are not needed")
    add("--confidence", action="store_true", help="add the probability of each label")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--nbest", type=int, metavar="N", help="write the N likeliest labellings")
    either("--keep-labels", action="store_true", help="keep the file's labels, and fill the gaps")
    add_file_options(parser, [*FORMATS, "text"])


def execute(args: argparse.Namespace) -> int:
    model = load_model(args.model, "predict")
    if args.nbest is not None:
        check_integer("--nbest", args.nbest)
        if not hasattr(model, "predict_nbest"):
            raise ValueError(f"a {type(model).__name__} has no n-best. Use --confidence.")
    skipped: list[str] | None = [] if args.skip_bad else None
    with open_data(args.data, args) as source:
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
    return 0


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
