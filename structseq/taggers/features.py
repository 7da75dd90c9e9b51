"""The argument `features`, which is None, one extractor, or a list of them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, tee
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from sklearn.base import clone

from structseq._util.errors import InputError, InputTypeError
from structseq._util.memory import seldom_collecting
from structseq.data.containers import iterate
from structseq.data.examples import Examples
from structseq.data.labels import iterate_labellings, label_lists
from structseq.data.packed import PackedSequences
from structseq.encoding.caseless import with_caseless_copies
from structseq.encoding.joined import JoinedExtraction
from structseq.encoding.vectorizer import (
    RAW_SHAPE,
    ExtractingVectorizer,
    Extraction,
    Sequences,
    UsersExtraction,
    Vectorizer,
)
from structseq.features.extractor import Extractor
from structseq.features.template import Template
from structseq.features.text import TextFeatures
from structseq.training.chain.design import Wiring
from structseq.training.checkpoint import Configurable

_MOST_COPIED = 0.25  # the weight of all copies of raw text in lower case, over that of the texts


@runtime_checkable
class Transformer(Protocol):
    """Any extractor, a user's own included."""

    def transform(self, X: Any) -> Any: ...


@runtime_checkable
class NamesEdges(Protocol):
    """An extractor that says which of its attributes suit the edges."""

    def edge_patterns(self) -> list[str]: ...


@runtime_checkable
class OwnExtractor(Protocol):
    """One of structseq's, whose rules a model's file can hold."""

    def _check_parameters(self) -> None: ...

    def _extraction(self) -> Extraction: ...


class Features(NamedTuple):
    """A tagger's `features`, fitted. Both fields are None if it has none."""

    extractor: Any
    extraction: Extraction | None

    def before(self, vectorizer: Vectorizer) -> Vectorizer:
        """The vectorizer of raw tokens, given one of their attributes."""
        if self.extraction is None:
            return vectorizer
        return ExtractingVectorizer(self.extraction, vectorizer)

    def wiring(self) -> Wiring:
        extractor = self.extractor
        if isinstance(extractor, Template):
            on_tokens, on_edges = extractor.token_patterns(), extractor.edge_patterns()
            return Wiring(on_tokens, on_edges, extractor._has_edges())
        if isinstance(extractor, NamesEdges | list):
            naming = [each for each in extractors_in(extractor) if isinstance(each, NamesEdges)]
            return Wiring(on_edges=[name for each in naming for name in each.edge_patterns()])
        return Wiring()


NO_FEATURES = Features(None, None)


def extractors_in(features: Any) -> list[Any]:
    if features is None:
        return []
    return list(features) if isinstance(features, list | tuple) else [features]


def check_features(features: Any) -> None:
    extractors = extractors_in(features)
    if features is not None and not extractors:
        raise InputError("features is empty. Give None if the tokens are attributes already.")
    for extractor in extractors:
        if isinstance(extractor, type) or not isinstance(extractor, Transformer):
            raise InputTypeError(
                "features must be an extractor such as WordFeatures(), or a list of them, "
                f"not {features!r:.60}"
            )
        if isinstance(extractor, OwnExtractor):
            extractor._check_parameters()


def fit_features(features: Any, X: Sequences, in_memory: bool) -> tuple[Features, Sequences]:
    """Fit a copy of `features`. X is returned too, as it may have been a generator."""
    if features is None:
        return NO_FEATURES, X
    X = iterate(X, shape=RAW_SHAPE)
    if isinstance(features, Extractor):
        start, X = tee(X) if isinstance(X, Iterator) else (X, X)
        extractor = clone(features)
        extractor._fit_lazily(start)
        return Features(extractor, extractor._extraction()), X
    if isinstance(X, Iterator) or in_memory:
        X = list(X)
    return Features(*_fit_extractors(features, X)), X


@seldom_collecting()
def with_copies_for(features: Any, examples: Examples, in_memory: bool) -> Examples:
    """What a tagger with these features trains on."""
    asking = [e for e in extractors_in(features) if isinstance(e, Extractor) and e.any_case]
    if not asking:
        return examples
    X: Any = iterate(examples.X, shape=RAW_SHAPE)
    y: Any = iterate_labellings(examples.y)
    if isinstance(X, PackedSequences) and isinstance(y, PackedSequences):
        in_memory = False  # as lists they would take as much room as their attributes
    if in_memory:
        X, y = list(X), label_lists(y)
    elif isinstance(X, Iterator) or isinstance(y, Iterator):
        raise InputTypeError("with any_case=True, X and y are read twice. Give no generator.")
    weights: Any = examples.weights if examples.weights is None else np.atleast_1d(examples.weights)
    given = replace(examples, X=X, y=y, weights=weights)
    examples = with_caseless_copies(given)
    if examples is not given and all(isinstance(each, TextFeatures) for each in asking):
        examples = _with_light_copies(examples, n_originals=sum(1 for _ in y))
    if in_memory:
        return replace(examples, X=list(examples.X), y=label_lists(examples.y))
    return examples


def _with_light_copies(examples: Examples, n_originals: int) -> Examples:
    """In a small corpus, copies of full weight would drown what letter case tells."""
    n_copies = len(examples.groups or ()) - n_originals
    if n_copies <= _MOST_COPIED * n_originals:
        return examples
    weights = np.ones(n_originals + n_copies) if examples.weights is None else examples.weights
    factors = np.repeat([1, _MOST_COPIED * n_originals / n_copies], [n_originals, n_copies])
    return replace(examples, weights=(factors * np.asarray(weights, float)).tolist())


def _fit_extractors(features: Any, X: Sequences) -> tuple[Any, Extraction]:
    """A fitted copy of `features`, and the extraction that a fitted tagger holds for it."""
    if not isinstance(features, list | tuple):
        extractor = clone(features).fit(X)
        return extractor, _extraction_of(extractor)
    fitted = [clone(extractor).fit(X) for extractor in features]
    numeric, named = [], []
    for extraction in map(_extraction_of, fitted):
        if _gives_arrays(extraction, X):
            numeric.append(extraction)
        else:
            named.append(extraction)
    return fitted, JoinedExtraction(tuple(numeric), tuple(named))


def listed_parameters(features: Any) -> Iterator[tuple[str, Any, str]]:
    """For a list, each name such as `features__1__scale`, its extractor, and its name there."""
    if isinstance(features, list | tuple):
        for number, extractor in enumerate(features):
            if isinstance(extractor, Configurable) and not isinstance(extractor, type):
                for name in extractor.get_params():
                    yield f"features__{number}__{name}", extractor, name


def _extraction_of(extractor: Any) -> Extraction:
    if isinstance(extractor, OwnExtractor):
        return extractor._extraction()
    return UsersExtraction(extractor)


def _gives_arrays(extraction: Extraction, X: Sequences) -> bool:
    example = list(islice(filter(len, X), 1))
    return any(isinstance(output, np.ndarray) for output in extraction.extract(example))
