"""Which attributes a term reads. Each choice is a mask over the attributes."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from structseq._util.checks import suggest
from structseq._util.errors import InputError, InputTypeError
from structseq.training.corpus.survey import Survey

# Left to choose, the edges take the commonest attributes, within these limits.
_EDGE_COUNT = 5  # the fewest occurrences
_EDGE_WEIGHTS = 100_000
_EDGE_WORK = 8_000  # weights that an average token brings to its edges


def check_edge_features(choice: Any) -> None:
    if choice is None:
        return
    if isinstance(choice, str):
        if choice not in ("auto", "all"):
            advice = suggest(choice, ["auto", "all"])
            raise InputError(f"edge_features={choice!r} is not valid. {advice} Or give a list.")
    elif not isinstance(choice, list | tuple | range | set | frozenset | np.ndarray) or not all(
        isinstance(each, str | int | np.integer) and not isinstance(each, bool) for each in choice
    ):
        raise InputTypeError(
            "edge_features must be 'auto', 'all', or a list of names, patterns such as 'pos*', or "
            f"column numbers; got {choice!r:.60}"
        )


def edge_attributes(
    choice: Any, survey: Survey, n_columns: int, named: list[str] | None
) -> np.ndarray:
    """Those on the edges, for the argument `edge_features` and an extractor's `named`."""
    if isinstance(choice, str):
        if choice == "all":
            return survey.counts > 0
        if named is not None:
            return matching(survey, named)
        return _commonest(survey, n_columns)
    chosen = np.zeros(len(survey.counts), bool)
    if choice is not None:
        for pattern in choice:
            found = matching(survey, [pattern])
            if not found.any():
                raise InputError(f"edge_features has {pattern!r}, which matches no attribute")
            chosen |= found
    return chosen


def matching(survey: Survey, patterns: Sequence[Any]) -> np.ndarray:
    """Those that have one of these numbers or names, or fit one as a pattern or a dict's key."""
    names = survey.vectorizer.names() if patterns else None
    if names is None:
        numbers = [pattern for pattern in patterns if not isinstance(pattern, str)]
        return np.isin(np.arange(len(survey.counts)), numbers)
    wanted = list(map(str, patterns))
    starts = tuple(pattern.split("*")[0].split("?")[0].split("[")[0] for pattern in wanted)
    found = np.zeros(len(names), bool)
    for number, name in enumerate(names):
        if name.startswith(starts):
            found[number] = any(_fits(name, pattern) for pattern in wanted)
    return found


def _fits(name: str, pattern: str) -> bool:
    return name == pattern or name.startswith(pattern + ":") or fnmatchcase(name, pattern)


def _commonest(survey: Survey, n_columns: int) -> np.ndarray:
    counts = survey.counts
    order = np.argsort(-counts, kind="stable")[: _EDGE_WEIGHTS // n_columns]
    work = np.cumsum(counts[order]) * n_columns / survey.n_tokens
    chosen = np.zeros(len(counts), bool)
    chosen[order[(work <= _EDGE_WORK) & (counts[order] >= _EDGE_COUNT)]] = True
    return chosen
