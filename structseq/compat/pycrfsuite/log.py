"""Writing CRFsuite's training log, in the messages that its parser and users' hooks expect."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from structseq.compat.pycrfsuite.parameters import Value

_TITLES = {
    "lbfgs": "L-BFGS optimization",
    "l2sgd": "Stochastic Gradient Descent (SGD)",
    "ap": "Averaged perceptron",
    "pa": "Passive Aggressive",
    "arow": "Adaptive Regularization of Weights (AROW)",
}
_FIGURES = {
    "loss": "Loss",
    "feature_norm": "Feature norm",
    "error_norm": "Error norm",
    "active_features": "Active features",
    "linesearch_trials": "Line search trials",
    "linesearch_step": "Line search step",
}
_ENDINGS = {
    "converged": "terminated with the stopping criteria",
    "max_iter": "terminated with the maximum number of iterations",
    "line search": "terminated as the line search found no lower loss",
}


class Log:
    """Call its methods in their order here. `send` gets each message. Times are on the clock."""

    def __init__(self, send: Callable[[str], object], algorithm: str) -> None:
        self._send, self._algorithm = send, algorithm
        self._classes: Sequence[Any] = ()
        self._truth: Sequence[Sequence[Any]] = ()
        self._n_iterations = 0
        self._lap_start = self._training_start = time.perf_counter()

    def start(self, values: Mapping[str, Value], holdout: int) -> None:
        if holdout >= 0:
            self._lines(f"Holdout group: {holdout + 1}", "")
        of_features = {name: value for name, value in values.items() if name.startswith("feature.")}
        self._lines("Feature generation", "type: CRF1d", *_settings(of_features))

    def prepared(self, values: Mapping[str, Value], n_weights: int) -> None:
        for step in range(51):
            self._send("." if step % 5 else str(step // 5))
        self._lines("", f"Number of features: {n_weights}", f"Seconds required: {self._lap()}", "")
        others = {name: value for name, value in values.items() if not name.startswith("feature.")}
        self._lines(_TITLES[self._algorithm], *_settings(others), "")
        self._training_start = time.perf_counter()

    def holding_out(self, classes: Sequence[Any], truth: Sequence[Sequence[Any]]) -> None:
        self._classes, self._truth = classes, truth

    def iteration(self, figures: dict[str, float], predicted: np.ndarray | None) -> None:
        self._n_iterations += 1
        unit = "Epoch" if self._algorithm == "l2sgd" else "Iteration"
        self._lines(
            f"***** {unit} #{self._n_iterations} *****",
            *_settings({_FIGURES[name]: value for name, value in figures.items()}),
            f"Seconds required for this iteration: {self._lap()}",
        )
        if predicted is not None:
            self._lines(*_scores(self._classes, self._truth, predicted))
        self._lines("")

    def trained(self, stop_reason: str | None) -> None:
        if stop_reason is not None:
            name = "L-BFGS" if self._algorithm == "lbfgs" else "Training"
            self._lines(f"{name} {_ENDINGS[stop_reason]}")
        seconds = time.perf_counter() - self._training_start
        self._lines(f"Total seconds required for training: {seconds:.3f}", "")
        self._lap()

    def stored(self, counts: Mapping[str, tuple[int, int]]) -> None:
        """`counts` says how many features, attributes and labels were kept, and out of how many."""
        self._lines(
            "Storing the model",
            *(f"Number of active {name}: {kept} ({of})" for name, (kept, of) in counts.items()),
            f"Seconds required: {self._lap()}",
            "",
        )

    def _lines(self, *lines: str) -> None:
        for line in lines:
            self._send(line + "\n")

    def _lap(self) -> str:
        start, self._lap_start = self._lap_start, time.perf_counter()
        return f"{self._lap_start - start:.3f}"


def _settings(values: Mapping[str, Value]) -> list[str]:
    def text(value: Value) -> str:
        if isinstance(value, str):
            return value
        return f"{value:f}" if isinstance(value, float) else str(int(value))

    return [f"{name}: {text(value)}" for name, value in values.items()]


def _scores(classes: Sequence[Any], truth: Sequence[Sequence[Any]], codes: np.ndarray) -> list[str]:
    """The held-out scores. Only tokens that have one label count."""
    guesses = map(classes.__getitem__, codes.tolist())
    pairs: Counter[tuple[Any, Any]] = Counter()
    n_perfect = 0
    for labels in truth:
        both = zip(labels, islice(guesses, len(labels)), strict=True)
        counted = [pair for pair in both if isinstance(pair[0], str | int)]
        pairs.update(counted)
        n_perfect += all(label == guess for label, guess in counted)
    n_true, n_predicted = Counter(dict.fromkeys(classes, 0)), Counter[Any]()
    for (label, guess), count in pairs.items():
        n_true[label] += count
        n_predicted[guess] += count

    lines = ["Performance by label (#match, #model, #ref) (precision, recall, F1):"]
    sums = np.zeros(3)
    for label, true in n_true.items():
        right, predicted = pairs[label, label], n_predicted[label]
        shown = "******, ******, ******"
        if true:
            scores = right / max(predicted, 1), right / true, 2 * right / (predicted + true)
            shown = ", ".join(f"{score:.4f}" for score in scores)
            sums += scores
        lines.append(f"    {label}: ({right}, {predicted}, {true}) ({shown})")
    means = ", ".join(f"{mean:f}" for mean in sums / len(n_true))
    n_right, n_tokens = sum(pairs[label, label] for label in classes), pairs.total()
    return [
        *lines,
        f"Macro-average precision, recall, F1: ({means})",
        f"Item accuracy: {n_right} / {n_tokens} ({n_right / max(n_tokens, 1):.4f})",
        f"Instance accuracy: {n_perfect} / {len(truth)} ({n_perfect / len(truth):.4f})",
    ]
