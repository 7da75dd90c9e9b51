"""Score two models on one file, and say whether the other one is really better."""

import argparse
from typing import Any

from structseq.commands.options import add_options_for_any_data, options_of
from structseq.commands.output import check_standard_output, print_table
from structseq.formats.io.json_values import dump_json

_LISTED = 20
_CHANGES = {
    "gained": "Gained: right only in OTHER",
    "lost": "Lost: right only in MODEL",
    "dropped_mistakes": "Wrong spans that only MODEL finds",
    "added_mistakes": "Wrong spans that only OTHER finds",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("other", metavar="OTHER", help="each difference is this model's score less MODEL's")
    add("data", metavar="TEST", help="a file with the true answers")
    add("--json", action="store_true", help="print one object, with every gain and loss")
    add_options_for_any_data(parser, split="after")


def execute(args: argparse.Namespace) -> int:
    from structseq.tasks.comparison import compare

    check_standard_output([args.model, args.other, args.data])
    found = compare(args.model, args.other, args.data, options_of(args))
    if args.json:
        print(dump_json(found))
        return 0
    for name, title in _CHANGES.items():
        if found[name]:
            _print_items(title, found[name])
    rows = [
        (name, f"{s['model']:.4f}", f"{s['other']:.4f}", f"{s['difference']:+.4f}", _interval(s))
        for name, s in found["scores"].items()
    ]
    print_table(["", "MODEL", "OTHER", "difference", "95 % interval"], rows)
    print(_verdict(found))
    return 0


def _print_items(title: str, items: list[dict[str, Any]]) -> None:
    shown = "" if len(items) <= _LISTED else f"; the first {_LISTED}, and --json has all"
    print(f"{title} ({len(items):,}{shown})")
    rows = [
        (item.get("place") or f"record {item['record']}", item["label"], item["text"][:80])
        for item in items[:_LISTED]
    ]
    print_table([], rows, n_left=3)


def _interval(score: dict[str, Any]) -> str:
    return f"{score['low']:+.4f} to {score['high']:+.4f}"


def _verdict(found: dict[str, Any]) -> str:
    if found["low"] <= 0 <= found["high"]:
        return f"This file does not show that either is better in {found['metric']}."
    return f"OTHER is {'better' if found['low'] > 0 else 'worse'} in {found['metric']}."
