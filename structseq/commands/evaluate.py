"""Score a model on a file: a tagger against its labels, a predictor on its sequences."""

import argparse
import json
from typing import Any

from structseq.commands.options import add_options_for_any_data, options_of
from structseq.commands.output import check_standard_output, print_table
from structseq.metrics.calibration import N_BANDS, Calibration
from structseq.metrics.tagging import Score
from structseq.tasks import pipeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help="a file, or - for standard input")
    add("--json", action="store_true", help="print one object from metric name to value")
    add("--strict", action="store_true", help="count only spans whose tags are well formed")
    add("--threshold", type=float, metavar="P", help="score every span of at least this confidence")
    add("--errors", metavar="FILE.html", help="write a page of the wrong spans, worst first")
    add("--recall", type=float, help="that of redact, whose leaks are reported (default: 0.95)")
    add("--targets", metavar="FILE", help="SPiCe targets, to score a predictor on prefixes")
    add(
        "--completions",
        action=argparse.BooleanOptionalAction,
        help="also score a predictor's completions, which is slow (default: for logs)",
    )
    add_options_for_any_data(parser, split="after")


def execute(args: argparse.Namespace) -> int:
    check_standard_output([args.model, args.data, args.targets])
    evaluation = pipeline.evaluate(args.model, args.data, options_of(args))
    if args.json:
        print(json.dumps(evaluation.scores))
        return 0
    for title, scores in evaluation.tables.items():
        _print_scores(title, scores)
    if evaluation.calibration is not None:
        _print_calibration(evaluation.calibration, evaluation.answers)
    print_table([], [(name, f"{value:.4f}") for name, value in evaluation.scores.items()])
    return 0


def _print_scores(title: str, scores: dict[Any, Score]) -> None:
    rows = [
        (name, f"{score.precision:.4f}", f"{score.recall:.4f}", f"{score.f1:.4f}", score.support)
        for name, score in scores.items()
    ]
    print_table([title, "precision", "recall", "f1", "support"], rows)


def _print_calibration(found: Calibration, answers: str) -> None:
    rows = []
    for band, (count, claimed, right) in enumerate(found.bands):
        if count:
            limits = f"{band / N_BANDS:.1f} to {(band + 1) / N_BANDS:.1f}"
            rows.append((limits, int(count), f"{claimed / count:.4f}", f"{right / count:.4f}"))
    if rows:
        print_table(["confidence", answers, "mean", "share right"], rows)
