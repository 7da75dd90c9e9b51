"""Rank the symbols that may follow each prefix, or each case of an event log."""

import argparse

from structseq._util.memory import seldom_collecting
from structseq.commands.options import PREDICTION, add_file_options, add_log_options, options_of
from structseq.commands.output import check_standard_output, print_as_it_comes
from structseq.tasks import pipeline
from structseq.tasks.base import json_lines
from structseq.tasks.inputs import trained_predictor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="PREFIXES", help="a prefix a line, an event log, or - for standard input")
    add("--top", "-k", type=int, default=5, metavar="K", help="symbols in a ranking (default: 5)")
    add("--json", action="store_true", help="write JSON with probabilities, as is done for a log")
    add("--complete", action="store_true", help="write JSON, with a typical continuation too")
    add("--samples", type=int, default=0, metavar="N", help="write JSON, with N random ones too")
    add("--only-running", action="store_true", help="leave out a log's cases that have ended")
    add_file_options(parser, PREDICTION)
    add_log_options(parser, split="after")


def execute(args: argparse.Namespace) -> int:
    check_standard_output([args.model, args.data])
    options, model = options_of(args), trained_predictor(args.model)
    with pipeline.answering(model, args.data, options) as (task, source), seldom_collecting():
        if args.json:
            print_as_it_comes(map(json_lines, task.annotate(model, source, options)))
        else:
            print_as_it_comes(task.write(model, source, options))
    return 0
