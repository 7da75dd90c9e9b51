"""What `structseq train` picks when it is not told."""

import argparse
from collections.abc import Collection
from inspect import signature
from typing import Any

from structseq.catalog import find_class
from structseq.data.labels import flatten, labels_in
from structseq.data.sequences import Ragged
from structseq.formats import Labelled
from structseq.formats.base import most
from structseq.formats.usual import EXTRACTORS, usual_features

FEATURES = EXTRACTORS

_SETTINGS: dict[str, dict[str, Any]] = {
    "WordFeatures": {"c2": 1.0, "margin": 1.0},
    "ReferenceFeatures": {"c2": 3.0, "margin": 10.0, "field_states": True, "tol": 1e-4},
}
# A user who sets one of these has chosen the kind of chain.
_STRUCTURE = "edge_features", "field_states", "order", "optimizer"
_OF_TOKENS = "WordFeatures", "NoneType"
_MOST_WITH_EDGE_FEATURES = 50  # labels; each such feature costs their number squared
_FOR_MANY_LABELS = {"c2": 0.1, "tol": 0.05}  # accuracy stops rising long before the loss settles

# The work of an iteration, as tokens times labels squared.
_MOST_FOR_EDGE_FEATURES = 2_500_000
_MOST_FOR_FIELDS = 50_000_000


def extractor(name: str | None, data: Labelled) -> Any:
    """The extractor of this name, or the one that suits the data; None if tokens are attributes."""
    kind = FEATURES[name or usual_features(data.X, data.y, data.format)]
    return kind and find_class(kind)()


def tagger(kind: Any, features: Any, data: Labelled) -> Any:
    """A tagger of this class, or of the one that suits the features, with fitting settings."""
    settings = {"random_state": 0, **_SETTINGS.get(type(features).__name__, {})}
    if kind is None and settings.get("field_states"):
        kind, settings = _for_fields(data, settings)
    kind = kind or find_class(_model_for(features))
    return _with_accepted(kind, features=features, **settings)


def for_many_labels(model: Any, args: argparse.Namespace, labels: Collection[Any]) -> Any:
    """The default tagger of words or attributes, made quick enough for this many labels."""
    from structseq.model.label_parts import has_parts
    from structseq.training.support import MANY_LABELS

    features = type(getattr(model, "features", None)).__name__
    if args.model or len(labels) <= _MOST_WITH_EDGE_FEATURES or features not in _OF_TOKENS:
        return model
    if any(setting.name in _STRUCTURE for setting in args.set):
        return model
    settings = model.get_params(deep=False)
    if len(labels) > MANY_LABELS:
        settings |= _FOR_MANY_LABELS
        settings["label_parts"] = most(list(labels), lambda label: has_parts(str(label)))
        if features == "WordFeatures":  # each label has few examples, and spelling tells the most
            settings["features"] = find_class(features)(window=1, affix_length=6)
    return _with_accepted(find_class("ICRF"), **settings)


def span_tagger(kind: Any, args: argparse.Namespace) -> Any:
    """A `SpanTagger` around a tagger of this class, or around the one that suits text."""
    from structseq.taggers.spans import TEXT_SETTINGS, SpanTagger

    if args.features == "none":
        raise ValueError("raw text needs features; leave --features out")
    if args.template:
        features = find_class("Template").from_file(args.template, args.encoding)
    else:
        features = find_class(FEATURES.get(args.features) or "TextFeatures")()
    if kind in (None, SpanTagger):
        kind = find_class(_model_for(features) if args.template else "ICRF")
    inner = _with_accepted(kind, features=features, random_state=0, **TEXT_SETTINGS)
    calibrate = False if args.no_calibration else "auto"
    return SpanTagger(inner, args.tokenizer or "words", calibrate=calibrate)


def calibrate(model: Any, args: argparse.Namespace, data: Labelled, given: dict[str, Any]) -> None:
    """Calibrate the default tagger, or any with a margin. `given` is what else `fit` got."""
    from structseq.taggers import temperature

    is_wanted = args.model is None or getattr(model, "margin", 0) > 0
    if is_wanted and not args.no_calibration and temperature.can_calibrate(model):
        training = temperature.Examples(data.X, data.y, given.get("sample_weight"))
        validation = None
        if "X_val" in given:
            validation = temperature.Examples(given["X_val"], given["y_val"])
        temperature.calibrate(model, training, validation)


def _for_fields(data: Labelled, settings: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The most accurate model of references that trains in about a minute at this size."""
    entries = flatten(data.y, Ragged.of_lengths(list(map(len, data.y))))
    size = len(entries) * len(labels_in(entries)) ** 2
    if size <= _MOST_FOR_EDGE_FEATURES:
        return find_class("CRF"), settings
    return find_class("ICRF"), settings | {"tol": 1e-3, "field_states": size <= _MOST_FOR_FIELDS}


def _with_accepted(kind: Any, **settings: Any) -> Any:
    accepted = signature(kind).parameters
    return kind(**{name: value for name, value in settings.items() if name in accepted})


def _model_for(features: Any) -> str:
    """A template, or a file of attributes, gets the model that its own tool would train."""
    if features is None or not features.edge_patterns():
        return "ICRF" if features is None or features._has_edges() else "LogisticRegression"
    return "CRF"
