"""Label a file and write it to standard output, in its own layout; or many, to a folder."""

import argparse

from structseq._util.memory import seldom_collecting
from structseq.commands.options import (
    TAGGING,
    add_file_options,
    add_label_options,
    add_many_files,
    add_text_options,
    options_of,
)
from structseq.commands.output import check_standard_output, print_as_it_comes
from structseq.tasks import pipeline
from structseq.tasks.inputs import as_inputs, trained_tagger
from structseq.tasks.many_files import is_for_many_files
from structseq.tasks.options import RECORD_FORMATS, TOOLS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add_many_files(parser, "a file, or - for standard input; labels are not needed")
    add("--confidence", action="store_true", help="add the probability of each label")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--nbest", type=int, metavar="N", help="write the N likeliest labellings")
    either("--keep-labels", action="store_true", help="keep the file's labels, and fill the gaps")
    add("--spans", action="store_true", help="write each text's spans as a line of JSON")
    add("--threshold", type=float, metavar="P", help="write every span of at least this confidence")
    add(
        "--to",
        choices=(*RECORD_FORMATS, *TOOLS),
        help="write a record for each string, or the spans for a tool; brat needs --out",
    )
    add_file_options(parser, TAGGING, "text", "document")
    add_label_options(parser)
    add_text_options(parser)


def execute(args: argparse.Namespace) -> int:
    options = options_of(args)
    if is_for_many_files(args.data, options):
        pipeline.answer_files("tag", args.model, args.data, options)
        return 0
    (data,) = as_inputs(args.data[0])
    check_standard_output([args.model, data])
    model = trained_tagger(args.model)
    with pipeline.answering(model, data, options) as (task, source), seldom_collecting():
        print_as_it_comes(task.write(model, source, options))
    return 0
