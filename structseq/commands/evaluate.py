"""Score a model on a file: a tagger against its labels, a predictor on its sequences."""

import argparse
import json

from structseq.commands.destinations import check_standard_output
from structseq.commands.inputs import load_model, open_data
from structseq.commands.kinds import add_kind_options, choose_kind
from structseq.commands.output import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help="a file, or - for standard input")
    add("--json", action="store_true", help="print one object from metric name to value")
    add("--strict", action="store_true", help="count only spans whose tags are well formed")
    add("--targets", metavar="FILE", help="SPiCe targets, to score a predictor on prefixes")
    add_kind_options(parser, "evaluate")


def execute(args: argparse.Namespace) -> int:
    check_standard_output([args.model, args.data, args.targets])
    model = load_model(args.model, "rank" if args.targets else None)
    with open_data(args.data, args) as source:
        scores = choose_kind(source, args, model).evaluate(source, model)
    if args.json:
        print(json.dumps(scores))
    else:
        print_table([], [(name, f"{value:.4f}") for name, value in scores.items()])
    return 0
