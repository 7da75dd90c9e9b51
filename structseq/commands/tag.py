"""Label a file and write it to standard output, in its own layout."""

import argparse
import gc
from collections.abc import Iterator
from contextlib import contextmanager

from structseq.commands.options import (
    TAGGING,
    add_file_options,
    add_label_options,
    add_text_options,
    options_of,
)
from structseq.commands.output import check_standard_output, print_as_it_comes
from structseq.tasks import pipeline
from structseq.tasks.options import TOOLS

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help="a file, or - for standard input; labels are not needed")
    add("--confidence", action="store_true", help="add the probability of each label")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--nbest", type=int, metavar="N", help="write the N likeliest labellings")
    either("--keep-labels", action="store_true", help="keep the file's labels, and fill the gaps")
    add("--spans", action="store_true", help="write each text's spans as a line of JSON")
    add("--to", choices=TOOLS, help="write the spans for this tool instead")
    add("--out", metavar="FOLDER", help="the new folder that --to brat fills")
    add_file_options(parser, TAGGING, "text", "document")
    add_label_options(parser)
    add_text_options(parser)


def execute(args: argparse.Namespace) -> int:
    check_standard_output([args.model, args.data])
    options = options_of(args)
    with pipeline.answering(args.model, args.data, options, "tag") as (task, model, source):
        with _seldom_collecting():
            print_as_it_comes(task.write(model, source, options))
        return 0


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """A batch is many lists without cycles, which the garbage collector would search in vain."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
