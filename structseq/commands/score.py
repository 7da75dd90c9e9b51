"""Say how surprising each event of each sequence is, and flag the unusual sequences."""

import argparse
import math

from structseq._util.errors import InputError
from structseq._util.text import count, notify
from structseq.commands.options import PREDICTION, add_file_options, add_log_options, options_of
from structseq.commands.output import check_standard_output
from structseq.tasks import pipeline
from structseq.tasks.base import json_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help="an event log, a sequence a line, or - for standard input")
    add(
        "--false-alarms",
        type=float,
        metavar="RATE",
        help="flag the sequences with an event more surprising than all but this share of normal "
        "sequences have, such as 0.01",
    )
    add(
        "--normal",
        metavar="FILE",
        help="normal sequences that the model was not trained on, to set that threshold "
        "(default: those that training held out)",
    )
    add("--only-flagged", action="store_true", help="write only the flagged sequences")
    add("--unfinished", action="store_true", help="the sequences may go on: leave out their ends")
    add("--live", action="store_true", help="write a line for each event of a log, at once")
    add("--report", metavar="FILE.html", help="also write the process map and the flagged cases")
    add_file_options(parser, PREDICTION)
    add_log_options(parser, split="after")


def execute(args: argparse.Namespace) -> int:
    if args.only_flagged and args.false_alarms is None:
        raise InputError("--only-flagged needs a rate, as in --false-alarms=0.01")
    check_standard_output([args.model, args.data, args.normal])
    n_records = n_flagged = 0
    with pipeline.scoring(args.model, args.data, options_of(args)) as (batches, alarms):
        for records in batches:
            flagged = [record for record in records if record.get("flagged")]
            n_records += len(records)
            n_flagged += len(flagged)
            print(json_lines(flagged if args.only_flagged else records), end="", flush=True)
    if alarms is not None:
        total = count(n_records, "event" if args.live else "sequence")
        waits = f", or that of a wait above {alarms.time:.2f}" if alarms.time < math.inf else ""
        notify(
            f"Flagged {n_flagged:,} of {total}, for a surprisal above {alarms.activity:.2f}{waits}."
        )
    return 0
