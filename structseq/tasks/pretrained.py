"""`train --encoder` and `--fine-tune`: a pretrained encoder under whatever tagger was chosen."""

from typing import Any

from structseq._util.errors import InputError
from structseq.catalog import find_class
from structseq.tasks.options import Options
from structseq.tasks.summary import log

OPTIONS = ("encoder", "fine_tune")

_TOLERANCE = 1e-3  # an iteration over vectors is slow, and the last hundred change no label


def model_class_for(options: Options, named: Any) -> Any:
    """The class to train, given the one that `--model` names, if any."""
    is_named = named is not None and named.__name__ == "TransformerCRF"
    if not (options.fine_tune or is_named):
        return named
    if not options.encoder:
        raise InputError("fine-tuning needs --encoder, as in --encoder FacebookAI/roberta-base")
    if options.features or options.template:
        raise InputError("a fine-tuned encoder has no other features; leave them out")
    if named is not None and not is_named:
        raise InputError(f"--fine-tune trains a TransformerCRF, and not a {named.__name__}")
    return find_class("TransformerCRF")


def with_encoder(tagger: Any, options: Options) -> Any:
    """Give the tagger any `--encoder`, and return it. A frozen one comes last in its features."""
    if options.encoder is None:
        return tagger
    if type(tagger).__name__ == "TransformerCRF":
        return tagger.set_params(name=options.encoder)
    vectors = find_class("Pretrained")(options.encoder)
    tagger.features = vectors if tagger.features is None else [tagger.features, vectors]
    if "tol" in tagger.get_params():
        tagger.tol = max(tagger.tol, _TOLERANCE)
    return tagger


def announce_choice(model: Any) -> None:
    """Say what `--validation` chose for a frozen encoder, if it did."""
    tagger = model.tagger_ if model.task == "spans" else model
    if trials := getattr(tagger, "tuning_", None):
        log.info(
            "Of {n} trials, validation chose c2={c2:g}, scale={scale:.3g} and a bias of {bias:g} "
            "for O, which score {score:.4f}.".format(n=len(trials), **trials[0])
        )
