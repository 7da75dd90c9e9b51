"""Raw text in, spans of characters out."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from structseq._util.checks import check_choice
from structseq.data.document import (
    OUTSIDE,
    Document,
    DoubtfulSpan,
    GivenSpan,
    MisfitWarning,
    TextSpan,
)
from structseq.data.findings import Findings
from structseq.encoding.tokenizer import Tokenizer
from structseq.estimator import Estimator
from structseq.features.extractor import Extractor
from structseq.features.text import TextFeatures
from structseq.metrics.offsets import SpanLists, judge, offset_score
from structseq.model.text import WINDOW, FittedSpanTagger, as_texts, log_odds
from structseq.taggers.base import Tagger
from structseq.taggers.crf import ICRF
from structseq.taggers.markov import ChainTagger
from structseq.training.calibration import ENOUGH_ANSWERS, folds, platt_scaling

# For any tagger that has these arguments, when it is not told otherwise.
TEXT_SETTINGS: dict[str, Any] = {"c2": 0.3, "margin": 2.0, "tol": 1e-3}

_MOST_TOKENS = 200_000  # from which the folds for calibration are cut


class _Example(NamedTuple):
    """Up to a window of one text."""

    document: Document
    tags: list[str | None]
    spans: list[GivenSpan]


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
        calibrate: Whether to correct the confidences by how often held-out spans are right. That
            changes no span. They are those of the validation texts, if any; otherwise it takes up
            to five more fits, which "auto" allows only for a chain of labels on plain features.

    Attributes:
        classes_: The spans' labels, sorted.
        tagger_: The trained tagger of tokens.
    """

    _fitted: FittedSpanTagger

    def __init__(
        self, tagger: Any = None, tokenizer: str = "words", *, calibrate: bool | str = "auto"
    ) -> None:
        self.tagger = tagger
        self.tokenizer = tokenizer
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
        if (X_val is None) != (y_val is None):
            raise ValueError("give both X_val and y_val, or neither")
        self._check_parameters()
        findings = Findings()
        examples = self._examples(texts, spans, findings)
        if not any(map(_has_span, examples)):
            raise ValueError("there is no span to learn from: none was given, or none has a token")
        for message in findings.messages():
            warnings.warn(message, MisfitWarning, stacklevel=2)
        held_out = [] if X_val is None else self._examples(X_val, y_val, Findings())

        tagger = self._train(examples, held_out)
        fitted = self._around(tagger)
        if self.calibrate and held_out:
            fitted = _calibrated(fitted, [(fitted, held_out)])
        elif self.calibrate is True or (self.calibrate and _is_quick(tagger)):
            fitted = _calibrated(fitted, self._cross_validation(examples))
        self.__dict__.update(_fitted=fitted, tagger_=tagger, classes_=fitted.classes_)
        return self

    def predict(self, texts: Iterable[str]) -> list[list[TextSpan]]:
        """For each text, its spans in order. They never overlap."""
        self._require("_fitted")
        return self._fitted.predict(texts)

    def score(self, texts: Iterable[str], spans: SpanLists) -> float:
        """The F1 of exact `(start, end, label)`, against all the given spans."""
        texts = as_texts(texts)
        return offset_score(_checked_spans(texts, spans), self.predict(texts)).f1

    @property
    def input_(self) -> Mapping[str, Any]:
        """The format of the training file, if `structseq train` made the model."""
        self._require("_fitted")
        if self._fitted.input_layout is None:
            raise AttributeError("this model was not trained from a file")
        return self._fitted.input_layout

    @input_.setter
    def input_(self, layout: Mapping[str, Any]) -> None:
        self._fitted = replace(self._fitted, input_layout=layout)

    def _check_parameters(self) -> None:
        Tokenizer(self.tokenizer)
        check_choice("calibrate", self.calibrate, ("auto", True, False))
        if self.tagger is not None and not isinstance(self.tagger, Tagger):
            raise TypeError(f"tagger must be a tagger such as ICRF(), not {self.tagger!r:.60}")

    def _examples(self, texts: Any, spans: Any, findings: Findings) -> list[_Example]:
        texts, tokenizer, examples = as_texts(texts), Tokenizer(self.tokenizer), []
        for number, (text, own) in enumerate(zip(texts, _checked_spans(texts, spans), strict=True)):
            document = tokenizer.split(text)
            tags, misfits = document.align(own)
            for index, oddity in misfits:
                start, end, _ = own[index]
                findings.add(oddity, f"text {number}, {text[start:end]!r:.40}")
            examples += _cut(_Example(document, tags, own))
        return examples

    def _new_tagger(self) -> Any:
        tagger = ICRF(**TEXT_SETTINGS) if self.tagger is None else clone(self.tagger)
        parameters = tagger.get_params()
        features = [value for name, value in parameters.items() if name.endswith("features")]
        if "features" in parameters and not any(hasattr(each, "transform") for each in features):
            tagger.features = tagger.features or TextFeatures()
        if parameters.get("constraints", "") is None:
            tagger.constraints = "bioes"
        return tagger

    def _train(self, examples: list[_Example], held_out: Sequence[_Example] = ()) -> Any:
        tagger = self._new_tagger()
        spaced = _takes_spacing(tagger)
        X, y = [each.document.words(spaced) for each in examples], [each.tags for each in examples]
        if not any(tag and tag[0] in "OS" for tags in y for tag in tags):
            X, y = [*X, ["."]], [*y, [OUTSIDE]]  # or a text of one token could have no labelling
        validation: dict[str, Any] = {}
        if held_out and "X_val" in signature(tagger.fit).parameters:
            validation["X_val"] = [each.document.words(spaced) for each in held_out]
            validation["y_val"] = [each.tags for each in held_out]
        return tagger.fit(X, y, **validation)

    def _around(self, tagger: Any) -> FittedSpanTagger:
        spaced = _takes_spacing(tagger)
        return FittedSpanTagger(tagger=tagger._tagger(), tokenizer=self.tokenizer, spaced=spaced)

    def _cross_validation(
        self, examples: list[_Example]
    ) -> Iterable[tuple[FittedSpanTagger, list[_Example]]]:
        n_spans = 0
        for fold in folds([len(each.tags) for each in examples], _MOST_TOKENS):
            if n_spans >= ENOUGH_ANSWERS:
                return
            n_spans += sum(len(examples[number].spans) for number in fold.held_out)
            training = [examples[number] for number in fold.training]
            if any(map(_has_span, training)):
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    fitted = self._around(self._train(training))
                yield fitted, [examples[number] for number in fold.held_out]

    def _get_state(self) -> dict[str, Any]:
        state = super()._get_state()
        if "_fitted" in vars(self):
            state["fitted"] = self._fitted
        return state

    def _set_state(self, state: dict[str, Any]) -> None:
        if "fitted" in state:
            self._fitted = state.pop("fitted")
        super()._set_state(state)


