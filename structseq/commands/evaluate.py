"""Score a model on a file: a tagger against its labels, a predictor on its sequences."""

import argparse
import json
import math
from typing import Any

from structseq import metrics
from structseq.commands.inputs import (
    add_file_options,
    as_model_values,
    load_model,
    open_data,
    read_labelled_data,
    read_symbol_data,
)
from structseq.commands.layout import choose_reader
from structseq.commands.output import print_table
from structseq.formats.rankings import read_targets
from structseq.formats.recognition import FORMATS
from structseq.formats.sequences import SEQUENCE_FORMATS
from structseq.formats.source import Source

_BATCH_SEQUENCES = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help="a file, or - for standard input")
    add("--json", action="store_true", help="print one object from metric name to value")
    add("--strict", action="store_true", help="count only spans whose tags are well formed")
    add("--targets", metavar="FILE", help="SPiCe targets, to score a predictor on prefixes")
    add_file_options(parser, [*FORMATS, *SEQUENCE_FORMATS])


def execute(args: argparse.Namespace) -> int:
    model = load_model(args.model, "rank" if args.targets else None)
    with open_data(args.data, args) as source:
        scores = (_score_predictor if hasattr(model, "rank") else _score_tagger)(
            model, source, args
        )
    if args.json:
        print(json.dumps(scores))
    else:
        print_table([], [(name, f"{value:.4f}") for name, value in scores.items()])
    return 0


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


def _score_predictor(model: Any, source: Source, args: argparse.Namespace) -> dict[str, float]:
    sequences = as_model_values(read_symbol_data(source, args), model.symbols_)
    if not args.targets:
        return {"perplexity": math.exp(-model.score(sequences))}
    targets = read_targets(args.targets, encoding=args.encoding)
    if len(targets) == len(sequences) + 1 and not args.skip_bad:  # as in one of SPiCe's own files
        targets.pop()
    written = {symbol for target in targets for symbol in target.probabilities}
    rankings = as_model_values(model.rank(sequences), written)
    return {
        score.__name__: score(targets, rankings) for score in (metrics.ndcg5, metrics.top1_accuracy)
    }
