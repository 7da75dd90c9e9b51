"""Training the taggers of tokens that are inside a `SpanTagger`."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

from sklearn.base import BaseEstimator

from structseq._util.errors import InputError
from structseq.data.document import OUTSIDE
from structseq.data.examples import Examples
from structseq.encoding.known import KnownSpans
from structseq.encoding.tokenizer import Tokenizer
from structseq.features.extractor import Extractor
from structseq.features.pretrained import Pretrained
from structseq.features.text import TextFeatures
from structseq.features.vectors import WordVectors
from structseq.spans.chain import ChainFinder
from structseq.spans.examples import Example, in_layers, meaning_of_blank_line
from structseq.spans.finder import SpanFinder
from structseq.spans.forms import TokenForm
from structseq.spans.inputs import (
    TrainingInputs,
    marked_inputs,
    plain_inputs,
    without_rare_attributes,
)
from structseq.spans.nested import NestedFinder, form_trees
from structseq.spans.terms import TermList
from structseq.taggers.base import Tagger
from structseq.taggers.crf import CRF, ICRF
from structseq.taggers.features import extractors_in, with_copies_for
from structseq.taggers.markov import ChainTagger
from structseq.taggers.transformer import TransformerCRF

_ROUGH_TOLERANCE = 0.05
_VECTOR_SCALE = 2.0  # less than usual, since `TextFeatures` says much of what word vectors do


class ChainTrainer:
    """Trains copies of a tagger, which leave all tuning to the estimator around them.

    The matches of any `terms` are evidence. `nested` spans get a chain for each of their layers.
    """

    def __init__(self, tagger: Tagger, terms: TermList | None = None, nested: bool = False) -> None:
        self._tagger, self._terms, self._nested = _for_text(tagger), terms, nested
        parts = _parts(self._tagger)
        self._has_marks = any(isinstance(part, TextFeatures) for part in parts)
        self._has_encoder = any(isinstance(part, Pretrained | TransformerCRF) for part in parts)
        self._min_count = self._tagger.get_params().get("min_count", 1)

    @property
    def is_quick(self) -> bool:
        """Whether a few more fits are affordable."""
        if not isinstance(self._tagger, ChainTagger):
            return False
        return all(isinstance(each, Extractor) for each in extractors_in(self._tagger.features))

    @property
    def takes_bonus(self) -> bool:
        return isinstance(self._tagger, CRF | ICRF)

    def rough(self) -> "ChainTrainer":
        """For folds. The later half of a convex descent moves neither bonus nor calibration."""
        tagger: Any = self._tagger._untuned()
        if self._is_convex:
            tagger.tol = max(tagger.tol, _ROUGH_TOLERANCE)
        return ChainTrainer(tagger, self._terms, self._nested)

    def train(
        self,
        examples: list[Example],
        validation: Sequence[Example] = (),
        start: SpanFinder | None = None,
    ) -> tuple[SpanFinder, Tagger]:
        """A finder, and the estimator of its first chain.

        A convex descent begins at the weights of any `start`, such as a fold's finder.
        """
        starts = iter(_chains_in(start) if self._is_convex else ())
        if not self._nested:
            return self._train_layer(examples, validation, next(starts, None))
        held_out = iter(in_layers(validation))
        trained = [
            self._train_layer(layer, next(held_out, ()), next(starts, None))
            for layer in in_layers(examples)
        ]
        chains, taggers = zip(*trained, strict=True)
        return NestedFinder(chains, form_trees([each.spans for each in examples])), taggers[0]

    def train_distantly(self, examples: list[Example]) -> tuple[ChainFinder, Tagger]:
        """One chain, for examples that a list has labelled. Their spans are not kept."""
        form = TokenForm(with_gaps=self._has_encoder)
        if self._has_marks:
            form = TokenForm(known=KnownSpans((), ()), terms=self._terms)
        return self._fit(plain_inputs(examples, form), examples)

    @property
    def _is_convex(self) -> bool:
        return isinstance(self._tagger, CRF | ICRF) and self._tagger.optimizer == "lbfgs"

    def _train_layer(
        self, examples: list[Example], validation: Sequence[Example], start: ChainFinder | None
    ) -> tuple[ChainFinder, Tagger]:
        if self._has_marks:
            inputs = marked_inputs(examples, self._terms, self._min_count)
        elif self._terms is None:
            inputs = plain_inputs(examples, TokenForm(with_gaps=self._has_encoder))
        else:
            raise InputError("a tagger weighs --terms only if TextFeatures is among its features")
        return self._fit(inputs, examples, validation, start)

    def _fit(
        self,
        inputs: TrainingInputs,
        examples: list[Example],
        validation: Sequence[Example] = (),
        start: ChainFinder | None = None,
    ) -> tuple[ChainFinder, Tagger]:
        X, y, form = inputs.X, inputs.y, inputs.form
        if not any(tag == OUTSIDE or str(tag).startswith("S-") for tags in y for tag in tags):
            # Without this, a text of one token would have no labelling.
            X, y = X + form.tokens([Tokenizer("words").split(".")]), [*y, [OUTSIDE]]
        tagger: Any = self._tagger._untuned()
        arguments: dict[str, Any] = {}
        if validation and "X_val" in signature(tagger.fit).parameters:
            arguments["X_val"] = form.tokens([each.document for each in validation])
            arguments["y_val"] = [each.tags for each in validation]
        if start is None:
            tagger.fit(X, y, **arguments)
        else:
            tagger._fit_from(start.tagger, Examples(X, y))
        if self._min_count > 1:
            texts = Examples(inputs.X, inputs.y, groups=list(inputs.units))
            seen = with_copies_for(tagger.features, texts, in_memory=True)
            tagger._fitted = without_rare_attributes(tagger._fitted, seen, self._min_count)
        blank_line = meaning_of_blank_line(examples)
        finder = ChainFinder(tagger=tagger._fitted_model(), form=form, blank_line=blank_line)
        return finder, tagger


def _chains_in(finder: SpanFinder | None) -> tuple[ChainFinder, ...]:
    if isinstance(finder, NestedFinder):
        return finder.chains
    return (finder,) if isinstance(finder, ChainFinder) else ()


def _for_text(given: Tagger) -> Tagger:
    """A copy with `TextFeatures` and BIOES, unless it has features or constraints of its own."""
    tagger: Any = given._untuned()
    parameters = tagger.get_params()
    features = [value for name, value in parameters.items() if name.endswith("features")]
    if "features" in parameters and not any(isinstance(each, BaseEstimator) for each in features):
        tagger.features = tagger.features or TextFeatures()
    if parameters.get("constraints", "") in (None, "auto"):
        tagger.constraints = "bioes"
    parts = _parts(tagger)
    if isinstance(tagger, ChainTagger) and any(isinstance(each, TextFeatures) for each in parts):
        for each in parts:
            if isinstance(each, WordVectors) and each.scale == "auto":
                each.scale = _VECTOR_SCALE
    return tagger


def _parts(tagger: Tagger) -> list[Any]:
    """The tagger, and whatever its arguments hold."""
    values = [tagger, *tagger.get_params().values()]
    return values + [item for value in values if isinstance(value, list | tuple) for item in value]
