"""List the likely faults in annotated spans, and say how far the annotators agree."""

import argparse
import json

from structseq.commands.options import (
    add_file_options,
    add_label_options,
    add_text_options,
    options_of,
)
from structseq.commands.output import check_standard_output, print_table
from structseq.tasks.base import Record
from structseq.tasks.inputs import as_inputs

_SUSPECTS_SHOWN = 30
_CELL_CHARACTERS = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", nargs="+", help="files or patterns, or - for standard input")
    add("--json", action="store_true", help="print one object, with every suspect")
    add("--errors", metavar="FILE.html", help="write a page of the suspects in their texts")
    add_file_options(parser, ("spans", "tokens"))
    add_label_options(parser)
    add_text_options(parser)


def execute(args: argparse.Namespace) -> int:
    from structseq.tasks.spans.audit import audit

    check_standard_output(as_inputs(args.data))
    result = audit(args.data, options_of(args))
    record = result.as_record()
    if args.json:
        print(json.dumps(record))
        return 0
    if result.pairs:
        rows = [(*pair[:3], f"{pair.f1:.4f}") for pair in result.pairs]
        print_table(["annotator", "and", "texts", "f1"], rows, n_left=2)
        print(f"Agreement: {result.agreement:.4f}\n")
    columns = ["place", "problem", "label", "text", "perhaps", "confidence"]
    print_table(columns, list(map(_row, record["suspects"][:_SUSPECTS_SHOWN])), n_left=5)
    print(f"Suspects: {len(result.suspects):,}. --errors FILE.html shows them in their texts.")
    return 0


def _row(suspect: Record) -> list[str]:
    proposal = suspect["proposal"] or {}
    perhaps = proposal.get("label" if suspect["problem"] == "label" else "text", "")
    cells = [text[:_CELL_CHARACTERS] for text in (suspect["label"], suspect["text"], perhaps)]
    return [suspect["place"], suspect["problem"], *cells, f"{suspect['confidence']:.2f}"]
