"""Raw text in, spans of characters out."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length

from structseq._util.checks import check_choice, check_validation_pair
from structseq._util.errors import InputError, InputTypeError, warn_of_data
from structseq.data.document import OUTSIDE, MisfitWarning, TextSpan
from structseq.data.findings import Findings
from structseq.data.spans import as_texts, checked_spans
from structseq.encoding.tokenizer import Tokenizer
from structseq.estimator import Estimator
from structseq.features.extractor import Extractor
from structseq.features.pretrained import Pretrained
from structseq.features.text import TextFeatures
from structseq.metrics.offsets import attainable
from structseq.spans.chain import ChainFinder, tokens_in
from structseq.spans.examples import Example, examples_of, have_spans, meaning_of_blank_line
from structseq.spans.inputs import bare_inputs, marked_inputs, without_rare_attributes
from structseq.spans.model import FittedSpanTagger, check_bonus
from structseq.taggers.base import Tagger
from structseq.taggers.crf import ICRF
from structseq.taggers.features import extractors_in
from structseq.taggers.markov import ChainTagger
from structseq.taggers.predictions import Predictions
from structseq.taggers.transformer import TransformerCRF
from structseq.tuning.spans import Trial, calibrated, fold_trials, with_best_bonus

# For any tagger that has these arguments, when it is not told otherwise.
TEXT_SETTINGS: dict[str, Any] = {"c2": 0.2, "margin": 1.0, "tol": 1e-3}


class SpanTagger(Estimator):
    """Finds labelled spans of characters, such as names, in raw text.

    It cuts each text into tokens, and trains a tagger on tags that mark where each span begins and
    ends (BIOES). Offsets always index the string that was given.

    Args:
        tagger: Any tagger, which is copied. If it has no `features` or no `constraints`, it gets
            `TextFeatures()` and "bioes". By default, an `ICRF` with settings that suit text.
        tokenizer: "words" gives runs of letters, runs of digits, and each other character, as well
            as each character of a script without spaces. "compounds" keeps "IL-2" and "3.5"
            whole. Or "whitespace", "characters", or a regular expression that matches a token.
        bonus: Added to the score of every span, so more finds more spans, at lower precision.
            "auto" takes the one with the best held-out F1. It acts on `CRF` and `ICRF`. It can be
            set on a trained model too, and then changes no span's confidence.
        calibrate: Whether to correct the confidences by how often held-out spans are right. That
            changes no span.

    What is held out is the validation texts. Without any, it takes up to five more fits, which
    "auto" allows only for a chain of labels on features that are quick to extract.

    Attributes:
        classes_: The spans' labels, sorted.
        bonus_: The bonus in use.
        tagger_: The trained tagger of tokens.
    """

    task = "spans"

    def __init__(
        self,
        tagger: Any = None,
        tokenizer: str = "words",
        *,
        bonus: float | str = "auto",
        calibrate: bool | str = "auto",
    ) -> None:
        self.tagger = tagger
        self.tokenizer = tokenizer
        self.bonus = bonus
        self.calibrate = calibrate

    def fit(
        self,
        X: Iterable[str],
        y: Iterable[Any],
        *,
        X_val: Iterable[str] | None = None,
        y_val: Iterable[Any] | None = None,
    ) -> Self:
        """Learn from texts, and for each a list of its spans, or None if it is not annotated.

        A span is `(start, end, label)`, or a dict with those keys. Spans that do not fit the tokens
        give a warning with their count and the rule for them. Validation texts and their spans go
        to the tagger too, if it takes any.
        """
        check_validation_pair(X_val, y_val)
        self._check_parameters()
        tokenizer, findings = Tokenizer(self.tokenizer), Findings()
        examples = examples_of(X, y, tokenizer, findings)
        if not have_spans(examples):
            raise InputError("there is no span to learn from: none was given, or none has a token")
        for message in findings.messages():
            warnings.warn(message, MisfitWarning, stacklevel=2)
        validation = [] if X_val is None else examples_of(X_val, y_val, tokenizer, Findings())

        tagger, fitted = self._train(examples, validation)
        fitted = self._tuned(fitted, examples, validation, _is_quick(tagger))
        self.__dict__.update(_fitted=fitted, tagger_=tagger, classes_=fitted.classes_)
        return self

    def predict(self, texts: Iterable[str]) -> list[list[TextSpan]]:
        """For each text, its spans in order. They never overlap."""
        return Predictions(self._fitted_model().predict(texts))

    def rank_for_labelling(self, texts: Iterable[str]) -> list[int]:
        """The indices of unannotated texts, the most instructive first (active learning).

        Any number of the first make a good batch: they doubt different words. Copies come last.
        """
        return self._fitted_model().rank_for_labelling(texts)

    def score(self, X: Iterable[str], y: Iterable[Any], sample_weight: Any = None) -> float:
        """The F1 of exact `(start, end, label)`, on the texts that are annotated."""
        texts = as_texts(X)
        weights = np.ones(len(texts)) if sample_weight is None else np.asarray(sample_weight)
        check_consistent_length(texts, weights)
        right = counted = 0.0
        for true, found, weight in zip(
            checked_spans(texts, y), self.predict(texts), weights, strict=True
        ):
            if true is not None:
                right += weight * len(attainable(true) & attainable(found))
                counted += weight * (len(set(true)) + len(found))
        return float(2 * right / counted) if counted else 0.0

    @property
    def bonus_(self) -> float:
        return self._fitted_model().bonus

    def _default_parts(self) -> dict[str, Estimator]:
        return {"tagger": _default_tagger()}

    def _fitted_model(self) -> FittedSpanTagger:
        """The fitted model, with the bonus as it is now."""
        fitted = super()._fitted_model()
        bonus = fitted.fitted_bonus if self.bonus == "auto" else self.bonus
        return fitted if bonus == fitted.bonus else fitted.with_bonus(bonus)  # type: ignore[arg-type]

    def _check_parameters(self) -> None:
        Tokenizer(self.tokenizer)
        check_choice("calibrate", self.calibrate, ("auto", True, False))
        if self.bonus != "auto":
            check_bonus(self.bonus)
        if self.tagger is not None and not isinstance(self.tagger, Tagger):
            raise InputTypeError(f"tagger must be a tagger such as ICRF(), not {self.tagger!r:.60}")

    def _new_tagger(self) -> Any:
        """An untrained tagger of tokens, which leaves all tuning to this estimator."""
        tagger = (_default_tagger() if self.tagger is None else self.tagger)._untuned()
        parameters = tagger.get_params()
        features = [value for name, value in parameters.items() if name.endswith("features")]
        if "features" in parameters and not any(map(_is_extractor, features)):
            tagger.features = tagger.features or TextFeatures()
        if parameters.get("constraints", "") in (None, "auto"):
            tagger.constraints = "bioes"
        return tagger.set_params(**{name: False for name in parameters if name == "calibrate"})

    def _train(
        self, examples: list[Example], validation: Sequence[Example] = ()
    ) -> tuple[Any, FittedSpanTagger]:
        tagger = self._new_tagger()
        min_count = tagger.get_params().get("min_count", 1)
        has_marks, with_gaps = _has_text_features(tagger), _has_encoder(tagger)
        inputs = (
            marked_inputs(examples, min_count) if has_marks else bare_inputs(examples, with_gaps)
        )
        X, y, known = inputs.X, inputs.y, inputs.known
        if not any(tag == OUTSIDE or str(tag).startswith("S-") for tags in y for tag in tags):
            # Without this, a text of one token would have no labelling.
            X, y = X + tokens_in([Tokenizer("words").split(".")], known, with_gaps), [*y, [OUTSIDE]]
        arguments: dict[str, Any] = {}
        if validation and "X_val" in signature(tagger.fit).parameters:
            arguments["X_val"] = tokens_in([each.document for each in validation], known, with_gaps)
            arguments["y_val"] = [each.tags for each in validation]
        tagger.fit(X, y, **arguments)
        if min_count > 1:
            tagger._fitted = without_rare_attributes(tagger._fitted, inputs, min_count)
        finder = ChainFinder(
            tagger=tagger._fitted_model(),
            known=known,
            with_gaps=with_gaps,
            blank_line=meaning_of_blank_line(examples),
        )
        return tagger, FittedSpanTagger(finder=finder, tokenizer=self.tokenizer)

    def _tuned(
        self,
        fitted: FittedSpanTagger,
        examples: list[Example],
        validation: list[Example],
        is_quick: bool,
    ) -> FittedSpanTagger:
        """The model with its bonus and its calibration, both from the same held-out texts."""
        if self.bonus != "auto":
            fitted = replace(fitted, fitted_bonus=float(self.bonus))
            if self.bonus and not fitted.finder.takes_bonus:
                warn_of_data("bonus acts on a CRF or an ICRF, and does nothing to this tagger.")
        may_hold_out = is_quick or bool(validation)
        chooses_bonus = self.bonus == "auto" and fitted.finder.takes_bonus and may_hold_out
        calibrates = may_hold_out if self.calibrate == "auto" else self.calibrate
        if not (chooses_bonus or calibrates):
            return fitted
        if validation:
            trials = [Trial(fitted, validation)]
        else:
            trials = fold_trials(lambda training: self._train(training)[1], examples)
        if chooses_bonus:
            fitted = with_best_bonus(fitted, trials, examples)
        return calibrated(fitted, trials) if calibrates else fitted


def _default_tagger() -> ICRF:
    return ICRF(features=TextFeatures(), **TEXT_SETTINGS)


def _is_extractor(value: Any) -> bool:
    return isinstance(value, BaseEstimator)


def _parts(tagger: Any) -> list[Any]:
    """The tagger, and whatever its arguments hold."""
    values = [tagger, *tagger.get_params().values()]
    return values + [item for value in values if isinstance(value, list | tuple) for item in value]


def _has_text_features(tagger: Any) -> bool:
    return any(isinstance(part, TextFeatures) for part in _parts(tagger))


def _has_encoder(tagger: Any) -> bool:
    return any(isinstance(part, Pretrained | TransformerCRF) for part in _parts(tagger))


def _is_quick(tagger: Any) -> bool:
    if not isinstance(tagger, ChainTagger):
        return False
    return all(isinstance(each, Extractor) for each in extractors_in(tagger.features))
