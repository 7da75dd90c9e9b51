"""What the report shows of a trial's answers: confusions, calibration and the first mistakes."""

from collections.abc import Iterator
from itertools import islice, starmap
from typing import Any

import numpy as np

from structseq import metrics
from structseq.data.symbols import END
from structseq.metrics.ranking import as_target
from structseq.metrics.tagging import align
from structseq.predictors.review import Review
from structseq.schema import TaskName
from structseq.tasks.base import Evaluation, Prediction, token_text
from structseq.tasks.spans.mistakes import first_mistake

_EXAMPLES = 6
_EXAMPLE_TOKENS = 60


def describe(task: TaskName, model: Any, evaluation: Evaluation) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if evaluation.calibration is not None:
        details["calibration"] = evaluation.calibration.bands.tolist()
    examples: Iterator[dict[str, Any] | None]
    if task == "tokens":
        X, truths, answers = zip(*evaluation.predictions, strict=True)
        labels, counts = metrics.confusion(truths, answers)
        details["confusion"] = [
            [str(labels[i]), str(labels[j]), counts[i, j]] for i, j in np.argwhere(counts)
        ]
        examples = map(_mistagged, X, align(truths, answers))
    elif task == "spans":
        examples = starmap(first_mistake, evaluation.predictions)
    else:
        examples = starmap(_misranked, _ranked_prefixes(model, evaluation.predictions))
    return details | {"examples": list(islice(filter(None, examples), _EXAMPLES))}


def _ranked_prefixes(model: Any, predictions: list[Prediction]) -> Iterator[Prediction]:
    """A prefix stands for itself, and a whole sequence for the prefix of its last mistake."""
    for sequence, target, answer in predictions:
        if target is not None:
            yield Prediction(sequence, target, answer)
        elif mistake := _last_mistake(sequence, answer):
            yield Prediction(*mistake, model.rank([mistake[0]])[0])


def _mistagged(tokens: Any, pairs: list[tuple[Any, Any]]) -> dict[str, Any] | None:
    """The stretch of a sequence around its first mistake, if it has one."""
    wrong = [truth is not None and truth != guess for truth, guess in pairs]
    if not any(wrong):
        return None
    start = max(0, min(wrong.index(True) - _EXAMPLE_TOKENS // 3, len(pairs) - _EXAMPLE_TOKENS))
    shown = range(len(pairs))[start : start + _EXAMPLE_TOKENS]
    return {
        "tokens": [token_text(tokens[t]) for t in shown],
        "predicted": [str(pairs[t][1]) for t in shown],
        "corrections": [str(pairs[t][0]) if wrong[t] else None for t in shown],
        "cut": [start > 0, shown.stop < len(pairs)],
    }


def _last_mistake(sequence: Any, review: Review) -> tuple[Any, Any] | None:
    """The longest prefix after which another symbol came than was expected, and that symbol."""
    symbols = [*sequence, END]
    wrong = np.flatnonzero(review.ranks > 1).tolist()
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
