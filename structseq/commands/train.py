"""Train a model on files. With no options, features and settings are picked to suit it."""

import argparse
import json
import time
from functools import partial
from typing import Any

from structseq._util.text import notify
from structseq.catalog import MODELS
from structseq.commands.options import add_options_for_any_data, options_of
from structseq.tasks import pipeline
from structseq.tasks.options import EXTRACTORS

_JSON_SPELLINGS = {"True": "true", "False": "false", "None": "null", "none": "null"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        metavar="DATA",
        nargs="*",
        help="files, patterns, a data set such as anystyle, or - for standard input",
    )
    add("--out", required=True, metavar="MODEL", help="the model file to write")
    add("--model", metavar="NAME", help=f"one of {', '.join(MODELS)}")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--template", metavar="FILE", help="take features from a CRF++ or Wapiti template")
    either("--features", choices=EXTRACTORS, help="by default, chosen by the format")
    add(
        "--encoder",
        metavar="NAME",
        help="add a pretrained encoder's vectors to the features: a hub name, or a folder",
    )
    add("--fine-tune", action="store_true", help="train the encoder's weights too")
    add(
        "--vectors",
        metavar="NAME",
        help="add word vectors: an encoder's hub name or folder, or a GloVe or word2vec text file",
    )
    add("--validation", metavar="FILE", help="stop when the score on this file stops improving")
    add("--no-calibration", action="store_true", help="skip the fits that make confidences honest")
    add(
        "--set",
        type=_setting,
        action="append",
        metavar="NAME=VALUE",
        help="any argument of the model, such as c2=0.1 or features.window=3; may be repeated",
    )
    add("--scheduler", metavar="ADDRESS", help="share the work among a Dask cluster's workers")
    add("--checkpoint", metavar="DIR", help="a folder from which a killed run goes on")
    repeated = partial(parser.add_argument_group("lists, and texts").add_argument, action="append")
    repeated(
        "--terms",
        metavar="[LABEL=]FILE",
        help="a table of term, label and perhaps id; or with LABEL, a term a line; may be repeated",
    )
    repeated("--patterns", metavar="FILE", help="a table of label and pattern; matches always win")
    repeated("--unlabelled", metavar="TEXTS", help="texts for a teacher or for terms to label")
    add(
        "--teacher",
        metavar="MODEL",
        help="distil this model, or a hub's token classifier, into a quick one; needs --unlabelled",
    )
    add_options_for_any_data(parser, split="before")


def execute(args: argparse.Namespace) -> int:
    start = time.perf_counter()
    args.set = dict(args.set or ())
    pipeline.train(args.data or None, options_of(args))
    notify(f"Saved {args.out} after {time.perf_counter() - start:.1f} s.")
    return 0


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, as in c2=0.1, not {text!r}")
    for parse in (json.loads, float):
        try:
            return name, parse(_JSON_SPELLINGS.get(value, value))
        except (ValueError, RecursionError):
            continue
    return name, value
