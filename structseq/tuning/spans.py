"""The bonus and the calibration of a span model."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from structseq._util.logistic import fit_logistic, logit
from structseq.data.document import TextSpan
from structseq.data.splitting import Fold
from structseq.metrics.offsets import SpanLists, judge, offset_score
from structseq.model.recall import HeldOutText, RecallTable
from structseq.spans.chain import ChainFinder
from structseq.spans.examples import Example, have_spans, splitter_of
from structseq.spans.listed import ListFinder
from structseq.spans.model import FittedSpanTagger
from structseq.spans.redaction import touched
from structseq.spans.windows import Windows
from structseq.tuning.bias import choose_bias
from structseq.tuning.folds import cross_validate

_MOST_TOKENS = 200_000  # from which the folds are cut
_ENOUGH_SPANS = 900  # held out, after which no further fold is trained
_MANY_SPANS = 300  # in training, at which the usual bonus is halved
_FEW_TOKENS = 100  # likewise: from so few, a model has not yet learnt that spans are rare
_LEAST_SLOPE = 0.01
_BONUSES = np.arange(-1.0, 6).tolist()
# Platt's slope and intercept, from five lists of diseases and names. 7 matches in 10 are right.
_LIST_ALONE, _LIST_AND_CHAIN = (0.0, 0.85), (0.15, 0.3)


class HeldOutSpans:
    """A model, and examples that it was not trained on."""

    def __init__(self, fitted: FittedSpanTagger, examples: list[Example]) -> None:
        self.fitted, self.examples = fitted, examples
        self.size = sum(len(each.spans) for each in examples)
        self._windows = Windows.of([each.document for each in examples])
        self._posterior = fitted.finder.posterior(self._windows)

    def predict(self, bonus: float) -> list[list[TextSpan]]:
        return self.fitted.text_spans(self._windows, self._posterior.best(bonus, bonus))

    def texts(self, bonus: float) -> list[HeldOutText]:
        inside = self._windows.batch.split(self._posterior.token_scores(bonus).inside)
        return [
            HeldOutText(each.document.words(), own, touched(each.document, each.spans))
            for each, own in zip(self.examples, inside, strict=True)
        ]


def fold_trials(
    train: Callable[[list[Example]], FittedSpanTagger], examples: list[Example]
) -> list[HeldOutSpans]:
    def try_fold(fold: Fold) -> HeldOutSpans | None:
        training = [examples[number] for number in fold.training]
        if not have_spans(training):
            return None
        return HeldOutSpans(train(training), [examples[number] for number in fold.held_out])

    share = _MOST_TOKENS / sum(len(each.tags) for each in examples)
    return cross_validate(try_fold, splitter_of(examples), share, _ENOUGH_SPANS)


def with_matches_if_better(
    fitted: FittedSpanTagger, trials: list[HeldOutSpans], examples: list[Example]
) -> tuple[FittedSpanTagger, list[HeldOutSpans]]:
    """The model, or one that also finds every match of its terms, with the trials of that one.

    From a few texts a chain does not learn to trust a good list, and would do worse than the list.
    """
    if fitted.terms is None or not isinstance(fitted.finder, ChainFinder):
        return fitted, trials

    def with_matches(model: FittedSpanTagger) -> FittedSpanTagger:
        assert isinstance(model.finder, ChainFinder)
        return replace(model, finder=ListFinder(model.terms, model.finder))

    others = [HeldOutSpans(with_matches(trial.fitted), trial.examples) for trial in trials]
    own, other = (offset_score(*_pooled(each, _usual_bonus(examples))) for each in (trials, others))
    is_better = other.f1 > own.f1 if trials else set(fitted.terms.labels) >= set(fitted.classes_)
    return (with_matches(fitted), others) if is_better else (fitted, trials)


def with_best_bonus(
    fitted: FittedSpanTagger, trials: list[HeldOutSpans], examples: list[Example]
) -> FittedSpanTagger:
    def f1(bonus: float) -> float:
        return offset_score(*_pooled(trials, bonus)).f1

    n_held_out = sum(trial.size for trial in trials)
    chosen = choose_bias(float, f1, _BONUSES, n_held_out, _usual_bonus(examples))
    return replace(fitted, fitted_bonus=chosen.bias)


def calibrated(fitted: FittedSpanTagger, trials: list[HeldOutSpans]) -> FittedSpanTagger:
    """With few trials, or none, a confidence is about what it would be without the bonus."""
    confidences, right = judge(*_pooled(trials, fitted.bonus))
    odds = logit(np.array(confidences)) - fitted.bonus
    slope, intercept = _platt_scaling(odds, np.array(right))
    texts = [text for trial in trials for text in trial.texts(fitted.bonus)]
    table = RecallTable.learn(texts, sum(trial.size for trial in trials))
    return replace(_with_line(fitted, slope, intercept), recall_table=table)


def _platt_scaling(log_odds: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The slope and intercept with which sigmoid(slope * log_odds + intercept) best fits `right`.

    A prior around (1, 0) keeps a few answers from changing much. The order of spans never turns.
    """
    rows = np.column_stack([log_odds, np.ones_like(log_odds)])
    slope, intercept = fit_logistic(rows, right, np.array([1.0, 0.0]), precision=2).tolist()
    if slope >= _LEAST_SLOPE:
        return slope, intercept
    (level,) = fit_logistic(rows[:, 1:], right, np.zeros(1), precision=2).tolist()
    return _LEAST_SLOPE, level - _LEAST_SLOPE * float(log_odds.mean())


def as_lists_usually_are(fitted: FittedSpanTagger) -> FittedSpanTagger:
    """The calibration of a model that only a list has taught, when there is no truth to go by.

    Such a model knows nothing of the list's errors, such as a term that is part of a longer name.
    """
    assert isinstance(fitted.finder, ListFinder)
    slope, intercept = _LIST_ALONE if fitted.finder.chain is None else _LIST_AND_CHAIN
    return _with_line(fitted, slope, intercept)


def _with_line(fitted: FittedSpanTagger, slope: float, intercept: float) -> FittedSpanTagger:
    """The line is on the log odds that a span would have without the bonus."""
    return replace(fitted, slope=slope, intercept=intercept - slope * fitted.bonus, low_slope=1.0)


def _usual_bonus(examples: list[Example]) -> float:
    """A model that has seen few spans goes by their rarity. This makes up for that."""
    n_spans = sum(len(each.spans) for each in examples)
    n_tokens = sum(len(each.tags) for each in examples)
    reluctance = n_tokens / (n_tokens + _FEW_TOKENS) * _MANY_SPANS / (n_spans + _MANY_SPANS)
    return reluctance * math.log(n_tokens / n_spans)


def _pooled(trials: list[HeldOutSpans], bonus: float) -> tuple[SpanLists, list[list[TextSpan]]]:
    true = [example.spans for trial in trials for example in trial.examples]
    return true, [spans for trial in trials for spans in trial.predict(bonus)]
