"""Label a file and write it to standard output, in its own layout."""

import argparse
import gc
from collections.abc import Iterator
from contextlib import contextmanager

from structseq._util.checks import check_integer
from structseq._util.errors import InputError
from structseq.commands.destinations import check_standard_output
from structseq.commands.inputs import load_model, open_data
from structseq.commands.kinds import add_kind_options, choose_kind

MAX_NBEST = 10_000

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help="a file, or - for standard input; labels are not needed")
    add("--confidence", action="store_true", help="add the probability of each label")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--nbest", type=int, metavar="N", help="write the N likeliest labellings")
    either("--keep-labels", action="store_true", help="keep the file's labels, and fill the gaps")
    add_kind_options(parser, "tag")


def execute(args: argparse.Namespace) -> int:
    check_standard_output([args.model, args.data])
    if args.nbest is not None:
        check_integer("--nbest", args.nbest, high=MAX_NBEST)
    model = load_model(args.model, "predict")
    if args.nbest is not None and not hasattr(model, "predict_nbest"):
        raise InputError(f"the model in {args.model} has no n-best. Use --confidence.")
    with open_data(args.data, args, answering=True) as source, _seldom_collecting():
        choose_kind(source, args, model).tag(source, model)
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
