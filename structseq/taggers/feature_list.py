"""The argument `features`, which is None, one extractor, or a list of them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone

from structseq._util.errors import InputError, InputTypeError
from structseq.encoding.joined import JoinedExtraction
from structseq.encoding.vectorizer import Extraction, Sequences, UsersExtraction


class FeatureList(list[Any]):
    """Fitted extractors, which together act as one."""

    def edge_patterns(self) -> list[str]:
        naming = [each for each in self if hasattr(each, "edge_patterns")]
        return [pattern for each in naming for pattern in each.edge_patterns()]


def extractors_in(features: Any) -> list[Any]:
    if features is None:
        return []
    return list(features) if isinstance(features, list | tuple) else [features]


def check_features(features: Any) -> None:
    extractors = extractors_in(features)
    if features is not None and not extractors:
        raise InputError("features is empty. Give None if the tokens are attributes already.")
    for extractor in extractors:
        if isinstance(extractor, type) or not hasattr(extractor, "transform"):
            raise InputTypeError(
                "features must be an extractor such as WordFeatures(), or a list of them, "
                f"not {features!r:.60}"
            )
        if hasattr(extractor, "_check_parameters"):
            extractor._check_parameters()


def fit_extractors(features: Any, X: Sequences) -> tuple[Any, Extraction]:
    """A fitted copy of `features`, and the extraction that a fitted tagger holds for it."""
    if not isinstance(features, list | tuple):
        extractor = clone(features).fit(X)
        return extractor, _extraction_of(extractor)
    fitted = FeatureList(clone(extractor).fit(X) for extractor in features)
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
            if hasattr(extractor, "get_params") and not isinstance(extractor, type):
                for name in extractor.get_params():
                    yield f"features__{number}__{name}", extractor, name


def _extraction_of(extractor: Any) -> Extraction:
    if hasattr(extractor, "_extraction"):
        return extractor._extraction()
    return UsersExtraction(extractor)


def _gives_arrays(extraction: Extraction, X: Sequences) -> bool:
    example = list(islice(filter(len, X), 1))
    return any(isinstance(output, np.ndarray) for output in extraction.extract(example))
