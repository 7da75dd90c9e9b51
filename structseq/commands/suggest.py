"""Choose the texts that are most worth annotating next, and write them with the model's spans."""

import argparse

from structseq.commands.options import add_file_options, add_text_options, options_of
from structseq.commands.output import check_standard_output, print_as_it_comes
from structseq.tasks.options import TOOLS
from structseq.tasks.spans.suggest import BATCH, suggest
from structseq.tasks.spans.tagging import as_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="TEXTS", help="anything that tag reads")
    add("--top", type=int, default=BATCH, metavar="N", help=f"how many (default: {BATCH})")
    add(
        "--exclude",
        action="extend",
        nargs="+",
        metavar="DATA",
        help="leave out the texts that these files have annotated",
    )
    add("--to", choices=TOOLS, help="write them for this tool, and not as JSON Lines")
    add("--out", metavar="FOLDER", help="the new folder that --to brat fills")
    add_file_options(parser, ("spans",), "text", "csv", "tsv")
    add_text_options(parser)


def execute(args: argparse.Namespace) -> int:
    check_standard_output([args.model, args.data])
    options = options_of(args)
    batch, project = suggest(args.model, args.data, options)
    print_as_it_comes(as_output([batch], project, options))
    return 0
