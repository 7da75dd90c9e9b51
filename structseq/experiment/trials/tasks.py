"""The kinds of experiment. Nothing else in the runner knows a tagger from a predictor."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from structseq import metrics
from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq.data.symbols import END
from structseq.experiment.trials.illustrations import illustrate
from structseq.experiment.trials.spans import describe_spans
from structseq.metrics.calibration import calibration
from structseq.metrics.offsets import span_scores
from structseq.metrics.ranking import as_target
from structseq.metrics.tagging import align
from structseq.model.confidence import predict_and_judge

_EXAMPLES = 6
_EXAMPLE_TOKENS = 60


@dataclass(frozen=True)
class Task(ABC):
    """How a kind of model is asked for predictions, and how they are scored."""

    name: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]  # higher is better
    usual_metrics: ClassVar[tuple[str, ...]]
    breakdowns: ClassVar[tuple[str, ...]] = ()

    @property
    def identity(self) -> str:
        """What a stored result must have in common with this task to stand for it."""
        return self.name

    def for_metrics(self, wanted: Collection[str | None]) -> "Task":
        """The task that gives these metrics, among others."""
        return self

    def check_metric(self, metric: str) -> None:
        """Refuse a column that no data for this task can have."""
        valid = (*self.metrics, *self.breakdowns, "seconds")
        if without_argument(metric) not in map(without_argument, valid):
            raise InputError(f"{metric!r} is not a metric of {self.name}. {suggest(metric, valid)}")

    @abstractmethod
    def metrics_for(self, X: Any, y: Any) -> list[str]:
        """The metrics that apply to some test data."""

    @abstractmethod
    def as_test(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Test inputs and their truth, made from training data."""

    @abstractmethod
    def test(self, model: Any, X: Any, y: Any) -> tuple[list[Any], dict[str, float]]:
        """A fitted model's answer to each test input, and each of `metrics` that applies."""

    @abstractmethod
    def describe(self, model: Any, X: Any, y: Any, predictions: Any) -> dict[str, Any]:
        """What the report shows of a trial, beyond its scores."""


class Tagging(Task):
    name = "tagging"
    metrics = "macro_f1", "accuracy", "mean_accuracy", "instance_accuracy", "span_f1"
    usual_metrics = "span_f1", "macro_f1", "accuracy", "instance_accuracy"
    breakdowns = "f1(LABEL)", "error(TOKEN)"

    def metrics_for(self, X: Any, y: Any) -> list[str]:
        perfect = [[_one_of(label) for label in labels] for labels in y]
        return [*metrics.tagging_scores(y, perfect), *_breakdown(X, y, perfect)]

    def as_test(self, X: Any, y: Any) -> tuple[Any, Any]:
        return X, y

    def test(self, model: Any, X: Any, y: Any) -> tuple[list[Any], dict[str, float]]:
        predictions = model.predict(X)
        return predictions, metrics.tagging_scores(y, predictions)

    def describe(self, model: Any, X: Any, y: Any, predictions: Any) -> dict[str, Any]:
        labels, counts = metrics.confusion(y, predictions)
        examples = filter(None, map(_mistagged, X, align(y, predictions)))
        return {
            "breakdown": _breakdown(X, y, predictions),
            "confusion": [
                [str(labels[i]), str(labels[j]), counts[i, j]] for i, j in np.argwhere(counts)
            ],
            "examples": list(islice(examples, _EXAMPLES)),
            **_calibration(model, X, y),
            **illustrate(model),
        }


class Spans(Task):
    name = "spans"
    metrics = usual_metrics = "span_f1", "span_precision", "span_recall"
    breakdowns = ("f1(LABEL)",)

    def metrics_for(self, X: Any, y: Any) -> list[str]:
        return [*self.metrics, *sorted({f"f1({span[2]})" for spans in y for span in spans})]

    def as_test(self, X: Any, y: Any) -> tuple[Any, Any]:
        return X, y

    def test(self, model: Any, X: Any, y: Any) -> tuple[list[Any], dict[str, float]]:
        predictions = model.predict(X)
        return predictions, span_scores(y, predictions)

    def describe(self, model: Any, X: Any, y: Any, predictions: Any) -> dict[str, Any]:
        return describe_spans(model, X, y, predictions)


