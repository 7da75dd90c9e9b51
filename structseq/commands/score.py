"""Say how surprising each event of each sequence is, and flag the unusual sequences."""

import argparse
import json
from itertools import chain
from typing import Any

from structseq._util.checks import check_number
from structseq._util.errors import InputError
from structseq._util.text import notify
from structseq.commands.destinations import check_standard_output
from structseq.commands.inputs import load_model, open_data
from structseq.commands.output import count
from structseq.commands.sequences import add_sequence_options, as_json, batches_of_cases
from structseq.data.cases import Case
from structseq.data.symbols import END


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
    add_sequence_options(parser)


def execute(args: argparse.Namespace) -> int:
    if args.false_alarms is not None:
        check_number("--false-alarms", args.false_alarms, low=1e-9, high=0.99)
    elif args.normal or args.only_flagged:
        raise InputError("--normal and --only-flagged need a rate, as in --false-alarms 0.01")
    check_standard_output([args.model, args.data, args.normal])
    model = load_model(args.model, "rank")
    threshold = None if args.false_alarms is None else _threshold(model, args)
    n_sequences = n_flagged = 0
    with open_data(args.data, args, answering=True) as source:
        for batch in batches_of_cases(source, args, model):
            lines = []
            for case, review in zip(batch, model._review(batch), strict=True):
                answer = _answer(case, review, threshold, args.unfinished)
                n_flagged += answer.get("flagged", False)
                if not args.only_flagged or answer["flagged"]:
                    lines.append(json.dumps(answer, ensure_ascii=False) + "\n")
            n_sequences += len(batch)
            print("".join(lines), end="", flush=True)
    if threshold is not None:
        total = count(n_sequences, "sequence")
        notify(f"Flagged {n_flagged:,} of {total}, for a surprisal above {threshold:.2f}.")
    return 0


def _threshold(model: Any, args: argparse.Namespace) -> float:
    if args.normal is None:
        return model.alarm_threshold(args.false_alarms)
    whole_file = argparse.Namespace(**{**vars(args), "after": None})
    with open_data(args.normal, args) as source:
        normal = list(chain.from_iterable(batches_of_cases(source, whole_file, model)))
    return model.alarm_threshold(args.false_alarms, normal)


def _answer(case: Case, review: Any, threshold: float | None, unfinished: bool) -> dict[str, Any]:
    symbols = case.symbols if unfinished else [*case.symbols, END]
    surprisals = review.surprisals[: len(symbols)].tolist()
    answer: dict[str, Any] = {"sequence": case.name, "log_likelihood": -sum(surprisals)}
    if threshold is not None:
        answer["flagged"] = any(surprisal > threshold for surprisal in surprisals)
    answer["events"] = [
        {"symbol": as_json(symbol), "surprisal": surprisal, "expected": as_json(expected)}
        for symbol, surprisal, expected in zip(symbols, surprisals, review.expected, strict=False)
    ]
    return answer
