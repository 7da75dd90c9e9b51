"""Train a model on a file. With no options, features and settings are picked to suit it."""

import argparse
import json
import os
import time
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from typing import Any

from structseq._util.checks import suggest
from structseq._util.text import notify
from structseq.catalog import MODELS, find_class
from structseq.commands import defaults
from structseq.commands.inputs import (
    add_file_options,
    open_data,
    read_labelled_data,
    read_symbol_data,
)
from structseq.commands.layout import layout_of
from structseq.commands.output import count
from structseq.formats.base import head
from structseq.formats.recognition import FORMATS, make_format, recognise
from structseq.formats.sequences import SEQUENCE_FORMATS, recognise_sequences
from structseq.formats.source import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a file, or - for standard input")
    add("--out", required=True, metavar="MODEL", help="the model file to write")
    add("--model", metavar="NAME", help=f"one of {', '.join(MODELS)}")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--template", metavar="FILE", help="take features from a CRF++ or Wapiti template")
    either("--features", choices=defaults.FEATURES, help="by default, chosen by the format")
    add("--validation", metavar="FILE", help="stop when the score on this file stops improving")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any argument of the model, such as c2=0.1 or features.window=3; may be repeated",
    )
    add_file_options(parser, [*FORMATS, *SEQUENCE_FORMATS])


def execute(args: argparse.Namespace) -> int:
    _check_destination(Path(args.out), [args.data, args.template, args.validation])
    kind = args.model and _model_class(args.model)
    start = time.perf_counter()
    with open_data(args.data, args) as source:
        predicts = hasattr(kind, "rank") if kind else _holds_symbols(source, args.format)
        model = (_train_predictor if predicts else _train_tagger)(kind, source, args)
    model.save(args.out)
    notify(f"Saved {args.out} after {time.perf_counter() - start:.1f} s.")
    return 0


def _train_tagger(kind: Any, source: Source, args: argparse.Namespace) -> Any:
    from structseq.features import Template

    template = args.template and Template.from_file(args.template, args.encoding)
    reader = make_format(args.format or recognise(head(source)), args.columns, args.label)
    data = read_labelled_data(reader, source, args)
    notify(
        f"Read {source.name} as {reader.name}: {count(len(data.X), 'sequence')}, "
        f"{count(sum(map(len, data.X)), 'token')}, "
        f"{count(len(defaults.labels_in(data.y)), 'label')}."
    )
    model = _configure(
        defaults.tagger(kind, template or defaults.extractor(args.features, data), data), args
    )
    validation = {}
    if args.validation:
        if "X_val" not in signature(model.fit).parameters:
            raise ValueError(f"a {type(model).__name__} takes no --validation")
        with open_data(args.validation, args) as held_out:
            same = make_format(reader.name, args.columns, args.label)
            validation["X_val"], validation["y_val"] = read_labelled_data(same, held_out, args)
    model.fit(data.X, data.y, **validation)
    model.input_ = layout_of(reader)
    return model


def _train_predictor(kind: Any, source: Source, args: argparse.Namespace) -> Any:
    for option in ("template", "features", "validation", "columns", "label"):
        if getattr(args, option) is not None:
            raise ValueError(f"--{option} is for taggers, and this trains a next-symbol predictor")
    sequences = read_symbol_data(source, args)
    notify(
        f"Read {source.name} as {args.format or recognise_sequences(head(source))}: "
        f"{count(len(sequences), 'sequence')}, {count(sum(map(len, sequences)), 'symbol')}."
    )
    kind = kind or find_class("LSTMPredictor" if find_spec("tensorflow") else "NGramPredictor")
    return _configure(kind(random_state=0), args).fit(sequences)


def _configure(model: Any, args: argparse.Namespace) -> Any:
    for name, value in args.set:
        valid = [known.replace("__", ".") for known in model.get_params()]
        if name not in valid:
            raise ValueError(
                f"{type(model).__name__} has no setting {name!r}. {suggest(name, valid)}"
            )
        model.set_params(**{name.replace(".", "__"): value})
    notify(f"Training {' '.join(repr(model).split())}")
    return model


def _model_class(name: str) -> Any:
    for known in MODELS:
        if name.lower() in (known.lower(), known.lower().removesuffix("predictor")):
            return find_class(known)
    raise ValueError(f"there is no model called {name!r}. {suggest(name, MODELS)}")


def _holds_symbols(source: Source, format: str | None) -> bool:
    if format:
        return format in SEQUENCE_FORMATS
    # Two columns of numbers are CoNLL, even if the first is mostly 1.
    rows = head(source)
    return recognise_sequences(rows) == "spice" and any(len(row.split()) != 2 for row in rows)


def _check_destination(out: Path, inputs: list[str | None]) -> None:
    """Find now what would otherwise be found after training."""
    folder = out.resolve().parent
    if out.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(
            f"cannot write {out}: --out must name a file in a folder that exists and is writable"
        )
    if out.exists() and any(path and Path(path).exists() and out.samefile(path) for path in inputs):
        raise ValueError(f"--out would overwrite the input {out}. Choose another name.")


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, as in c2=0.1, not {text!r}")
    spelling = {"True": "true", "False": "false", "None": "null", "none": "null"}
    for parse in (json.loads, float):
        try:
            return name, parse(spelling.get(value, value))
        except (ValueError, RecursionError):
            continue
    return name, value
