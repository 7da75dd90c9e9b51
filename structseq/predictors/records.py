"""A predictor's answers as plain values: the lines that the commands write, and pandas frames."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from structseq._util.errors import MissingExtraError
from structseq.data.cases import Case
from structseq.data.corpus import UNKNOWN_COLUMN, Corpus
from structseq.data.symbols import END, Symbol
from structseq.predictors.alarms import Alarms
from structseq.predictors.forecasting import (
    STALLED_CHANCE,
    outcome_chances,
    seconds_until,
    wait_surprisals,
)
from structseq.predictors.review import Review

if TYPE_CHECKING:
    from pandas import DataFrame

    from structseq.predictors.fitted import FittedPredictor
    from structseq.predictors.stream import Update

Record = dict[str, Any]

_QUANTILE_NAMES = "low", "median", "high"


def predictions(
    model: "FittedPredictor",
    cases: list[Case],
    top: int,
    complete: bool = False,
    n_samples: int = 0,
) -> list[Record]:
    """What comes next. A case that says whether it has ended makes END certain or impossible."""
    if not cases:
        return []
    corpus = model.encode_with_times(cases, "prefixes")
    has_ended = np.array([case.ended is True for case in cases])
    is_running = np.array([case.ended is False for case in cases])
    p = np.concatenate(list(model.after_each(corpus)))
    statuses = _statuses(model, cases, corpus, -np.log(p[:, -1]), _waits(model, corpus))
    p[has_ended, :-1] = p[is_running, -1] = 0
    p[has_ended | is_running] /= p[has_ended | is_running].sum(axis=1, keepdims=True)
    columns: dict[str, Any] = {
        "sequence": [case.name for case in cases],
        "next": [_ranking(likeliest(model, row, top)) for row in p],
    }
    if statuses[0]:
        columns["status"] = statuses
    if model.forecasts and model.forecasts.until_end:
        for key, until in ("seconds_to_next", "next"), ("seconds_remaining", "end"):
            rows = seconds_until(model, cases, corpus, until).tolist()
            columns[key] = [dict(zip(_QUANTILE_NAMES, row, strict=True)) for row in rows]
    if names := model.outcomes_:
        rows = outcome_chances(model, corpus).tolist()
        columns["outcome"] = [dict(zip(names, row, strict=True)) for row in rows]
    if complete:
        rests = model.typical(corpus, corpus.ends, may_end=~is_running)
        columns["completion"] = [
            [] if done else model.decode(rest) for rest, done in zip(rests, has_ended, strict=True)
        ]
    if n_samples:
        columns["samples"] = model.sample_completions(cases, n_samples, random_state=0)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def reviews(model: "FittedPredictor", cases: list[Case], alarms: Alarms | None) -> list[Record]:
    """How surprising each event of each case was. With `alarms`, the odd cases are flagged."""
    if not cases:
        return []
    corpus = model.encode_with_times(cases, "sequences")
    found, waits = model.review(corpus), _waits(model, corpus)
    statuses = _statuses(model, cases, corpus, [each.surprisals[-1] for each in found], waits)
    return [_review(*own, alarms) for own in zip(cases, found, waits, statuses, strict=True)]


def _waits(model: "FittedPredictor", corpus: Corpus) -> Sequence[np.ndarray | None]:
    if model.forecasts and model.forecasts.until_next:
        return corpus.split(wait_surprisals(model, corpus))
    return [None] * len(corpus)


def _statuses(
    model: "FittedPredictor",
    cases: list[Case],
    corpus: Corpus,
    end_surprisals: Iterable[float],
    waits: Sequence[np.ndarray | None],
) -> list[str | None]:
    """Whether each is ended, running or stalled; None if neither the log nor its times can tell."""
    schema = cases[0].schema
    if model.endings is None and not (schema and (schema.closed or schema.ends)):
        return [None] * len(cases)
    statuses: list[str | None] = []
    for case, has_ended, end, own in zip(
        cases, corpus.taught[corpus.ends], end_surprisals, waits, strict=True
    ):
        silence = 0.0 if own is None else own[-1]
        # A case that stopped long ago, where cases do not end, has not ended either.
        oddness = (end if case.ended is None else 0.0) if has_ended else silence
        is_stalled = oddness > -math.log(STALLED_CHANCE)
        statuses.append("stalled" if is_stalled else "ended" if has_ended else "running")
    return statuses


def _review(
    case: Case, review: Review, waits: np.ndarray | None, status: str | None, alarms: Alarms | None
) -> Record:
    is_running = review.is_running
    symbols = case.symbols if is_running else [*case.symbols, END]
    record: Record = {"sequence": case.name, "log_likelihood": -float(review.surprisals.sum())}
    if status:
        record["status"] = status
    if is_running and waits is not None:
        record["silence_surprisal"] = float(waits[-1])
    if alarms is not None:
        is_late = waits is not None and waits.max() > alarms.time
        record["flagged"] = bool(review.surprisals.max() > alarms.activity or is_late)
    steps = zip(symbols, review.surprisals.tolist(), review.expected, strict=False)
    record["events"] = [
        {"symbol": as_json(symbol), "surprisal": surprisal, "expected": as_json(expected)}
        for symbol, surprisal, expected in steps
    ]
    if waits is not None:
        for event, wait in zip(record["events"], waits[:-1].tolist(), strict=False):
            event["time_surprisal"] = wait
    return record


def live_record(
    case: str, symbol: Symbol, update: "Update", end: float | None, alarms: Alarms | None
) -> Record:
    """What a stream said of one event. `end` is the surprisal of an end that came with it."""
    record: Record = {"sequence": case, "symbol": symbol, "surprisal": update.surprisal}
    record["expected"] = as_json(update.expected)
    if update.time_surprisal is not None:
        record |= {"time_surprisal": update.time_surprisal, "late": update.late}
    if end is not None:
        record["end_surprisal"] = end
    if alarms is not None:
        is_odd = max(update.surprisal, end or 0) > alarms.activity
        record["flagged"] = is_odd or (update.time_surprisal or 0) > alarms.time
    return record | {"next": _ranking(update.next)}


def _ranking(symbols: list[tuple[Symbol, float]]) -> list[Record]:
    return [{"symbol": as_json(symbol), "probability": p} for symbol, p in symbols]


def likeliest(model: "FittedPredictor", p: np.ndarray, k: int) -> list[tuple[Symbol, float]]:
    """Up to `k` possible symbols with their probabilities, best first, and never UNKNOWN."""
    best, unknown = (-p).argsort(kind="stable")[: k + 1].tolist(), len(p) + UNKNOWN_COLUMN
    codes = [code for code in best if code != unknown]
    return [(model.symbols_[code], float(p[code])) for code in codes[:k] if p[code] > 0]


def as_json(symbol: Symbol) -> Any:
    """The end of a sequence is written as null."""
    return None if symbol is END else symbol


def prediction_frame(model: "FittedPredictor", cases: list[Case]) -> "DataFrame":
    rows = []
    for record in predictions(model, _named(cases), top=1):
        (best,) = record.pop("next")
        row = {
            "case": record.pop("sequence"),
            "next": best["symbol"],
            "probability": best["probability"],
        }
        for key, value in record.items():
            if isinstance(value, dict):
                row |= {f"{key}_{name}": each for name, each in value.items()}
            else:
                row[key] = value
        rows.append(row)
    return _frame(rows, ["case"])


def review_frame(model: "FittedPredictor", cases: list[Case], rate: float | None) -> "DataFrame":
    alarms = None if rate is None else Alarms.at_rate(model, rate, None)
    rows = []
    for record in reviews(model, _named(cases), alarms):
        shared = {key: record[key] for key in ("status", "flagged") if key in record}
        for position, event in enumerate(record["events"]):
            rows.append({"case": record["sequence"], "position": position} | event | shared)
    return _frame(rows, ["case", "position"])


def _named(cases: list[Case]) -> list[Case]:
    """Plain lists go by their numbers."""
    return [
        replace(case, name=str(n)) if case.name is None else case for n, case in enumerate(cases)
    ]


def _frame(rows: list[Record], index: list[str]) -> "DataFrame":
    try:
        from pandas import DataFrame
    except ImportError:
        raise MissingExtraError("results as frames need pandas: pip install pandas") from None
    return DataFrame(rows, columns=None if rows else index).set_index(index)
