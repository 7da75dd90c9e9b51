"""Raw text in, spans of characters out."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from structseq._util.checks import check_choice, check_validation_pair
from structseq._util.errors import InputError, InputTypeError, warn_of_data
from structseq.data.document import MisfitWarning, TextSpan
from structseq.data.findings import Findings
from structseq.data.spans import as_texts, checked_spans
from structseq.encoding.tokenizer import Tokenizer
from structseq.estimator import Estimator
from structseq.features.text import TextFeatures
from structseq.formats.lists import read_patterns, read_terms
from structseq.metrics.offsets import attainable
from structseq.spans.distant import label_by_terms
from structseq.spans.examples import Example, examples_of, have_spans
from structseq.spans.explanation import SpanExplanation
from structseq.spans.listed import ListFinder
from structseq.spans.model import FittedSpanTagger, Threshold, check_bonus
from structseq.spans.nested import have_overlaps
from structseq.spans.patterns import Patterns
from structseq.spans.terms import TermList
from structseq.taggers.base import Tagger
from structseq.taggers.crf import ICRF
from structseq.taggers.predictions import Predictions
from structseq.taggers.span_chains import ChainTrainer
from structseq.tuning.spans import (
    HeldOutSpans,
    as_lists_usually_are,
    calibrated,
    fold_trials,
    with_best_bonus,
    with_matches_if_better,
)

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
        overlap: Whether spans may be nested or overlap. "auto" says yes if they do in training.
            The model is then a chain for each layer of spans, and takes that much longer.
        terms: A list of terms (a gazetteer): a file, "LABEL=FILE", a frame, `{label: [terms]}`, or
            a list of files or of `(term, label, id)`. With annotated texts, a match is evidence.
            Without any, every match is a span, and the model learns more from the texts it gets.
        patterns: Regular expressions whose matches are always spans, or with the label "O" never:
            a file, `{label: pattern}`, or a list of `(label, pattern)`.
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
        tagger_: The trained tagger of tokens, if any. Of several, that of the outermost spans.
    """

    task = "spans"

    def __init__(
        self,
        tagger: Any = None,
        tokenizer: str = "words",
        *,
        overlap: bool | str = "auto",
        terms: Any = None,
        patterns: Any = None,
        bonus: float | str = "auto",
        calibrate: bool | str = "auto",
    ) -> None:
        self.tagger = tagger
        self.tokenizer = tokenizer
        self.overlap = overlap
        self.terms = terms
        self.patterns = patterns
        self.bonus = bonus
        self.calibrate = calibrate

    def fit(
        self,
        X: Iterable[str],
        y: Iterable[Any] | None = None,
        *,
        X_val: Iterable[str] | None = None,
        y_val: Iterable[Any] | None = None,
    ) -> Self:
        """Learn from texts, and for each a list of its spans, or None if it is not annotated.

        A span is `(start, end, label)`, or a dict with those keys. Spans that do not fit the tokens
        give a warning with their count and the rule for them. Validation texts and their spans go
        to the tagger too, if it takes any. With `terms` or `patterns`, `y` may be left out.
        """
        check_validation_pair(X_val, y_val)
        self._check_parameters()
        tokenizer, texts = Tokenizer(self.tokenizer), as_texts(X)
        spans = checked_spans(texts, [None] * len(texts) if y is None else y)
        terms, patterns = as_term_list(self.terms, tokenizer), as_patterns(self.patterns)
        fitted = FittedSpanTagger(finder=ListFinder(), tokenizer=self.tokenizer, terms=terms)
        validation = [] if X_val is None else examples_of(X_val, y_val, tokenizer, Findings())
        if any(spans) or not (terms or patterns):
            tagger, fitted = self._learn(fitted, texts, spans, validation)
        else:
            tagger, fitted = self._learn_from_list(fitted, texts, validation)
        fitted = replace(fitted, patterns=patterns)
        self.__dict__.update(_fitted=fitted, tagger_=tagger, classes_=fitted.classes_)
        return self

    def predict(self, texts: Iterable[str], *, threshold: Threshold = None) -> list[list[TextSpan]]:
        """For each text, its spans in order. They overlap only if they did in training.

        With a `threshold`, it gives every span of at least that confidence, rivals included. That
        may be a dict by label; a label that it lacks keeps its usual spans.
        """
        return Predictions(self._fitted_model().predict(texts, threshold=threshold))

    def explain(self, text: str, start: int, end: int, label: str | None = None) -> SpanExplanation:
        """Why `text[start:end]` is a span, or is not: with this label, or else its likeliest."""
        return self._fitted_model().explain(text, start, end, label)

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
        check_choice("overlap", self.overlap, ("auto", True, False))
        check_choice("calibrate", self.calibrate, ("auto", True, False))
        if self.bonus != "auto":
            check_bonus(self.bonus)
        if self.tagger is not None and not isinstance(self.tagger, Tagger):
            raise InputTypeError(f"tagger must be a tagger such as ICRF(), not {self.tagger!r:.60}")

    def _to_fields(self) -> dict[str, Any]:
        """A file holds the lists as they were read, and not where they came from."""
        fields = super()._to_fields()
        if "_fitted" in vars(self):
            fields["parameters"] |= {"terms": self._fitted.terms, "patterns": self._fitted.patterns}
        return fields

    def _given_tagger(self) -> Tagger:
        return _default_tagger() if self.tagger is None else self.tagger

    def _learn(
        self, empty: FittedSpanTagger, texts: list[str], spans: list[Any], validation: list[Example]
    ) -> tuple[Tagger | None, FittedSpanTagger]:
        """The `empty` model with a finder that has learnt the annotated spans."""
        tokenizer, findings = Tokenizer(self.tokenizer), Findings()
        nested = self.overlap
        if nested == "auto":
            nested = have_overlaps([own for own in spans if own])
        examples = examples_of(texts, spans, tokenizer, findings, bool(nested))
        if not have_spans(examples):
            raise InputError("there is no span to learn from: none was given, or none has a token")
        for message in findings.messages():
            warnings.warn(message, MisfitWarning, stacklevel=3)
        trainer = ChainTrainer(self._given_tagger(), empty.terms, bool(nested))
        if validation:
            finder, tagger = trainer.train(examples, validation)
            fitted = replace(empty, finder=finder)
            return tagger, self._tuned(fitted, examples, [HeldOutSpans(fitted, validation)])

        def on_fold(part: list[Example]) -> FittedSpanTagger:
            finder, _ = trainer.rough().train(part)
            return replace(empty, finder=finder)

        chooses_bonus = self.bonus == "auto" and trainer.takes_bonus and trainer.is_quick
        calibrates = trainer.is_quick if self.calibrate == "auto" else self.calibrate
        trials = fold_trials(on_fold, examples) if chooses_bonus or calibrates else []
        # A fold that only calibration asks for is no start, since `calibrate` must change no span.
        start = trials[-1].fitted.finder if trials and chooses_bonus else None
        finder, tagger = trainer.train(examples, start=start)
        return tagger, self._tuned(
            replace(empty, finder=finder), examples, trials, trainer.is_quick
        )

    def _learn_from_list(
        self, empty: FittedSpanTagger, texts: list[str], validation: list[Example]
    ) -> tuple[Tagger | None, FittedSpanTagger]:
        """The `empty` model with a finder of its terms, and of what the texts show to be alike."""
        terms, chain, tagger = empty.terms, None, None
        if terms is not None:
            examples, terms, has_grown = label_by_terms(texts, terms, Tokenizer(self.tokenizer))
            if have_spans(examples):
                trainer = ChainTrainer(self._given_tagger(), terms if has_grown else None)
                chain, tagger = trainer.train_distantly(examples)
            elif texts:
                warn_of_data("no term occurs in the texts, so the model is the list alone.")
        fitted = replace(empty, finder=ListFinder(terms, chain), terms=terms)
        if have_spans(validation):
            return tagger, self._tuned(fitted, validation, [HeldOutSpans(fitted, validation)])
        fitted = self._with_given_bonus(fitted)
        return tagger, as_lists_usually_are(fitted) if self.calibrate else fitted

    def _tuned(
        self,
        fitted: FittedSpanTagger,
        examples: list[Example],
        trials: list[HeldOutSpans],
        auto: bool = True,
    ) -> FittedSpanTagger:
        """The model with its bonus and its calibration. `auto` is what "auto" stands for."""
        fitted = self._with_given_bonus(fitted)
        if auto and self.bonus == "auto" and fitted.finder.takes_bonus:
            fitted, trials = with_matches_if_better(fitted, trials, examples)
            fitted = with_best_bonus(fitted, trials, examples)
        calibrates = auto if self.calibrate == "auto" else self.calibrate
        return calibrated(fitted, trials) if calibrates else fitted

    def _with_given_bonus(self, fitted: FittedSpanTagger) -> FittedSpanTagger:
        if self.bonus == "auto":
            return fitted
        if self.bonus and not fitted.finder.takes_bonus:
            warn_of_data("bonus acts on a CRF or an ICRF, and does nothing to this tagger.")
        return replace(fitted, fitted_bonus=float(self.bonus))


def _default_tagger() -> ICRF:
    return ICRF(features=TextFeatures(), **TEXT_SETTINGS)


def as_term_list(given: Any, tokenizer: Tokenizer, encoding: str | None = None) -> TermList | None:
    if given is not None and not isinstance(given, TermList):
        return TermList.of(read_terms(given, encoding), tokenizer)
    if given is not None and given.tokenizer != tokenizer.rule:
        raise InputError(
            f"the saved terms were cut by the tokenizer {given.tokenizer!r}. Give the list again."
        )
    return given


def as_patterns(given: Any, encoding: str | None = None) -> Patterns | None:
    if given is None or isinstance(given, Patterns):
        return given
    patterns = list(read_patterns(given, encoding))
    return Patterns.of(patterns) if patterns else None
