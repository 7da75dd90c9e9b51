"""A model's settings, how its training went, and its strongest weights, as tables."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from structseq._util.checks import check_integer
from structseq._util.errors import InputError
from structseq._util.files import PathLike
from structseq.catalog import load
from structseq.estimator import Estimator
from structseq.taggers.markov import ChainTagger
from structseq.taggers.proposals import PROPOSAL_COLUMNS, proposal_rows
from structseq.taggers.spans import SpanTagger

# What `fit` may have left, and its title.
_FACTS = {
    "n_iter_": "iterations",
    "objective_": "objective",
    "stop_reason_": "stopped",
    "temperature_": "temperature",
    "order_": "order used",
    "c2_": "c2 used",
}
_ITEMS_SHOWN = 50
_NEXT_LABELS_SHOWN = 3


class Listing(NamedTuple):
    """A table, whose first `n_names` columns hold names, and the others numbers."""

    header: Sequence[str]
    rows: Iterable[Sequence[object]]
    n_names: int


def inspect(path: PathLike, top: int) -> Iterator[Listing]:
    """What `structseq inspect` prints, with so many weights for each label."""
    check_integer("--top", top, low=0)
    model = load(path)
    if not isinstance(model, Estimator) or "fitted" not in model._get_state():
        raise InputError(f"{path} holds a {type(model).__name__} that is not a trained model.")
    yield Listing([], list(_facts(model)), n_names=2)
    if proposals := model._get_state().get("proposals_"):
        yield Listing(PROPOSAL_COLUMNS, proposal_rows(proposals), n_names=1)
    if top and isinstance(tagger := inner_tagger(model), ChainTagger):
        yield from _weights(tagger, top)


def inner_tagger(model: Any) -> Any:
    """The trained model itself, or the tagger of tokens inside it if it finds spans."""
    return model.tagger_ if isinstance(model, SpanTagger) else model


def _facts(model: Estimator) -> Iterator[tuple[str, object]]:
    fitted, state = model._fitted_model(), model._get_state()
    yield "model", type(model).__name__
    for name, value in model.get_params(deep=False).items():
        yield name, " ".join(repr(value).split())
    if fitted.schema is not None:
        yield "trained on", fitted.schema.format
    if model.task == "symbols":
        yield _first_of("symbols", fitted.symbols_)
    else:
        yield _first_of("labels", fitted.classes_)
        if (attributes := fitted.attributes_) is not None:
            yield "attributes", f"{len(attributes):,}"
    yield from ((title, state[name]) for name, title in _FACTS.items() if name in state)
    if isinstance(model, SpanTagger):
        yield "bonus used", model.bonus_


def _first_of(title: str, items: list[Any]) -> tuple[str, str]:
    more = " ..." if len(items) > _ITEMS_SHOWN else ""
    return f"{title} ({len(items):,})", " ".join(map(str, items[:_ITEMS_SHOWN])) + more


def _weights(tagger: ChainTagger, top: int) -> Iterator[Listing]:
    labels, by_label = tagger.classes_, tagger.coef_.T.tocsr()
    if np.any(transitions := tagger.transitions_):
        rows = _strongest(labels, transitions, labels, min(top, _NEXT_LABELS_SHOWN))
        yield Listing(["label", "next label", "weight"], rows, n_names=2)
    weights = (by_label[[number]].toarray()[0] for number in range(len(labels)))
    rows = _strongest(labels, weights, tagger.attributes_ or range(by_label.shape[1]), top)
    yield Listing(["label", "attribute", "weight"], rows, n_names=2)


def _strongest(
    labels: Sequence[Any], weights: Iterable[np.ndarray], names: Sequence[Any], top: int
) -> Iterator[tuple[Any, Any, str]]:
    """For each label, the largest of its weights, with their names."""
    for label, own in zip(labels, weights, strict=True):
        best = np.argsort(-own, kind="stable")[:top]
        yield from ((label, names[n], f"{own[n]:.3f}") for n in best if own[n] > 0)
