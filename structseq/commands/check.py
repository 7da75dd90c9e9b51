"""Show how a file would be read, and train nothing."""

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
    add("data", metavar="DATA", help="a file, or - for standard input")
    add("--json", action="store_true", help="print one object")
    add("--model", metavar="NAME", help="read the file as for training this model")
    add_options_for_any_data(parser, split="before")


def execute(args: argparse.Namespace) -> int:
    check_standard_output([args.data])
    summary = pipeline.check(args.data, options_of(args))
    summary.findings.report_skipped()
    if args.json:
        _print_json(summary)
    else:
        _print_text(summary)
    return 0


def _print_json(summary: Summary) -> None:
    facts = {
        "format": summary.format,
        "sequences": summary.sequences,
        "tokens": summary.tokens,
        "unlabelled": summary.unlabelled,
        "labels": {str(label): n for label, n in summary.labels.most_common()},
        "warnings": summary.findings.messages(),
    }
    print(json.dumps(facts))


def _print_text(summary: Summary) -> None:
    print(printable(summary.one_line()), end="\n\n")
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
    for warning in summary.findings.messages():
        print(f"Warning: {printable(warning)}")


def _short(value: object) -> str:
    text = str(value)
    return text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 3] + "..."
