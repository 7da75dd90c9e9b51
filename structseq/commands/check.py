"""Show how files would be read, and train nothing."""

import argparse
import json

from structseq._util.text import printable
from structseq.commands.options import add_options_for_any_data, options_of
from structseq.commands.output import check_standard_output, print_table
from structseq.tasks import pipeline
from structseq.tasks.summary import Summary

_LABELS_SHOWN = 50
_TOKENS_SHOWN = 25
_CELL_CHARACTERS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", nargs="+", help="anything that train reads")
    add("--json", action="store_true", help="print an object for each file")
    add("--model", metavar="NAME", help="read the files as for training this model")
    add_options_for_any_data(parser, split="before")


def execute(args: argparse.Namespace) -> int:
    inputs = pipeline.training_inputs(args.data)
    check_standard_output(inputs)
    for number, summary in enumerate(pipeline.check(inputs, options_of(args))):
        summary.findings.report_skipped()
        if args.json:
            _print_json(summary)
            continue
        print(printable(summary.one_line()))
        if number == 0:  # the others are read like it
            _print_details(summary)
        for warning in summary.findings.messages():
            print(f"Warning: {printable(warning)}")
    return 0


def _print_json(summary: Summary) -> None:
    facts = {
        "name": summary.name,
        "format": summary.format,
        "sequences": summary.sequences,
        "tokens": summary.tokens,
        "unlabelled": summary.unlabelled,
        "labels": {str(label): n for label, n in summary.labels.most_common()},
        "warnings": summary.findings.messages(),
    }
    print(json.dumps(facts))


def _print_details(summary: Summary) -> None:
    print()
    if summary.layout:
        print_table([], list(summary.layout.items()), n_left=2)

    labels = [(_short(label), f"{n:,}") for label, n in summary.labels.most_common(_LABELS_SHOWN)]
    if len(summary.labels) > _LABELS_SHOWN:
        labels.append((f"and {len(summary.labels) - _LABELS_SHOWN:,} more", ""))
    print_table([summary.label_noun, "count"], labels)

    if summary.first:
        rows = [list(map(_short, row)) for row in summary.first[:_TOKENS_SHOWN]]
        print("The first sequence" + (" begins:" if len(summary.first) > _TOKENS_SHOWN else ":"))
        print_table([], rows, n_left=len(rows[0]))


def _short(value: object) -> str:
    text = str(value)
    return text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 3] + "..."
