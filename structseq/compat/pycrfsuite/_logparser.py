"""Reading a training log back, message by message. Old pickles refer to this module by its name."""

import re
from fractions import Fraction
from typing import Any, NamedTuple

_HEADING = re.compile(r"\*{5} (?:Iteration|Epoch) #(\d+) \*{5}\n")
_LABEL = re.compile(r" {4}(.+): \((\d+), (\d+), (\d+)\) \((\S+), (\S+), (\S+)\)")
_PROGRESS = {".", *map(str, range(11))}  # each stands for 2 %
_FIGURES = {
    "Loss": ("loss", float),
    "Feature norm": ("feature_norm", float),
    "Error norm": ("error_norm", float),
    "Active features": ("active_features", int),
    "Line search trials": ("linesearch_trials", int),
    "Line search step": ("linesearch_step", float),
    "Seconds required for this iteration": ("time", float),
}
_ACCURACIES = {"Item accuracy": "item_accuracy", "Instance accuracy": "instance_accuracy"}
_AVERAGES = "avg_precision", "avg_recall", "avg_f1"
# These events show only in the first message of what follows them, which is no part of theirs.
_SEEN_LATE = "prepared", "optimization_end"


class LabelScore(NamedTuple):
    """A label's held-out tokens: right, predicted and true. Without true ones it has no scores."""

    match: int
    model: int
    ref: int
    precision: float | None
    recall: float | None
    f1: float | None


class TrainLogParser:
    """Turns a trainer's messages into events, and collects the figures of each iteration.

    Attributes:
        iterations, last_iteration: A dict of figures for each iteration so far, and the latest.
        log: The messages.
        events: For each event, its name and the range of `log` that belongs to it.
    """

    def __init__(self) -> None:
        self.state: str | None = None
        self.log: list[str] = []
        self.events: list[tuple[str, int, int]] = []
        self.iterations: list[dict[str, Any]] = []
        self.last_iteration: dict[str, Any] | None = None
        self.featgen_percent = -2
        self.featgen_num_features: int | None = None
        self.featgen_seconds: float | None = None
        self.training_seconds: float | None = None
        self.storing_seconds: float | None = None

    @property
    def last_log(self) -> str:
        """The text of the latest event."""
        _, start, stop = self.events[-1]
        return "".join(self.log[start:stop])

    def feed(self, line: str) -> str | None:
        """Take one message, and return the name of the event that it completes, if any."""
        self.log.append(line)
        event = self._read(line)
        if event is not None:
            start = self.events[-1][2] if self.events else 0
            stop = len(self.log) - 1 if event in _SEEN_LATE else len(self.log)
            self.events.append((event, start, stop))
        return event

    def _read(self, line: str) -> str | None:
        title, _, value = line.rstrip("\n").partition(": ")
        state = self.state
        if state in (None, "STARTING"):
            self.state = "FEATGEN" if title == "Feature generation" else "STARTING"
            return "start" if state is None else None
        if state == "FEATGEN":
            return self._read_feature_generation(title, value)
        if state == "STORING":
            if title == "Seconds required":
                self.storing_seconds = float(value)
            return "end" if line == "\n" else None

        if heading := _HEADING.match(line):
            self.state = "ITERATION"
            self.last_iteration = {"num": int(heading[1]), "scores": {}}
            self.iterations.append(self.last_iteration)
            return "prepared" if state == "AFTER_FEATGEN" else None
        if state == "ITERATION":
            if line == "\n":
                self.state = "AFTER_ITERATION"
                return "iteration"
            _read_figure(line, title, value, self.iterations[-1])
        elif state == "AFTER_FEATGEN" and "terminated with error" in line:
            self.state = "AFTER_ITERATION"
            return "prepare_error"
        elif title == "Total seconds required for training":
            self.training_seconds = float(value)
        elif title == "Storing the model":
            self.state = "STORING"
            return "optimization_end"
        return None

    def _read_feature_generation(self, title: str, value: str) -> str | None:
        if title in _PROGRESS:
            self.featgen_percent += 2
            return "featgen_progress"
        if title == "Number of features":
            self.featgen_num_features = int(value)
        elif title == "Seconds required":
            self.featgen_seconds = float(value)
            self.state = "AFTER_FEATGEN"
            return "featgen_end"
        return None


def _read_figure(line: str, title: str, value: str, iteration: dict[str, Any]) -> None:
    if label := _LABEL.match(line):
        counts = map(int, label.group(2, 3, 4))
        scores = (None if "*" in score else float(score) for score in label.group(5, 6, 7))
        iteration["scores"][label[1]] = LabelScore._make([*counts, *scores])
    elif title in _FIGURES:
        key, convert = _FIGURES[title]
        iteration[key] = convert(value)
    elif title in _ACCURACIES:
        right, _, total = value.split()[:3]
        key, accuracy = _ACCURACIES[title], Fraction(int(right), max(int(total), 1))
        iteration[key], iteration[f"{key}_float"] = accuracy, float(accuracy)
    elif title.startswith("Macro-average"):
        iteration.update(zip(_AVERAGES, map(float, value.strip("()").split(",")), strict=True))
