"""`train --encoder` and `--fine-tune`: a pretrained encoder under whatever tagger was chosen."""

import argparse
from typing import Any

from structseq._util.errors import InputError
from structseq._util.text import notify
from structseq.catalog import find_class

OPTIONS = ("encoder", "fine_tune")

_TOLERANCE = 1e-3  # an iteration over vectors is slow, and the last hundred change no label


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoder",
        metavar="NAME",
        help="add a pretrained encoder's vectors to the features: a hub name, or a folder",
    )
    parser.add_argument("--fine-tune", action="store_true", help="train the encoder's weights too")


def model_class_for(args: argparse.Namespace, named: Any) -> Any:
    """The class to train, given the one that `--model` names, if any."""
    is_named = named is not None and named.__name__ == "TransformerCRF"
    if not (args.fine_tune or is_named):
        return named
    if not args.encoder:
        raise InputError("fine-tuning needs --encoder, as in --encoder FacebookAI/roberta-base")
    if args.features or args.template:
        raise InputError("a fine-tuned encoder has no other features; leave them out")
    if named is not None and not is_named:
        raise InputError(f"--fine-tune trains a TransformerCRF, and not a {named.__name__}")
    return find_class("TransformerCRF")


def with_encoder(tagger: Any, args: argparse.Namespace) -> Any:
    """Give the tagger any `--encoder`, and return it. A frozen one comes last in its features."""
    if args.encoder is None:
        return tagger
    if type(tagger).__name__ == "TransformerCRF":
        return tagger.set_params(name=args.encoder)
    vectors = find_class("Pretrained")(args.encoder)
    tagger.features = vectors if tagger.features is None else [tagger.features, vectors]
    if hasattr(tagger, "tol"):
        tagger.tol = max(tagger.tol, _TOLERANCE)
    return tagger


def announce_choice(tagger: Any) -> None:
    """Say what `--validation` chose for a frozen encoder, if it did."""
    if trials := getattr(tagger, "tuning_", None):
        notify(
            "Of {n} trials, validation chose c2={c2:g}, scale={scale:.3g} and a bias of {bias:g} "
            "for O, which score {score:.4f}.".format(n=len(trials), **trials[0])
        )
