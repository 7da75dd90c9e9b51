"""The model that `train` makes of text with spans."""

from typing import Any

from structseq._util.errors import InputError
from structseq.catalog import find_class
from structseq.encoding.tokenizer import Tokenizer
from structseq.taggers.spans import TEXT_SETTINGS, SpanTagger, as_patterns, as_term_list
from structseq.tasks import pretrained
from structseq.tasks.options import EXTRACTORS, Options
from structseq.tasks.settings import (
    apply_settings,
    given_model,
    model_class,
    settings_of,
    with_accepted,
)
from structseq.tasks.tokens.defaults import model_for_template

_OWN_SETTINGS = "bonus", "calibrate", "overlap"  # all others are those of the tagger inside


def default_span_tagger(options: Options) -> SpanTagger:
    """A `SpanTagger` around the tagger that is asked for, or around the one that suits text."""
    given, settings = given_model(options), settings_of(options)
    if isinstance(given, SpanTagger):
        return _with_lists(apply_settings(given, settings), options)
    own = {name: settings.pop(name) for name in list(settings) if name in _OWN_SETTINGS}
    inner = pretrained.with_encoder(given or _default_tagger(options), options)
    calibrate = False if options.no_calibration else "auto"
    model = SpanTagger(inner, options.tokenizer or "words", calibrate=calibrate)
    apply_settings(inner, settings)
    return _with_lists(apply_settings(model, own), options)


def _with_lists(model: SpanTagger, options: Options) -> SpanTagger:
    if options.terms is not None:
        model.terms = as_term_list(options.terms, Tokenizer(model.tokenizer), options.encoding)
    if options.patterns is not None:
        model.patterns = as_patterns(options.patterns, options.encoding)
    return model


def _default_tagger(options: Options) -> Any:
    if options.features == "none":
        raise InputError("raw text needs features; leave --features out")
    if options.template:
        features = find_class("Template").from_file(options.template, options.encoding)
    else:
        features = find_class(EXTRACTORS.get(options.features or "") or "TextFeatures")()
    kind = model_class(options)
    if kind in (None, SpanTagger):
        kind = find_class(model_for_template(features) if options.template else "ICRF")
    return with_accepted(kind, features=features, random_state=0, **TEXT_SETTINGS)
