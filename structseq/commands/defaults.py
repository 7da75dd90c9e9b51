"""What `structseq train` picks when it is not told."""

import argparse
from inspect import signature
from itertools import chain
from typing import Any

from structseq.catalog import find_class
from structseq.formats import Labelled
from structseq.formats.usual import EXTRACTORS, usual_features

FEATURES = EXTRACTORS

_SETTINGS: dict[str, dict[str, Any]] = {
    "WordFeatures": {"c2": 1.0, "margin": 1.0},
    "ReferenceFeatures": {"c2": 3.0, "margin": 10.0, "field_states": True, "tol": 1e-4},
}


def extractor(name: str | None, data: Labelled) -> Any:
    """The extractor of this name, or the one that suits the data; None if tokens are attributes."""
    kind = FEATURES[name or usual_features(data.X, data.y, data.format)]
    return kind and find_class(kind)()


def tagger(kind: Any, features: Any, data: Labelled) -> Any:
    """A tagger of this class, or of the one that suits the features, with fitting settings."""
    kind = kind or find_class(_model_for(features))
    settings = {"random_state": 0, **_SETTINGS.get(type(features).__name__, {})}
    return _with_accepted(kind, features=features, **settings)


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
    from structseq.taggers import calibration

    is_wanted = args.model is None or getattr(model, "margin", 0) > 0
    if is_wanted and not args.no_calibration and calibration.can_calibrate(model):
        training = calibration.Examples(data.X, data.y, given.get("sample_weight"))
        validation = None
        if "X_val" in given:
            validation = calibration.Examples(given["X_val"], given["y_val"])
        calibration.calibrate(model, training, validation)


def labels_in(y: list[list[Any]]) -> set[Any]:
    choices = (label if isinstance(label, set) else [label] for label in chain.from_iterable(y))
    return set(chain.from_iterable(choices)) - {None}


def _with_accepted(kind: Any, **settings: Any) -> Any:
    accepted = signature(kind).parameters
    return kind(**{name: value for name, value in settings.items() if name in accepted})


def _model_for(features: Any) -> str:
    """A template, or a file of attributes, gets the model that its own tool would train."""
    if features is None or not features.edge_patterns():
        return "ICRF" if features is None or features._has_edges() else "LogisticRegression"
    return "CRF"
