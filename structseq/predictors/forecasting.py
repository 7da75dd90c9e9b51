"""What a predictor that reads attributes offers besides: times, outcomes, and what drives them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from structseq._util.checks import check_choice, check_number
from structseq._util.errors import InputError
from structseq.data.cases import Case, Event
from structseq.data.containers import is_frame
from structseq.data.corpus import MISSING, Corpus
from structseq.data.symbols import Symbol
from structseq.predictors.attributes import attribute_columns
from structseq.predictors.inputs import Attributes, Sequences, as_cases
from structseq.predictors.models.forecasts import Durations, Forecasts, Outcomes
from structseq.predictors.values import plain_category

if TYPE_CHECKING:
    from structseq.predictors.fitted import FittedPredictor

QUANTILES = (0.1, 0.5, 0.9)
STALLED_CHANCE = 0.01  # of so long a silence, or of an end at that point

_DAY_SECONDS = 86_400
_SURE_END = 0.9
_NEW_OUTCOME = 1e-4  # the probability that an outcome which training lacked is taken to have
_TARGETS = {"next": "log_loss", "time": "remaining_mae_days", "outcome": "outcome_log_loss"}


class Forecasting(ABC):
    """The methods that an estimator shares with its fitted part."""

    @abstractmethod
    def _fitted_model(self) -> "FittedPredictor": ...

    @property
    def outcomes_(self) -> list[str]:
        """The outcomes of the training cases, if they had any."""
        forecasts = self._fitted_model().forecasts
        return list(forecasts.outcomes.names) if forecasts and forecasts.outcomes else []

    def predict_time(
        self,
        prefixes: Sequences,
        until: str = "end",
        quantiles: Sequence[float] = QUANTILES,
        *,
        attributes: Attributes = None,
    ) -> np.ndarray:
        """The seconds from each prefix's last event: (prefixes, quantiles).

        They are for a case that goes on. They are 0 for one that has ended, as it says itself or
        as the model is all but sure. Those of a running case allow for its silence until its log
        was exported, unless it has stalled.

        Args:
            until: "end" for the case's last event, or "next" for its next one.
        """
        fitted = self._fitted_model()
        check_choice("until", until, ("end", "next"))
        quantiles = np.atleast_1d(quantiles).tolist()
        for quantile in quantiles:
            check_number("a quantile", quantile, low=1e-6, high=1 - 1e-6)
        cases = as_cases(prefixes, "prefixes", attributes, fitted.log_hint)
        corpus = fitted.encode_with_times(cases, "prefixes")
        return seconds_until(fitted, cases, corpus, until, quantiles)

    def predict_outcome(self, prefixes: Sequences, *, attributes: Attributes = None) -> np.ndarray:
        """The probability of each outcome after each prefix. Columns follow `outcomes_`."""
        fitted = self._fitted_model()
        cases = as_cases(prefixes, "prefixes", attributes, fitted.log_hint)
        return outcome_chances(fitted, fitted.encode(cases, "prefixes"))

    def time_surprisals(
        self, cases: Sequences, *, attributes: Attributes = None
    ) -> list[np.ndarray]:
        """For each case, how odd the wait before each event was, and then its silence since.

        That is -log of the chance of a wait so far out: long or short, but only long for the
        silence. It is 0 for the first event, and for the silence of a case that has ended.
        """
        fitted = self._fitted_model()
        _durations(fitted, "next")
        cases = as_cases(cases, "cases", attributes, fitted.log_hint)
        corpus = fitted.encode_with_times(cases, "cases")
        return corpus.split(wait_surprisals(fitted, corpus)) if len(corpus) else []

    def importances(
        self, cases: Sequences, target: str = "next", *, attributes: Attributes = None
    ) -> dict[str, float]:
        """Permutation importance: how much worse it does with each attribute shuffled, worst first.

        Args:
            cases: Best those that it was not trained on.
            target: "next" or "outcome", for the rise in their log loss; or "time", for that in the
                mean error of the remaining time, in days.
        """
        fitted = self._fitted_model()
        check_choice("target", target, _TARGETS)
        cases = as_cases(cases, "cases", attributes, fitted.log_hint)
        corpus = fitted.encode_for_scoring(cases)

        def loss(corpus: Corpus) -> float:
            if target == "next":
                return corpus.loss(fitted.model.log_probabilities(corpus))
            forecasts, _ = _durations(fitted, "end") if target == "time" else _outcomes(fitted)
            scores = forecast_scores(forecasts, corpus, cases)
            if _TARGETS[target] not in scores:
                raise InputError(f"none of these cases has ended with a known {target}")
            return scores[_TARGETS[target]]

        # Each event gets the values of one at the same place in another case, so that first
        # events stay like first events.
        places = np.where(corpus.codes == corpus.end, -1, corpus.depths)
        shuffled = np.lexsort((np.random.default_rng(0).random(len(places)), places))
        others = np.empty_like(corpus.levels)
        others[np.argsort(places, kind="stable")] = corpus.levels[shuffled]
        return _changes(fitted, corpus, others, loss)

    def explain(
        self, prefix: Iterable[Symbol], *, attributes: Iterable[Event] | None = None
    ) -> dict[str, float]:
        """How much each attribute adds to the probability of the likeliest next symbol.

        The prefix may be a frame of one case. Each figure is the probability, less what it would
        be with that attribute missing.
        """
        fitted = self._fitted_model()
        prefixes = prefix if is_frame(prefix) else [prefix]
        events = None if attributes is None else [attributes]
        if len(cases := as_cases(prefixes, "prefix", events, fitted.log_hint)) != 1:
            raise InputError(f"explain takes the events of one case, and got {len(cases):,} cases")
        corpus = fitted.encode(cases, "prefixes")
        best = fitted.model.next(corpus, corpus.ends)[0].argmax()

        def doubt(corpus: Corpus) -> float:
            return 1 - float(fitted.model.next(corpus, corpus.ends)[0, best])

        return _changes(fitted, corpus, np.full_like(corpus.levels, MISSING), doubt)


def seconds_until(
    fitted: "FittedPredictor",
    cases: list[Case],
    corpus: Corpus,
    until: str,
    quantiles: Sequence[float] = QUANTILES,
) -> np.ndarray:
    """As in `predict_time`, for cases and their corpus with times."""
    forecasts, durations = _durations(fitted, until)
    rows, previous = forecasts.summaries.of(corpus)[corpus.ends], corpus.previous[corpus.ends]
    seconds = durations.quantiles(rows, previous, quantiles)
    silences = _usual_silences(fitted, corpus, rows)
    if (silent := np.flatnonzero(silences)).size:
        # A silence puts off the next event, and the last cannot come before that.
        _, waits = _durations(fitted, "next")
        soonest = waits.quantiles(rows[silent], previous[silent], quantiles, silences[silent])
        seconds[silent] = np.maximum(seconds[silent], soonest)
    is_unknown = np.array([case.ended is None for case in cases], bool)
    has_ended = np.array([bool(case.ended) for case in cases], bool)
    if is_unknown.any():
        blocks = fitted.after_each(corpus.take(np.flatnonzero(is_unknown)))
        has_ended[is_unknown] = np.concatenate([p[:, -1] for p in blocks]) > _SURE_END
    seconds[has_ended] = 0
    return seconds


def _usual_silences(fitted: "FittedPredictor", corpus: Corpus, rows: np.ndarray) -> np.ndarray:
    """How long each running case has been silent, and 0 for the others.

    Too few waits are longer than the silence of a stalled case to say how those go on.
    """
    if corpus.times is None:
        return np.zeros(len(rows))
    ends, (_, waits) = corpus.ends, _durations(fitted, "next")
    silences = np.nan_to_num(corpus.waits[ends])
    _, longer = waits.tails(rows, corpus.previous[ends], silences)
    return np.where(corpus.taught[ends] | (longer < STALLED_CHANCE), 0.0, silences)


def outcome_chances(fitted: "FittedPredictor", corpus: Corpus) -> np.ndarray:
    forecasts, outcomes = _outcomes(fitted)
    return outcomes.probabilities(forecasts.summaries.of(corpus)[corpus.ends])


def wait_surprisals(fitted: "FittedPredictor", corpus: Corpus) -> np.ndarray:
    """For each position of a corpus with times, as in `time_surprisals`."""
    forecasts, durations = _durations(fitted, "next")
    rows, waits = forecasts.summaries.of(corpus), corpus.waits
    surprisals = durations.surprisals(rows, corpus.previous, waits)
    ends = corpus.ends
    _, longer = durations.tails(rows[ends], corpus.previous[ends], np.nan_to_num(waits[ends]))
    surprisals[ends] = np.where(corpus.taught[ends], 0.0, np.abs(np.log(np.minimum(longer, 1))))
    return surprisals


def forecast_scores(forecasts: Forecasts, corpus: Corpus, cases: list[Case]) -> dict[str, float]:
    """Over the prefixes between two events. Only ended cases count for ends and outcomes."""
    scores, rows = {}, forecasts.summaries.of(corpus)
    is_inner = (corpus.depths > 0) & (corpus.codes != corpus.end)
    has_ended = np.repeat(corpus.taught[corpus.ends], corpus.lengths)

    def errors(
        durations: Durations, seconds: np.ndarray, counts: np.ndarray
    ) -> tuple[float, float]:
        low, median, high = durations.quantiles(rows[counts], corpus.previous[counts], QUANTILES).T
        true = seconds[counts]
        is_covered = (low - 1e-3 <= true) & (true <= high + 1e-3)
        return float(np.abs(median - true).mean() / _DAY_SECONDS), float(is_covered.mean())

    if forecasts.until_next and forecasts.until_end and corpus.times is not None:
        lasts = np.repeat(corpus.times[corpus.ends - 1], corpus.lengths)
        remaining = lasts - np.roll(corpus.times, 1)
        if (counts := is_inner & has_ended & ~np.isnan(remaining)).any():
            found = errors(forecasts.until_end, remaining, counts)
            scores["remaining_mae_days"], scores["remaining_coverage"] = found
        if (counts := is_inner & ~np.isnan(corpus.waits)).any():
            scores["next_mae_days"], _ = errors(forecasts.until_next, corpus.waits, counts)
    if forecasts.outcomes:
        index = {plain_category(name): code for code, name in enumerate(forecasts.outcomes.names)}
        codes = [
            -2 if case.outcome is None else index.get(plain_category(str(case.outcome)), -1)
            for case in cases
        ]
        true = np.repeat(codes, corpus.lengths)
        if (counts := is_inner & has_ended & (true != -2)).any():
            p, true = forecasts.outcomes.probabilities(rows[counts]), true[counts]
            own = np.where(true >= 0, p[np.arange(len(p)), true], _NEW_OUTCOME)
            scores["outcome_accuracy"] = float(np.mean(p.argmax(axis=1) == true))
            scores["outcome_log_loss"] = float(-np.log(own).mean())
    return scores


def _changes(
    fitted: "FittedPredictor",
    corpus: Corpus,
    others: np.ndarray,
    measure: Callable[[Corpus], float],
) -> dict[str, float]:
    """How a measure rises when each attribute in turn has its levels from `others`."""
    before, changes = measure(corpus), {}
    all_columns = attribute_columns(fitted.attributes)
    for attribute, columns in zip(fitted.attributes, all_columns, strict=True):
        levels = corpus.levels.copy()
        levels[:, columns] = others[:, columns]
        changes[attribute.name] = measure(replace(corpus, levels=levels)) - before
    return dict(sorted(changes.items(), key=lambda change: -abs(change[1])))


def _durations(fitted: "FittedPredictor", until: str) -> tuple[Forecasts, Durations]:
    forecasts = fitted.forecasts
    durations = forecasts and (forecasts.until_next if until == "next" else forecasts.until_end)
    if not (forecasts and durations):
        raise InputError(
            "this model has learnt no times. Train a BoostedPredictor or the default model on a "
            "log that has times, and some cases that have ended."
        )
    return forecasts, durations


def _outcomes(fitted: "FittedPredictor") -> tuple[Forecasts, Outcomes]:
    if not (fitted.forecasts and fitted.forecasts.outcomes):
        raise InputError("this model has learnt no outcomes. Name their column with --outcome.")
    return fitted.forecasts, fitted.forecasts.outcomes
