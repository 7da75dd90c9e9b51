"""Rank the symbols that may follow each prefix: a ranking a line, with -1 for the end."""

import argparse

from structseq._util.checks import check_integer
from structseq.commands.destinations import check_standard_output
from structseq.commands.inputs import add_file_options, as_model_values, load_model, open_data
from structseq.commands.output import report_skipped
from structseq.formats.base import head
from structseq.formats.rankings import ranking_line
from structseq.formats.sequences import SEQUENCE_FORMATS, recognise_sequences, stream_sequences


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="PREFIXES", help="a file with a prefix a line, or - for standard input")
    add("--top", "-k", type=int, default=5, metavar="K", help="symbols in a ranking (default: 5)")
    add_file_options(parser, list(SEQUENCE_FORMATS), columns=False)


def execute(args: argparse.Namespace) -> int:
    check_standard_output([args.model, args.data])
    check_integer("--top", args.top)
    model = load_model(args.model, "rank")
    skipped: list[str] | None = [] if args.skip_bad else None
    with open_data(args.data, args, answering=True) as source:
        prefixes = stream_sequences(
            source, args.format or recognise_sequences(head(source)), skipped
        )
        for batch in source.batches(prefixes, len):
            rankings = model.rank(as_model_values(batch, model.symbols_), k=args.top)
            print(*map(ranking_line, rankings), sep="\n", flush=True)
    report_skipped(skipped)
    return 0