@dataclass(frozen=True)
class Prediction(Task):
    """The test is prefixes with their targets or, if `y` is None, every prefix of sequences."""

    completions: bool = False  # whether to score them too, which is slow

    name = "prediction"
    usual_metrics = "ndcg5", "top1_accuracy"
    metrics = *usual_metrics, "accuracy", "top3_accuracy", "top5_accuracy", "edit_similarity"
    breakdowns = "log_loss", "perplexity"

    @property
    def identity(self) -> str:
        return repr(self)

    def for_metrics(self, wanted: Collection[str | None]) -> "Prediction":
        return Prediction(completions="edit_similarity" in wanted)

    def metrics_for(self, X: Any, y: Any) -> list[str]:
        return [*self.metrics, *self.breakdowns] if y is None else list(self.usual_metrics)

    def as_test(self, X: Any, y: Any) -> tuple[Any, Any]:
        return X, None

    def test(self, model: Any, X: Any, y: Any) -> tuple[list[Any], dict[str, float]]:
        if y is None:
            scores, reviews = model._fitted_model().scores_and_reviews(X, self.completions)
            expected = [review.expected for review in reviews]
            return expected, scores | {"top1_accuracy": scores["accuracy"]}
        rankings = model.rank(X)
        return rankings, {name: getattr(metrics, name)(y, rankings) for name in self.usual_metrics}

    def describe(self, model: Any, X: Any, y: Any, predictions: Any) -> dict[str, Any]:
        if y is None:
            mistakes = list(islice(filter(None, map(_last_mistake, X, predictions)), _EXAMPLES))
            X, y = [prefix for prefix, _ in mistakes], [symbol for _, symbol in mistakes]
            predictions = model.rank(X)
        examples = filter(None, map(_misranked, X, y, predictions))
        return {"examples": list(islice(examples, _EXAMPLES)), **illustrate(model)}


def task_of(kind: type) -> Task:
    """The task of a class of models."""
    if kind.__name__ == "SpanTagger":
        return Spans()
    return Prediction() if hasattr(kind, "rank") else Tagging()


def without_argument(metric: str) -> str:
    """`f1()` for `f1(author)`."""
    return re.sub(r"\(.+\)\Z", "()", metric, flags=re.DOTALL)


def lower_is_better(metric: str) -> bool:
    return without_argument(metric) in ("error()", "seconds", "log_loss", "perplexity")


def _calibration(model: Any, X: Any, y: Any) -> dict[str, Any]:
    """For exact models only, since a sampler would take as long again."""
    if not hasattr(model, "log_likelihood"):
        return {}
    _, answers = predict_and_judge(model._tagger(), X, y)
    return {"calibration": calibration(*answers).bands.tolist()}


def _one_of(label: Any) -> Any:
    return min(label, key=str, default=None) if isinstance(label, set | frozenset) else label


def _word(token: Any) -> str:
    """A token's first column, attribute or feature."""
    if isinstance(token, dict):
        token = [f"{name}={value}" for name, value in islice(token.items(), 1)]
    return token if isinstance(token, str) else str(next(iter(token), ""))


def _breakdown(X: Any, y: Any, predictions: Any) -> dict[str, float]:
    """The F1 of every label and the error rate of every token, so that any can be a column."""
    seen, wrong = Counter[str](), Counter[str]()
    for tokens, pairs in zip(X, align(y, predictions), strict=True):
        for word, (truth, guess) in zip(map(_word, tokens), pairs, strict=True):
            if truth is not None:
                seen[word] += 1
                wrong[word] += truth != guess
    labels = metrics.label_scores(y, predictions)
    return {f"f1({label})": score.f1 for label, score in labels.items()} | {
        f"error({word})": wrong[word] / count for word, count in seen.items()
    }


def _mistagged(tokens: Any, pairs: list[tuple[Any, Any]]) -> dict[str, Any] | None:
    """The stretch of a sequence around its first mistake, if it has one."""
    wrong = [truth is not None and truth != guess for truth, guess in pairs]
    if not any(wrong):
        return None
    start = max(0, min(wrong.index(True) - _EXAMPLE_TOKENS // 3, len(pairs) - _EXAMPLE_TOKENS))
    shown = range(len(pairs))[start : start + _EXAMPLE_TOKENS]
    return {
        "tokens": [_word(tokens[t]) for t in shown],
        "predicted": [str(pairs[t][1]) for t in shown],
        "corrections": [str(pairs[t][0]) if wrong[t] else None for t in shown],
        "cut": [start > 0, shown.stop < len(pairs)],
    }


def _last_mistake(sequence: Any, expected: list[Any]) -> tuple[Any, Any] | None:
    """The longest prefix after which another symbol came than was expected, and that symbol."""
    symbols = [*sequence, END]
    wrong = [t for t, symbol in enumerate(symbols) if symbol != expected[t]]
    return (sequence[: wrong[-1]], symbols[wrong[-1]]) if wrong else None


def _misranked(prefix: Any, target: Any, ranking: Any) -> dict[str, Any] | None:
    """The end of a prefix and its ranking, if a likelier symbol should have come first."""
    chances = as_target(target).probabilities
    likeliest = max(chances, key=chances.__getitem__)
    if chances.get(ranking[0], 0) == chances[likeliest]:
        return None
    return {
        "prefix": [str(symbol) for symbol in prefix[-_EXAMPLE_TOKENS // 2 :]],
        "ranking": [str(symbol) for symbol in ranking],
        "likeliest": str(likeliest),
        "cut": len(prefix) > _EXAMPLE_TOKENS // 2,
    }
