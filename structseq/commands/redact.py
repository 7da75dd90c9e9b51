"""Hide the spans of texts behind placeholders, and write the texts in their own format."""

import argparse
import os

from structseq.commands.options import (
    add_file_options,
    add_many_files,
    add_text_options,
    options_of,
)
from structseq.commands.output import check_standard_output, print_as_it_comes
from structseq.tasks import pipeline
from structseq.tasks.inputs import as_inputs, open_data, trained_tagger
from structseq.tasks.many_files import is_for_many_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add_many_files(parser, "anything that tag reads; a folder of texts needs --out")
    add("--recall", type=float, help="the share of span tokens to hide (default: 0.95)")
    add("--validation", metavar="FILE", help="set the threshold on these annotated texts")
    add_file_options(parser, ("spans",), "text", "document", "csv", "tsv")
    add_text_options(parser)


def execute(args: argparse.Namespace) -> int:
    from structseq.tasks.spans.redact import redacted, with_threshold

    model = trained_tagger(args.model)
    options = with_threshold(model, options_of(args))
    is_folder = len(args.data) == 1 and os.path.isdir(args.data[0])
    if not is_folder and is_for_many_files(args.data, options):
        pipeline.answer_files("redact", args.model, args.data, options)
        return 0
    (data,) = as_inputs(args.data[0])
    check_standard_output([args.model, data])
    with open_data(data, options, answering=True) as source:
        print_as_it_comes(redacted(model, source, options))
    return 0
