"""What `structseq train` picks when it is not told."""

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
    kind = FEATURES[name or usual_features(data.X, data.format)]
    return kind and find_class(kind)()


def tagger(kind: Any, features: Any, data: Labelled) -> Any:
    """A tagger of this class, or of the one that suits the features, with fitting settings."""
    kind = kind or find_class(_model_for(features))
    settings = {"random_state": 0, **_SETTINGS.get(type(features).__name__, {})}
    accepted = signature(kind).parameters
    return kind(features=features, **{k: v for k, v in settings.items() if k in accepted})


def labels_in(y: list[list[Any]]) -> set[Any]:
    choices = (label if isinstance(label, set) else [label] for label in chain.from_iterable(y))
    return set(chain.from_iterable(choices)) - {None}


def _model_for(features: Any) -> str:
    """A template, or a file of attributes, gets the model that its own tool would train."""
    if features is None or not features.edge_patterns():
        return "ICRF" if features is None or features._has_edges() else "LogisticRegression"
    return "CRF"
