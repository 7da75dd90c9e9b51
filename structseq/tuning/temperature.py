"""Making a trained chain's probabilities honest, without changing its labels.

Dividing all the weights of a globally normalised chain by one number, the temperature, keeps the
order of the labellings. It is chosen so that on held-out sequences the mean confidence of the
answers is the share of them that are right.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq

from structseq._util.errors import InputError
from structseq.data.labels import Labellings, Targets, encode_labels, flatten
from structseq.data.rows import Rows
from structseq.data.splitting import Fold
from structseq.encoding.vectorizer import Sequences
from structseq.model.confidence import Answers, Judge, marking_of
from structseq.model.fitted import FittedChainTagger
from structseq.model.recall import RecallTable
from structseq.training.chain.support import MANY_LABELS
from structseq.training.corpus.survey import TrainingSet
from structseq.training.held_out import sample_for_folds
from structseq.tuning.folds import cross_validate

_ENOUGH_VALIDATION = 200  # answers
_LOG_RANGE = np.log([0.25, 64])  # of the temperature
_ENOUGH_ANSWERS = 1000  # their share that is right is then known to about a point
_MOST_TOKENS = 75_000  # from which the folds are cut, so that a large corpus pays little
_PRIOR_ANSWERS = 10  # for so many the usual temperature counts


class HeldOutAnswers:
    """A tagger's answers for sequences that it was not trained on."""

    def __init__(self, fitted: FittedChainTagger, rows: Rows, truth: Targets) -> None:
        self._fitted, self._rows, self._truth, self._judge = fitted, rows, truth, Judge(fitted)
        self._labels = fitted._decode(fitted.posterior(rows))
        self.right = self.answers(1.0).right
        self.size, self.has_spans = len(self.right), self._judge.noun == "spans"

    @classmethod
    def of(cls, fitted: FittedChainTagger, X: Sequences, y: Labellings) -> Self:
        rows = fitted.vectorizer.encode(X)
        return cls(fitted, rows, encode_labels(flatten(y, rows.batch), fitted.classes_))

    def answers(self, temperature: float) -> Answers:
        model = self._fitted.model.with_temperature(temperature)
        posterior = model.posterior(self._rows, None, self._fitted.n_jobs)
        return self._judge.answers(posterior, self._labels, self._truth, self._rows.batch)

    def span_tokens(self, temperature: float) -> tuple[np.ndarray, int]:
        """For each token of a true chunk, its probability of lying in one; and their number."""
        marking, model = marking_of(self._fitted), self._fitted.model.with_temperature(temperature)
        marginals = model.posterior(self._rows, None, self._fitted.n_jobs).marginals()
        true = np.minimum(self._truth.codes, len(marking.inside))
        is_true = np.append(marking.inside, False)[true]
        n_chunks = (marking.opens(true, self._rows.batch)[:-1] & is_true).sum()
        return marginals[is_true] @ marking.inside, int(n_chunks)


class Calibration(NamedTuple):
    """A temperature, and what redaction must know of the chain that has been divided by it."""

    temperature: float | None = None
    recall_table: RecallTable | None = None


def calibrate(
    validation: HeldOutAnswers | None,
    margin: float,
    on_folds: Callable[[], list[HeldOutAnswers]] = list,
) -> Calibration:
    """From the validation data and, if that is too little, from folds of the training data."""
    trials = [] if validation is None else [validation]
    if validation is None or validation.size < _ENOUGH_VALIDATION:
        trials += on_folds()
    temperature = best_temperature(trials, margin)
    return Calibration(temperature, recall_table(trials, temperature))


def trials_on_folds(
    train: Callable[[TrainingSet], FittedChainTagger],
    data: TrainingSet,
    groups: Sequence[Hashable] | None,
    min_count: int,
) -> list[HeldOutAnswers]:
    """Cross-validate on the rows that are encoded already, until there are enough answers."""
    most_tokens = _MOST_TOKENS * MANY_LABELS // max(len(data.survey.classes), MANY_LABELS)
    sample, splitter = sample_for_folds(data, groups, most_tokens, min_count)

    def try_fold(fold: Fold) -> HeldOutAnswers | None:
        training, held_out = (sample.take(np.array(numbers, np.int64)) for numbers in fold)
        try:
            fitted = train(training.surveyed_afresh(data.survey))
        except InputError:  # the fold lacks what the whole has, such as any labelled token
            return None
        return HeldOutAnswers(fitted, held_out.rows, held_out.targets)

    return cross_validate(try_fold, splitter, 1.0, _ENOUGH_ANSWERS)


def best_temperature(trials: Sequence[HeldOutAnswers], margin: float) -> float:
    """With few answers it stays near what such a margin usually needs."""
    log_usual = np.log1p(margin / 4)
    n_answers = sum(trial.size for trial in trials)
    if not n_answers:
        return float(np.exp(log_usual))
    trust = n_answers / (n_answers + _PRIOR_ANSWERS)
    return float(np.exp(trust * _honest_log_temperature(trials) + (1 - trust) * log_usual))


def recall_table(trials: Sequence[HeldOutAnswers], temperature: float) -> RecallTable | None:
    parts = [trial.span_tokens(temperature) for trial in trials if trial.has_spans]
    return RecallTable.of([inside for inside, _ in parts], sum(n for _, n in parts))


def _honest_log_temperature(trials: Sequence[HeldOutAnswers]) -> float:
    right = np.concatenate([trial.right for trial in trials])
    share = (right.sum() + 0.5) / (len(right) + 1)  # a few right answers do not prove certainty

    @cache
    def excess(log_temperature: float) -> float:
        answers = [trial.answers(np.exp(log_temperature)) for trial in trials]
        return np.concatenate([each.confidences for each in answers]).mean() - share

    coldest, hottest = _LOG_RANGE
    low, high = (0.0, hottest) if excess(0.0) > 0 else (coldest, 0.0)
    if excess(low) * excess(high) > 0:  # none in the range is enough
        return low + high
    return brentq(excess, low, high, xtol=0.01)
