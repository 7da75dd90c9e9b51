"""Rank the symbols that may follow each prefix, or each case of an event log."""

import argparse
import json
from typing import Any

import numpy as np

from structseq._util.checks import check_integer
from structseq.commands.destinations import check_standard_output
from structseq.commands.inputs import load_model, open_data
from structseq.commands.logs import holds_log
from structseq.commands.sequences import add_sequence_options, as_json, log_batches, symbol_batches
from structseq.data.cases import Case
from structseq.data.symbols import UNKNOWN
from structseq.formats.symbols.rankings import ranking_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="PREFIXES", help="a prefix a line, an event log, or - for standard input")
    add("--top", "-k", type=int, default=5, metavar="K", help="symbols in a ranking (default: 5)")
    add("--json", action="store_true", help="write JSON with probabilities, as is done for a log")
    add("--complete", action="store_true", help="write JSON, with the likeliest continuation too")
    add_sequence_options(parser)


def execute(args: argparse.Namespace) -> int:
    check_standard_output([args.model, args.data])
    check_integer("--top", args.top)
    model = load_model(args.model, "rank")
    with open_data(args.data, args, answering=True) as source:
        is_log = holds_log(source, args, model)
        for batch in (log_batches if is_log else symbol_batches)(source, args, model):
            if is_log or args.json or args.complete:
                lines = _json_lines(model, batch, args)
            else:
                lines = list(map(ranking_line, model.rank(batch, k=args.top)))
            print("".join(f"{line}\n" for line in lines), end="", flush=True)
    return 0


def _json_lines(model: Any, prefixes: list[Case], args: argparse.Namespace) -> list[str]:
    answers: list[dict[str, Any]] = [
        {"sequence": prefix.name, "next": _likeliest(model.symbols_, probabilities, args.top)}
        for prefix, probabilities in zip(prefixes, model.predict_proba(prefixes), strict=True)
    ]
    if args.complete:
        for answer, completion in zip(answers, model.complete(prefixes), strict=True):
            answer["completion"] = completion
    return [json.dumps(answer, ensure_ascii=False) for answer in answers]


def _likeliest(symbols: list[Any], probabilities: np.ndarray, k: int) -> list[dict[str, Any]]:
    order = np.argsort(-probabilities, kind="stable")[: k + 1]
    codes = [code for code in order if symbols[code] is not UNKNOWN][:k]
    return [
        {"symbol": as_json(symbols[code]), "probability": float(probabilities[code])}
        for code in codes
    ]