def _takes_spacing(tagger: Any) -> bool:
    values = list(tagger.get_params().values())
    values += [item for value in values if isinstance(value, list | tuple) for item in value]
    return any(isinstance(value, TextFeatures) for value in values)


def _is_quick(tagger: Any) -> bool:
    return isinstance(tagger, ChainTagger) and isinstance(tagger.features, Extractor)


def _has_span(example: _Example) -> bool:
    return not set(example.tags) <= {OUTSIDE, None}


def _cut(example: _Example) -> list[_Example]:
    """A text in pieces of about a window, none of which ends inside a span or a doubtful one."""
    document, tags, spans = example
    if len(tags) <= WINDOW:
        return [example] if tags else []
    cuts = [0]
    for position, tag in enumerate(tags):
        if position - cuts[-1] >= WINDOW // 2 and tag is not None and tag[0] in "OBS":
            cuts.append(position)
    owners = np.searchsorted(document.starts[cuts[1:]], [span[0] for span in spans], side="right")
    stops = [*cuts[1:], len(tags)]
    pieces = [
        _Example(document.part(first, stop), tags[first:stop], [])
        for first, stop in zip(cuts, stops, strict=True)
    ]
    for span, owner in zip(spans, owners.tolist(), strict=True):
        pieces[owner].spans.append(span)
    return pieces


def _calibrated(
    fitted: FittedSpanTagger, trials: Iterable[tuple[FittedSpanTagger, list[_Example]]]
) -> FittedSpanTagger:
    """The tagger, corrected by how some taggers like it did on examples that they had not seen."""
    confidences: list[float] = []
    right: list[bool] = []
    for tagger, examples in trials:
        predicted = tagger._find([each.document] for each in examples)
        judged = judge((each.spans for each in examples), predicted)
        confidences += judged[0]
        right += judged[1]
    slope, intercept = platt_scaling(log_odds(np.array(confidences)), np.array(right))
    return replace(fitted, slope=slope, intercept=intercept)


def _checked_spans(texts: list[str], spans: Any) -> list[list[GivenSpan]]:
    shape = "Give a list of (start, end, label) for each text, as in [[(0, 3, 'PER')], []]."
    if isinstance(spans, str | Mapping) or not isinstance(spans, Iterable):
        raise TypeError(f"spans is {spans!r:.40}. {shape}")
    spans = list(spans)
    if len(spans) != len(texts):
        raise ValueError(f"there are {len(texts)} texts and {len(spans)} lists of spans. {shape}")
    checked = []
    for number, (text, own) in enumerate(zip(texts, spans, strict=True)):
        if isinstance(own, str | Mapping) or not isinstance(own, Iterable):
            raise TypeError(f"spans[{number}] is {own!r:.40}. {shape}")
        checked.append([_checked_span(span, len(text), number, shape) for span in own])
    return checked


def _checked_span(span: Any, length: int, number: int, shape: str) -> GivenSpan:
    match span:
        case [Integral() as start, Integral() as end, str() as label, *_] if label.strip():
            if not 0 <= int(start) < int(end) <= length:
                raise ValueError(
                    f"text {number} has {length} characters, and a span from {start} to {end}. "
                    "A span's end must come after its start, and both lie in the text."
                )
            return span if isinstance(span, DoubtfulSpan) else (int(start), int(end), str(label))
    raise TypeError(f"text {number} has the span {span!r:.60}. {shape}")
