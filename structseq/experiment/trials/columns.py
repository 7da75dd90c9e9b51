"""The metrics that a table can have as its columns, for each kind of experiment."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq.data.examples import Examples
from structseq.metrics import tagging_scores
from structseq.schema import TaskName
from structseq.tasks.base import token_text

_OF_TIMES = "remaining_", "next_"
LOSSES = "log_loss", "perplexity", "mae_days"  # the ends of their names


class Columns(NamedTuple):
    """The `scores` that any data of this `kind` may have, and those of a label or a token."""

    kind: str  # the "task" of results.json
    usual: tuple[str, ...]
    scores: tuple[str, ...]
    breakdowns: tuple[str, ...] = ()

    def check(self, metric: str) -> None:
        valid = (*self.scores, *self.breakdowns, "seconds")
        if without_argument(metric) not in map(without_argument, valid):
            raise InputError(f"{metric!r} is not a metric of {self.kind}. {suggest(metric, valid)}")

    def applying_to(self, test: Examples, outside: Any) -> list[str]:
        if test.y is None:
            has_times = any(case.start for case in test.X)
            return [name for name in self.scores if has_times or not name.startswith(_OF_TIMES)]
        if self is PREDICTION:
            return list(self.usual)
        if self is SPANS:
            return [*self.scores, *(f"f1({span[2]})" for span in chain.from_iterable(test.y))]
        perfect = [list(map(_one_of, labels)) for labels in test.y]
        return [
            *(tagging_scores(test.y, perfect) if outside is None else self.scores),
            *(f"f1({label})" for label in dict.fromkeys(chain.from_iterable(perfect))),
            *(f"error({word})" for word in dict.fromkeys(map(token_text, chain(*test.X)))),
        ]


TAGGING = Columns(
    "tagging",
    usual=("span_f1", "macro_f1", "accuracy", "instance_accuracy"),
    scores=("macro_f1", "accuracy", "mean_accuracy", "instance_accuracy", "span_f1"),
    breakdowns=("f1(LABEL)", "error(TOKEN)"),
)
SPANS = Columns(
    "spans",
    usual=("span_f1", "span_precision", "span_recall"),
    scores=("span_f1", "span_precision", "span_recall"),
    breakdowns=("f1(LABEL)",),
)
PREDICTION = Columns(
    "prediction",
    usual=("ndcg5", "top1_accuracy"),
    scores=(
        *("ndcg5", "top1_accuracy", "accuracy", "top3_accuracy", "top5_accuracy"),
        *("edit_similarity", "log_loss", "perplexity", "outcome_accuracy", "outcome_log_loss"),
        *("remaining_mae_days", "next_mae_days", "remaining_coverage"),
    ),
)
COLUMNS: dict[TaskName, Columns] = {
    "tokens": TAGGING,
    "spans": SPANS,
    "symbols": PREDICTION,
    "events": PREDICTION,
}


def without_argument(metric: str) -> str:
    """`f1()` for `f1(author)`."""
    return re.sub(r"\(.+\)\Z", "()", metric, flags=re.DOTALL)


def direction(metric: str) -> int:
    """1 if a higher score is better, and -1 if a lower one is."""
    return -1 if without_argument(metric).endswith(("error()", "seconds", *LOSSES)) else 1


def costly(metrics: Iterable[str | None]) -> tuple[str, ...]:
    """Those of the metrics that a trial computes only if it is asked to."""
    on_request = "edit_similarity", "error()"
    return tuple(sorted({m for m in metrics if m and without_argument(m) in on_request}))


def _one_of(label: Any) -> Any:
    return min(label, key=str, default=None) if isinstance(label, set | frozenset) else label
