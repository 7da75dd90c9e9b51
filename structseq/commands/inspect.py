"""Show a model's settings, how its training went, and its strongest weights."""

import argparse

from structseq.commands.output import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("--top", type=int, default=5, metavar="N", help="weights for each label (default: 5)")


def execute(args: argparse.Namespace) -> int:
    from structseq.tasks.inspection import inspect

    for table in inspect(args.model, args.top):
        print_table(*table)
    return 0
