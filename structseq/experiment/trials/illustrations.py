"""What a fitted model has learnt, as plain data that is small enough to store and to draw."""

from typing import Any

import numpy as np

from structseq.estimator import Estimator
from structseq.predictors.hmm import HMMPredictor
from structseq.taggers.hidden import HiddenTagger
from structseq.taggers.markov import ChainTagger
from structseq.taggers.proposals import proposal_rows
from structseq.taggers.rbm import RBMCRF
from structseq.taggers.transformer import TransformerCRF

MAX_LABELS = 60  # in one picture
_CURVE_POINTS = 200
_FEATURES_PER_GROUP = 20


def illustrate(model: Any) -> dict[str, Any]:
    """What one of our models has to show. Nothing is known of any other."""
    pictures: dict[str, Any] = {}
    if isinstance(model, Estimator):
        pictures["history"] = _thinned(model._get_state().get("history_", []))
    if isinstance(model, HiddenTagger | HMMPredictor):
        pictures["transitions"] = _transitions(model.transitions_, labels=None)
    if isinstance(model, ChainTagger | TransformerCRF):
        pictures["transitions"] = _transitions(model.transitions_, model.classes_)
    if isinstance(model, RBMCRF):
        pictures["label_features"] = _label_features(model)
        pictures["proposals"] = proposal_rows(model.proposals_)
    return {name: picture for name, picture in pictures.items() if picture}


def _transitions(weights: np.ndarray, labels: list[Any] | None) -> dict[str, Any] | None:
    """Hidden states have no labels, and are numbered from 1."""
    if not np.any(weights) or len(weights) > MAX_LABELS:
        return None
    states = list(map(str, labels or range(1, len(weights) + 1)))
    return {"states": states, "hidden": labels is None, "weights": _rounded(weights)}


def _label_features(model: RBMCRF) -> list[dict[str, Any]]:
    labels = list(map(str, model.classes_))
    if len(labels) > MAX_LABELS:
        return []
    return [
        {"labels": labels, "offsets": [*group.offsets], "weights": _rounded(_strongest(weights))}
        for group, weights in zip(model.groups_, model.label_weights_, strict=True)
    ]


def _thinned(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    steps = np.linspace(0, len(history) - 1, min(len(history), _CURVE_POINTS)).round().astype(int)
    return [
        {"step": step + 1}
        | {
            name: float(f"{value:.6g}")
            for name in ("objective", "validation", "order", "n_states")
            if (value := history[step].get(name)) is not None and np.isfinite(value)
        }
        for step in steps.tolist()
    ]


def _strongest(weights: np.ndarray) -> np.ndarray:
    strength = np.square(weights).sum(axis=(1, 2))
    return weights[np.argsort(-strength, kind="stable")[:_FEATURES_PER_GROUP]]


def _rounded(weights: np.ndarray) -> list[Any]:
    """Nested lists, with None for a forbidden score, since JSON has no infinity."""
    return np.where(np.isfinite(weights), np.round(weights.astype(float), 3), None).tolist()  # type: ignore[call-overload]
