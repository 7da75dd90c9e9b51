"""What a fitted model has learnt, as plain data that is small enough to store and to draw."""

from typing import Any

import numpy as np

from structseq.taggers.proposals import proposal_rows

MAX_LABELS = 60  # in one picture
_CURVE_POINTS = 200
_FEATURES_PER_GROUP = 20


def illustrate(model: Any) -> dict[str, Any]:
    """The `history`, `transitions` and `label_features` of a model, where it has them."""
    pictures: dict[str, Any] = {}
    if history := getattr(model, "history_", None):
        pictures["history"] = _thinned(history)
    labels = [str(label) for label in getattr(model, "classes_", ())]
    transitions = getattr(model, "transitions_", None)
    if transitions is not None and np.any(transitions) and len(transitions) <= MAX_LABELS:
        hidden = hasattr(model, "solver")
        pictures["transitions"] = {
            "states": [str(state + 1) for state in range(len(transitions))] if hidden else labels,
            "hidden": hidden,
            "weights": _rounded(transitions),
        }
    if len(labels) <= MAX_LABELS and (groups := getattr(model, "label_weights_", None)):
        pictures["label_features"] = [
            {
                "labels": labels,
                "offsets": [*group.offsets],
                "weights": _rounded(_strongest(weights)),
            }
            for group, weights in zip(model.groups_, groups, strict=True)
        ]
    if proposals := getattr(model, "proposals_", None):
        pictures["proposals"] = proposal_rows(proposals)
    return pictures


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
