"""The search by which validation data weighs pretrained vectors against a chain's other features.

Two penalties matter. That on the other features is c2, and that on the vectors is in effect
c2 / scale^2. Each in turn is moved for as long as the held-out score rises.
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from structseq.data.containers import iterate
from structseq.data.examples import Examples
from structseq.data.labels import Labellings
from structseq.encoding.vectorizer import Sequences
from structseq.features.pretrained import Pretrained
from structseq.model.chain.spaces import TOKENS
from structseq.model.fitted import FittedChainTagger
from structseq.neural.transformer.embedding import USUAL_SCALE
from structseq.schema import Schema
from structseq.taggers.features import Features, extractors_in
from structseq.tuning.bias import Judged, checked_answers, with_best_bias
from structseq.tuning.correction import Correction
from structseq.tuning.temperature import HeldOutAnswers, calibrate

if TYPE_CHECKING:
    from structseq.taggers.markov import ChainTagger

_C2_STEP, _SCALE_STEP = 8.0, 2.0
_MOST_STEPS = 3
_LEAST_TOLERANCE = 1e-3  # beyond this, the loss still falls but the score does not rise


@runtime_checkable
class Scalable(Protocol):
    """An extractor of vectors, whose `scale` may be left to this search."""

    scale: Any

    @property
    def _leaves_scale_open(self) -> bool: ...


class _Fit(NamedTuple):
    c2: float
    scale: float
    tagger: "ChainTagger"
    judged: Judged


def has_open_scale(features: Any) -> bool:
    """Whether some extractor leaves its scale to be chosen."""
    return any(map(_is_open, extractors_in(features)))


class ScaleSearch:
    """One search. Each fit starts from the best so far, and all share their embeddings."""

    def __init__(
        self,
        tagger: "ChainTagger",
        X: Sequences,
        y: Labellings,
        sample_weight: Any,
        X_val: Sequences,
        y_val: Labellings,
    ) -> None:
        self._tagger = tagger
        self._examples = Examples(list(iterate(X)), list(iterate(y, "y")), sample_weight)
        self._X_val = list(iterate(X_val, "X_val"))
        self._y_val = checked_answers(self._X_val, y_val)
        self._records: list[dict[str, float]] = []

    def fit(self, schema: Schema | None) -> None:
        """Give the tagger the weights of the best trial, corrected on the validation data."""
        best = self._try(self._tagger.c2, USUAL_SCALE, start=None)
        extractors = extractors_in(self._tagger.features)
        if best.c2 > 0 and not all(map(_is_open, extractors)):
            best = self._climb(best, c2_step=_C2_STEP, scale_step=math.sqrt(_C2_STEP))
        if any(isinstance(each, Pretrained) for each in extractors):  # word vectors gain nothing
            best = self._climb(best, c2_step=1.0, scale_step=_SCALE_STEP)

        fitted = replace(best.tagger._fitted, model=best.judged.model, schema=schema)
        correction = Correction.of(best.tagger)
        if self._tagger._calibrates():
            answers = HeldOutAnswers.of(fitted, self._X_val, self._y_val)
            temperature, recall_table = calibrate(answers, self._tagger.margin)
            correction = correction._replace(temperature=temperature)
            if not correction.class_weights:
                fitted = replace(fitted, recall_table=recall_table)
        learnt = {name: value for name, value in vars(best.tagger).items() if name.endswith("_")}
        learnt["tuning_"] = sorted(self._records, key=lambda record: -record["score"])
        self._tagger._adopt(
            replace(fitted, model=correction.apply(fitted.model)),
            Features(best.tagger.features_, fitted.extraction),
            **learnt | correction.attributes(),
        )

    def _climb(self, start: _Fit, c2_step: float, scale_step: float) -> _Fit:
        """Multiply by these steps while that helps. If the first does not, divide by them."""
        best = start
        for sign in 1, -1:
            for _ in range(_MOST_STEPS):
                trial = self._try(best.c2 * c2_step**sign, best.scale * scale_step**sign, best)
                if trial.judged.score <= best.judged.score:
                    break
                best = trial
            if best is not start:
                break
        return best

    def _try(self, c2: float, scale: float, start: _Fit | None) -> _Fit:
        tagger = self._tagger._untuned()
        tagger.set_params(c2=c2, tol=max(tagger.tol, _LEAST_TOLERANCE))
        for extractor in filter(_is_open, extractors_in(tagger.features)):
            extractor.scale = scale
        earlier = start and _rescaled(start.tagger._as_trained(), start.scale / scale)
        tagger._fit_from(earlier, self._examples)

        fitted = tagger._as_trained()
        judged = with_best_bias(fitted.model, fitted.vectorizer.encode(self._X_val), self._y_val)
        self._records.append({"c2": c2, "scale": scale, "bias": judged.bias, "score": judged.score})
        return _Fit(c2, scale, tagger, judged)


def _is_open(extractor: Any) -> bool:
    return isinstance(extractor, Scalable) and extractor._leaves_scale_open


def _rescaled(fitted: FittedChainTagger, factor: float) -> FittedChainTagger:
    """The tagger with the token weights of its dense block multiplied by `factor`."""
    model, term = fitted.model, fitted.model.terms[TOKENS]
    attributes = term.rows - term.n_constants
    is_dense = (attributes >= 0) & (attributes < model.n_dense)
    term = term.with_values(np.where(is_dense, factor * term.values, term.values))
    return replace(fitted, model=replace(model, terms={**model.terms, TOKENS: term}))
