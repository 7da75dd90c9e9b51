"""The tagger of tokens that `train` picks when it is not told."""

from collections.abc import Callable, Collection
from itertools import chain
from typing import Any

from structseq.catalog import find_class
from structseq.data.examples import Examples
from structseq.data.tags import are_chunks
from structseq.formats.io.source import most
from structseq.model.chain.spaces import LabelStates
from structseq.schema.tokens import KEYED, TABLES
from structseq.tasks import pretrained
from structseq.tasks.base import check_fit_takes
from structseq.tasks.options import EXTRACTORS, Options
from structseq.tasks.settings import (
    apply_settings,
    given_model,
    model_class,
    settings_of,
    with_accepted,
)
from structseq.tasks.summary import log

_SETTINGS: dict[str, dict[str, Any]] = {
    "WordFeatures": {"c2": 1.0, "margin": 1.0},
    "ReferenceFeatures": {"c2": 3.0, "margin": 10.0, "field_states": True, "tol": 1e-4},
}
# A user who sets one of these has chosen the kind of chain.
_STRUCTURE = "edge_features", "field_states", "order", "optimizer"
_MOST_WITH_EDGE_FEATURES = 50  # labels; each such feature costs their number squared
_FOR_MANY_LABELS = {"c2": 0.1, "tol": 0.05}  # accuracy stops rising long before the loss settles
_MIN_COUNTS = 2, 5, 15, 50, 150, 500, 2_000, 10_000  # each about halves the number of weights

# The work of an iteration, as tokens times labels squared.
_MOST_FOR_EDGE_FEATURES = 2_500_000
_MOST_FOR_FIELDS = 50_000_000


def new_tagger(
    data: Examples, format: str | None, labels: Collection[Any], options: Options
) -> Any:
    """The untrained tagger that the options ask for, or else the one that suits the data."""
    settings, model, kind = settings_of(options), given_model(options), model_class(options)
    if kind is None and labels:  # a chain of labels, so too many can be refused at once
        LabelStates(len(labels)).check_size()
    if model is None:
        if options.template:
            features = find_class("Template").from_file(options.template, options.encoding)
        else:
            extractor = EXTRACTORS[options.features or usual_features(data, format)]
            features = extractor and find_class(extractor)()
        model = _tagger(kind, features, data, labels, settings)
    apply_settings(pretrained.with_encoder(model, options), settings)
    if options.no_calibration and "calibrate" in model.get_params():
        model.set_params(calibrate=False)
    asked = {"X_val": options.validation, "checkpoint": options.checkpoint}
    check_fit_takes(model, [name for name, value in asked.items() if value is not None])
    return model


def fit_within_budget(fit: Callable[[], None], model: Any, options: Options) -> None:
    """Call `fit`. If the default model is too large for `max_memory`, go on to smaller ones.

    Only counting the attributes shows a model's size, and that costs little beside training.
    """
    from structseq.training.corpus.resources import BudgetError

    given = settings_of(options)
    smaller = [{"all_pairs": False, "min_count": n} for n in _MIN_COUNTS]
    if options.model is not None or "min_count" in given or "all_pairs" in given:
        smaller = []
    for settings in smaller:
        try:
            return fit()
        except BudgetError:
            model.set_params(**settings)
        log.info(
            "That is too large for max_memory. Trying all_pairs=False, min_count=%d.",
            settings["min_count"],
        )
    return fit()


def labels_of(data: Examples) -> set[Any]:
    return {label for label in chain.from_iterable(data.y or ()) if isinstance(label, str | int)}


def usual_features(data: Examples, format: str | None) -> str:
    """A value of `--features`. Words and columns need an extractor, and attributes do not."""
    if format == "references":
        return "references"
    if format == "xml":  # which may hold addresses, say, and those have no use for journals' names
        labels = {str(label).lower() for label in labels_of(data)}
        return "references" if labels & {"author", "authors"} else "words"
    if format in TABLES:
        return "words"  # without a pass over X, since a table's rows are all alike
    widths = set()
    for token in chain.from_iterable(data.X):
        if isinstance(token, str):
            widths.add(1)
        elif not isinstance(token, list) or len(token) < 2:
            return "none"
        elif format in KEYED and not widths and most(token, lambda cell: "=" in cell[1:]):
            return "none"  # such as ["word=the", "length=3"]
        else:
            widths.add(len(token))
    return "words" if len(widths) == 1 else "none"


def _tagger(
    kind: Any, features: Any, data: Examples, labels: Collection[Any], given: Collection[str]
) -> Any:
    """A tagger of this class, or of the one that suits the data, before the `given` settings."""
    settings = {"features": features, "random_state": 0}
    settings |= _SETTINGS.get(type(features).__name__, {})
    if kind is None:
        name, changes = _usual_model(features, data, labels, given)
        kind, settings = find_class(name), settings | changes | {"calibrate": True}
    return with_accepted(kind, **settings)


def _usual_model(
    features: Any, data: Examples, labels: Collection[Any], given: Collection[str]
) -> tuple[str, dict[str, Any]]:
    """The most accurate model that trains in about a minute, and any settings of its own."""
    from structseq.features import ReferenceFeatures, Template, WordFeatures
    from structseq.model.chain.label_parts import has_parts
    from structseq.training.chain.support import MANY_LABELS

    if isinstance(features, Template):
        return model_for_template(features), {}
    if isinstance(features, ReferenceFeatures):
        work = sum(map(len, data.y or ())) * len(labels) ** 2
        if work <= _MOST_FOR_EDGE_FEATURES:
            return "CRF", {}
        return "ICRF", {"tol": 1e-3, "field_states": work <= _MOST_FOR_FIELDS}
    usual = "ICRF" if features is None else "CRF"  # attributes get CRFsuite's model
    if isinstance(features, WordFeatures) and are_chunks(list(labels)):
        features.any_case = True  # names are found by their capitals, which some text lacks
    has_chosen = any(name in _STRUCTURE for name in given)
    if has_chosen or len(labels) <= _MOST_WITH_EDGE_FEATURES:
        return usual, {}
    changes: dict[str, Any] = {}
    if len(labels) > MANY_LABELS:
        changes |= _FOR_MANY_LABELS
        changes["label_parts"] = most(list(labels), lambda label: has_parts(str(label)))
        if isinstance(features, WordFeatures):  # a label has few examples, and spelling tells most
            features.set_params(window=1, affix_length=6)
    if changes or usual != "ICRF":
        log.info("With %s labels, the default is a quicker model than usual.", f"{len(labels):,}")
    return "ICRF", changes


def model_for_template(template: Any) -> str:
    """The model that CRF++ or Wapiti would train."""
    if template.edge_patterns():
        return "CRF"
    return "ICRF" if template._has_edges() else "LogisticRegression"
