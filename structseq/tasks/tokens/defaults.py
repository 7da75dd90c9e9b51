"""The tagger of tokens that `train` picks when it is not told."""

from collections.abc import Collection
from typing import Any

from structseq.catalog import find_class
from structseq.formats import Labelled
from structseq.formats.tokens.base import most
from structseq.formats.usual import EXTRACTORS, usual_features
from structseq.tasks.settings import with_accepted
from structseq.tasks.summary import log

_SETTINGS: dict[str, dict[str, Any]] = {
    "WordFeatures": {"c2": 1.0, "margin": 1.0},
    "ReferenceFeatures": {"c2": 3.0, "margin": 10.0, "field_states": True, "tol": 1e-4},
}
# A user who sets one of these has chosen the kind of chain.
_STRUCTURE = "edge_features", "field_states", "order", "optimizer"
_MOST_WITH_EDGE_FEATURES = 50  # labels; each such feature costs their number squared
_FOR_MANY_LABELS = {"c2": 0.1, "tol": 0.05}  # accuracy stops rising long before the loss settles

# The work of an iteration, as tokens times labels squared.
_MOST_FOR_EDGE_FEATURES = 2_500_000
_MOST_FOR_FIELDS = 50_000_000


def extractor(name: str | None, data: Labelled) -> Any:
    """The extractor of this name, or the one that suits the data; None if tokens are attributes."""
    kind = EXTRACTORS[name or usual_features(data.X, data.y, data.format)]
    return kind and find_class(kind)()


def tagger(
    kind: Any, features: Any, data: Labelled, labels: Collection[Any], given: Collection[str]
) -> Any:
    """A tagger of this class, or of the one that suits the data, before the `given` settings."""
    settings = {"features": features, "random_state": 0}
    settings |= _SETTINGS.get(type(features).__name__, {})
    if kind is None:
        name, changes = _usual_model(features, data, labels, given)
        kind, settings = find_class(name), settings | changes | {"calibrate": True}
    return with_accepted(kind, **settings)


def _usual_model(
    features: Any, data: Labelled, labels: Collection[Any], given: Collection[str]
) -> tuple[str, dict[str, Any]]:
    """The most accurate model that trains in about a minute, and any settings of its own."""
    from structseq.features import ReferenceFeatures, Template, WordFeatures
    from structseq.model.chain.label_parts import has_parts
    from structseq.training.chain.support import MANY_LABELS

    if isinstance(features, Template):
        return model_for_template(features), {}
    if isinstance(features, ReferenceFeatures):
        work = sum(map(len, data.y)) * len(labels) ** 2
        if work <= _MOST_FOR_EDGE_FEATURES:
            return "CRF", {}
        return "ICRF", {"tol": 1e-3, "field_states": work <= _MOST_FOR_FIELDS}
    usual = "ICRF" if features is None else "CRF"  # attributes get CRFsuite's model
    has_chosen = any(name in _STRUCTURE for name in given)
    if has_chosen or len(labels) <= _MOST_WITH_EDGE_FEATURES:
        return usual, {}
    changes: dict[str, Any] = {}
    if len(labels) > MANY_LABELS:
        changes |= _FOR_MANY_LABELS
        changes["label_parts"] = most(list(labels), lambda label: has_parts(str(label)))
        if features is not None:  # each label has few examples, and spelling tells the most
            changes["features"] = WordFeatures(window=1, affix_length=6)
    if changes or usual != "ICRF":
        log.info("With %s labels, the default is a quicker model than usual.", f"{len(labels):,}")
    return "ICRF", changes


def model_for_template(template: Any) -> str:
    """The model that CRF++ or Wapiti would train."""
    if template.edge_patterns():
        return "CRF"
    return "ICRF" if template._has_edges() else "LogisticRegression"
