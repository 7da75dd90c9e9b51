"""Train a model on files. With no options, features and settings are picked to suit it."""

import argparse
import time

from structseq._util.errors import InputError
from structseq._util.text import notify
from structseq.catalog import MODELS
from structseq.commands import pretrained
from structseq.commands.destinations import check_destination
from structseq.commands.inputs import expand_patterns, open_data
from structseq.commands.kinds import add_kind_options, choose_kind
from structseq.commands.settings import (
    Setting,
    check_setting_names,
    model_class_named,
    parse_setting,
)
from structseq.formats.usual import EXTRACTORS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", nargs="+", help="files or patterns, or - for standard input")
    add("--out", required=True, metavar="MODEL", help="the model file to write")
    add("--model", metavar="NAME", help=f"one of {', '.join(MODELS)}")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--template", metavar="FILE", help="take features from a CRF++ or Wapiti template")
    either("--features", choices=EXTRACTORS, help="by default, chosen by the format")
    pretrained.add_arguments(parser)
    add("--validation", metavar="FILE", help="stop when the score on this file stops improving")
    add("--no-calibration", action="store_true", help="skip the fits that make confidences honest")
    add(
        "--set",
        type=parse_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any argument of the model, such as c2=0.1 or features.window=3; may be repeated",
    )
    add("--scheduler", metavar="ADDRESS", help="share the work among a Dask cluster's workers")
    add("--checkpoint", metavar="DIR", help="a folder from which a killed run goes on")
    add_kind_options(parser, "train")


def execute(args: argparse.Namespace) -> int:
    start = time.perf_counter()
    first, *args.more_files = paths = expand_patterns(args.data)
    check_destination(args.out, inputs=[*paths, args.template, args.validation])
    if args.scheduler is not None:
        args.set = [*args.set, Setting("scheduler", args.scheduler)]
    model_class = pretrained.model_class_for(args, model_class_named(args.model))
    check_setting_names(args.set, model_class)
    with open_data(first, args) as source:
        kind = choose_kind(source, args, model_class)
        if args.more_files and not kind.takes_several_files:
            raise InputError(
                f"{first} is read as {kind.description}, which must be in one file. Join the files."
            )
        model = kind.train(source, model_class)
    pretrained.announce_choice(getattr(model, "tagger_", model))
    model.save(args.out)
    notify(f"Saved {args.out} after {time.perf_counter() - start:.1f} s.")
    return 0
