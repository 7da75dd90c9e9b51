"""`train --encoder`, `--fine-tune`, `--vectors` and `--teacher`: the model that each asks for."""

from typing import Any

from structseq._util.errors import InputError
from structseq.catalog import find_class
from structseq.tasks.options import Options
from structseq.tasks.summary import log

OPTIONS = ("encoder", "fine_tune", "vectors", "teacher")

# An iteration over vectors is slow, and the last ones change next to no label.
_ENCODER_TOLERANCE, _VECTORS_TOLERANCE = 1e-3, 5e-3


def model_class_for(options: Options, named: Any) -> Any:
    """The class to train, given the one that `--model` names, if any."""
    if options.teacher is not None:
        return _student_class(options, named)
    is_named = named is not None and named.__name__ == "TransformerCRF"
    if not (options.fine_tune or is_named):
        return named
    if not options.encoder:
        raise InputError("fine-tuning needs --encoder, as in --encoder FacebookAI/roberta-base")
    if options.features or options.template or options.vectors:
        raise InputError("a fine-tuned encoder has no other features; leave them out")
    if named is not None and not is_named:
        raise InputError(f"--fine-tune trains a TransformerCRF, and not a {named.__name__}")
    return find_class("TransformerCRF")


def _student_class(options: Options, named: Any) -> Any:
    if options.unlabelled is None:
        raise InputError(
            "--teacher and --unlabelled go together: name the texts that it is to label"
        )
    if options.encoder or options.fine_tune:
        raise InputError(
            "a student runs no encoder, so leave --encoder out. It can have --vectors."
        )
    if options.features == "none":
        raise InputError("a student needs features; leave --features out")
    if named is not None and named.__name__ != "StudentCRF":
        raise InputError(f"--teacher trains a StudentCRF, and not a {named.__name__}")
    return find_class("StudentCRF")


def with_encoder(tagger: Any, options: Options) -> Any:
    """Give the tagger any `--vectors` and `--encoder`, last among its features, and return it."""
    if options.encoder is not None and type(tagger).__name__ == "TransformerCRF":
        return tagger.set_params(name=options.encoder)
    names = {"WordVectors": options.vectors, "Pretrained": options.encoder}
    added = [find_class(kind)(name) for kind, name in names.items() if name is not None]
    if not added:
        return tagger
    features = tagger.features
    if features is not None:
        added = [*features, *added] if isinstance(features, list | tuple) else [features, *added]
    tagger.features = added if len(added) > 1 else added[0]
    if "tol" in tagger.get_params():
        tagger.tol = max(tagger.tol, _ENCODER_TOLERANCE if options.encoder else _VECTORS_TOLERANCE)
    return tagger


def announce_choice(model: Any) -> None:
    """Say what `--validation` chose for pretrained vectors, if it did."""
    tagger = model.tagger_ if model.task == "spans" else model
    if trials := getattr(tagger, "tuning_", None):
        log.info(
            "Validation chose c2={c2:g}, scale={scale:.3g} and a bias of {bias:g} "
            "for O, which score {score:.4f}.".format(**trials[0])
        )
