"""Raw text in, spans of characters out."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from structseq._util.checks import check_choice, check_number, check_validation_pair
from structseq._util.errors import InputError, InputTypeError
from structseq.data.document import OUTSIDE, MisfitWarning, TextSpan
from structseq.data.findings import Findings
from structseq.data.splitting import Fold, Splitter
from structseq.encoding.tokenizer import Tokenizer
from structseq.features.extractor import Extractor
from structseq.features.text import TextFeatures
from structseq.metrics.offsets import SpanLists, judge, offset_score
from structseq.model.text import FittedSpanTagger, as_texts, log_odds, tokens_of
from structseq.taggers.base import Tagger
from structseq.taggers.crf import ICRF
from structseq.taggers.holder import Holder
from structseq.taggers.markov import ChainTagger
from structseq.training.span_examples import (
    Example,
    checked_spans,
    examples_of,
    have_spans,
    with_known_spans,
)
from structseq.tuning.bias import choose_bias
from structseq.tuning.folds import cross_validate
from structseq.tuning.platt import platt_scaling

# For any tagger that has these arguments, when it is not told otherwise.
TEXT_SETTINGS: dict[str, Any] = {"c2": 0.2, "margin": 1.0, "tol": 1e-3}

_MOST_TOKENS = 200_000  # from which the folds are cut
_BONUSES = np.arange(-1, 6)
_ENOUGH_SPANS = 2000  # held out, after which no further fold is trained


class SpanTagger(Holder[FittedSpanTagger]):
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
            "auto" takes the one with the best held-out F1. It acts on `CRF` and `ICRF`.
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
        texts: Iterable[str],
        spans: SpanLists,
        *,
        X_val: Iterable[str] | None = None,
        y_val: SpanLists | None = None,
    ) -> Self:
        """Learn from texts, and for each a list of `(start, end, label)`.

        Spans that do not fit the tokens give a warning with their count and the rule for them.
        Validation texts and their spans go to the tagger too, if it takes any.
        """
        check_validation_pair(X_val, y_val)
        self._check_parameters()
        tokenizer, findings = Tokenizer(self.tokenizer), Findings()
        examples = examples_of(texts, spans, tokenizer, findings)
        if not have_spans(examples):
            raise InputError("there is no span to learn from: none was given, or none has a token")
        for message in findings.messages():
            warnings.warn(message, MisfitWarning, stacklevel=2)
        validation = [] if X_val is None else examples_of(X_val, y_val, tokenizer, Findings())

        tagger, fitted = self._train(examples, validation)
        chooses_bonus = self.bonus == "auto" and fitted.takes_bonus
        trials = []
        if validation:
            trials = [_Trial(fitted, validation)]
        elif self.calibrate is True or ((chooses_bonus or self.calibrate) and _is_quick(tagger)):
            trials = self._cross_validation(examples)
        if chooses_bonus and (validation or _is_quick(tagger)):
            fitted = replace(fitted, bonus=_best_bonus(trials))
        if self.calibrate and trials:
            fitted = _calibrated(fitted, trials)
        self.__dict__.update(
            _fitted=fitted, tagger_=tagger, classes_=fitted.classes_, bonus_=fitted.bonus
        )
        return self

    def predict(self, texts: Iterable[str]) -> list[list[TextSpan]]:
        """For each text, its spans in order. They never overlap."""
        return self._tagger().predict(texts)

    def score(self, texts: Iterable[str], spans: SpanLists) -> float:
        """The F1 of exact `(start, end, label)`, against all the given spans."""
        texts = as_texts(texts)
        return offset_score(checked_spans(texts, spans), self.predict(texts)).f1

    def _check_parameters(self) -> None:
        Tokenizer(self.tokenizer)
        check_choice("calibrate", self.calibrate, ("auto", True, False))
        if self.bonus != "auto":
            check_number("bonus", self.bonus, low=-100, high=100)
        if self.tagger is not None and not isinstance(self.tagger, Tagger):
            raise InputTypeError(f"tagger must be a tagger such as ICRF(), not {self.tagger!r:.60}")

    def _new_tagger(self) -> Any:
        tagger = ICRF(**TEXT_SETTINGS) if self.tagger is None else clone(self.tagger)
        parameters = tagger.get_params()
        features = [value for name, value in parameters.items() if name.endswith("features")]
        if "features" in parameters and not any(hasattr(each, "transform") for each in features):
            tagger.features = tagger.features or TextFeatures()
        if parameters.get("constraints", "") is None:
            tagger.constraints = "bioes"
        return tagger

    def _train(
        self, examples: list[Example], validation: Sequence[Example] = ()
    ) -> tuple[Any, FittedSpanTagger]:
        tagger, y = self._new_tagger(), [each.tags for each in examples]
        if _has_text_features(tagger):
            known, X = with_known_spans(examples)
        else:
            known, X = None, [tokens_of(each.document, None) for each in examples]
        if not any(tag and tag[0] in "OS" for tags in y for tag in tags):
            # Without this, a text of one token would have no labelling.
            X.append(tokens_of(Tokenizer("words").split("."), known))
            y.append([OUTSIDE])
        arguments: dict[str, Any] = {}
        if validation and "X_val" in signature(tagger.fit).parameters:
            arguments["X_val"] = [tokens_of(each.document, known) for each in validation]
            arguments["y_val"] = [each.tags for each in validation]
        tagger.fit(X, y, **arguments)
        bonus = 0.0 if self.bonus == "auto" else float(self.bonus)
        return tagger, FittedSpanTagger(
            tagger=tagger._tagger(), tokenizer=self.tokenizer, known=known, bonus=bonus
        )

    def _cross_validation(self, examples: list[Example]) -> list["_Trial"]:
        def try_fold(fold: Fold) -> _Trial | None:
            training = [examples[number] for number in fold.training]
            if not have_spans(training):
                return None
            _, fitted = self._train(training)
            return _Trial(fitted, [examples[number] for number in fold.held_out])

        splitter = Splitter.of_keys(each.document.text for each in examples)
        share = _MOST_TOKENS / sum(len(each.tags) for each in examples)
        return cross_validate(try_fold, splitter, share, _ENOUGH_SPANS)


class _Trial:
    """A tagger, and examples that it was not trained on."""

    def __init__(self, fitted: FittedSpanTagger, examples: list[Example]) -> None:
        self.spans = [each.spans for each in examples]
        self.size = sum(map(len, self.spans))
        self._fitted, self._documents = fitted, [each.document for each in examples]
        self._rows = fitted._encode(self._documents)

    def predict(self, bonus: float) -> list[list[TextSpan]]:
        return list(replace(self._fitted, bonus=bonus)._spans(self._documents, self._rows))


def _pooled(trials: list[_Trial], bonus: float) -> tuple[SpanLists, list[list[TextSpan]]]:
    true = [spans for trial in trials for spans in trial.spans]
    return true, [spans for trial in trials for spans in trial.predict(bonus)]


def _best_bonus(trials: list[_Trial]) -> float:
    def f1(bonus: float) -> float:
        return offset_score(*_pooled(trials, bonus)).f1

    n_spans = sum(trial.size for trial in trials)
    return choose_bias(float, f1, _BONUSES.tolist(), n_spans).bias if n_spans else 0.0


def _calibrated(fitted: FittedSpanTagger, trials: list[_Trial]) -> FittedSpanTagger:
    confidences, right = judge(*_pooled(trials, fitted.bonus))
    slope, intercept = platt_scaling(log_odds(np.array(confidences)), np.array(right))
    return replace(fitted, slope=slope, intercept=intercept)


def _has_text_features(tagger: Any) -> bool:
    values = list(tagger.get_params().values())
    values += [item for value in values if isinstance(value, list | tuple) for item in value]
    return any(isinstance(value, TextFeatures) for value in values)


def _is_quick(tagger: Any) -> bool:
    return isinstance(tagger, ChainTagger) and isinstance(tagger.features, Extractor)
