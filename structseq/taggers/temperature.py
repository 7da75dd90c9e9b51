"""Making a trained chain's probabilities honest, without changing its labels.

Dividing all the weights of a globally normalised chain by one number, the temperature, keeps the
order of the labellings. It is chosen so that on held-out sequences the mean confidence of the
answers is the share of them that are right.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import brentq
from sklearn.base import clone

from structseq.data.examples import Examples
from structseq.data.labels import encode_labels, flatten
from structseq.data.splitting import Fold, Splitter
from structseq.model.chain.model import ChainModel
from structseq.model.chain.terms import flat_values
from structseq.model.confidence import Answers, Judge
from structseq.taggers.markov import ChainTagger
from structseq.training.chain.support import MANY_LABELS
from structseq.tuning.folds import cross_validate

_LOG_RANGE = np.log([0.25, 64])  # of the temperature
_ENOUGH_ANSWERS = 1000  # their share that is right is then known to about a point
_ROUGH_TOLERANCE = 1e-3
_MOST_TOKENS = 75_000  # from which the folds are cut, so that a large corpus pays little


def can_calibrate(tagger: Any) -> bool:
    return isinstance(tagger, ChainTagger) and tagger._normalisation != "local"


def calibrate(tagger: ChainTagger, data: Examples, validation: Examples | None) -> None:
    """Divide the weights of a tagger that was trained on `data` by its new `temperature_`."""
    trials = _cross_validation(tagger, data) if validation is None else [_Trial(tagger, validation)]
    if any(trial.size for trial in trials):
        fitted = tagger._tagger()
        tagger.temperature_ = _temperature(trials)
        tagger._fitted = replace(fitted, model=tempered(fitted.model, tagger.temperature_))


class _Trial:
    """A tagger's answers for sequences that it was not trained on."""

    def __init__(self, tagger: ChainTagger, held_out: Examples) -> None:
        self._fitted = fitted = tagger._tagger()
        self._judge = Judge(fitted)
        self._rows = rows = fitted.vectorizer.encode(held_out.X)
        self._truth = encode_labels(flatten(held_out.y or (), rows.batch), fitted.classes_)
        self._labels = fitted.posterior(rows).best()
        self.right = self.answers(1.0).right
        self.size = len(self.right)

    def answers(self, temperature: float) -> Answers:
        model = tempered(self._fitted.model, temperature)
        posterior = model.posterior(self._rows, None, self._fitted.n_jobs)
        return self._judge.answers(posterior, self._labels, self._truth, self._rows.batch)


def _cross_validation(tagger: ChainTagger, data: Examples) -> list[_Trial]:
    def try_fold(fold: Fold) -> _Trial | None:
        rough = clone(tagger).set_params(tol=max(tagger.tol, _ROUGH_TOLERANCE))
        rough.set_params(max_memory=None, scheduler=None)  # a fold is small
        try:
            training = data.take(fold.training)
            rough.fit(training.X, training.y, training.weights)
        except ValueError:  # the fold lacks what the whole has, such as a label of the constraints
            return None
        rough._keep_schema(tagger._tagger().schema)  # which says whether labels are fields
        return _Trial(rough, data.take(fold.held_out))

    most_tokens = _MOST_TOKENS * MANY_LABELS // max(len(tagger.classes_), MANY_LABELS)
    share = most_tokens / sum(map(len, data.y or ()))
    return cross_validate(try_fold, Splitter.of(data), share, _ENOUGH_ANSWERS)


def _temperature(trials: list[_Trial]) -> float:
    right = np.concatenate([trial.right for trial in trials])
    share = (right.sum() + 0.5) / (len(right) + 1)  # a few right answers do not prove certainty

    @cache
    def excess(log_temperature: float) -> float:
        answers = [trial.answers(np.exp(log_temperature)) for trial in trials]
        return np.concatenate([each.confidences for each in answers]).mean() - share

    coldest, hottest = _LOG_RANGE
    low, high = (0.0, hottest) if excess(0.0) > 0 else (coldest, 0.0)
    if excess(low) * excess(high) > 0:  # none in the range is enough
        return float(np.exp(low + high))
    return float(np.exp(brentq(excess, low, high, xtol=0.01)))


def tempered(model: ChainModel, temperature: float) -> ChainModel:
    return model.with_values(flat_values(model.terms) / temperature)
