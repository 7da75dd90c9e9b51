"""Learning structure in sequences: taggers that label each token, predictors of the next symbol.

To a predictor, `END` is the symbol after the last, and `UNKNOWN` any outside its alphabet.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from structseq.catalog import TOP_LEVEL

__version__ = "3.0.0"
__all__ = [  # noqa: RUF022 (in the order of the manual)
    "train",
    "evaluate",
    "tag",
    "suggest",
    "audit",
    "parse",
    "redact",
    "compare",
    "show",
    "LogisticRegression",
    "MEMM",
    "IMEMM",
    "CRF",
    "ICRF",
    "IOHMM",
    "HRF",
    "RBMCRF",
    "ProductTagger",
    "BayesianTagger",
    "SpanTagger",
    "TextSpan",
    "StudentCRF",
    "TransformerCRF",
    "LSTMPredictor",
    "NGramPredictor",
    "HMMPredictor",
    "BoostedPredictor",
    "MixturePredictor",
    "LabelFeatures",
    "Chain",
    "load",
    "END",
    "UNKNOWN",
]

_SUBPACKAGES = ("compat", "datasets", "features", "formats", "metrics", "runtime")

if TYPE_CHECKING:
    from structseq.catalog import load
    from structseq.data.document import TextSpan
    from structseq.data.symbols import END, UNKNOWN
    from structseq.engine.chain import Chain
    from structseq.predictors.boosted import BoostedPredictor
    from structseq.predictors.hmm import HMMPredictor
    from structseq.predictors.lstm import LSTMPredictor
    from structseq.predictors.mixture import MixturePredictor
    from structseq.predictors.ngram import NGramPredictor
    from structseq.taggers.bayesian import BayesianTagger
    from structseq.taggers.crf import CRF, ICRF
    from structseq.taggers.label_features import LabelFeatures
    from structseq.taggers.latent import HRF, IOHMM
    from structseq.taggers.local import IMEMM, MEMM, LogisticRegression
    from structseq.taggers.product import ProductTagger
    from structseq.taggers.rbm import RBMCRF
    from structseq.taggers.spans import SpanTagger
    from structseq.taggers.student import StudentCRF
    from structseq.taggers.transformer import TransformerCRF
    from structseq.tasks.api import audit, compare, evaluate, parse, redact, suggest, tag, train
    from structseq.tasks.spans.display import show


def __getattr__(name: str) -> Any:
    # Names are imported on first use, so that a command pays only for what it needs.
    if name in TOP_LEVEL:
        return getattr(import_module(TOP_LEVEL[name]), name)
    if name in _SUBPACKAGES:
        return import_module(f"structseq.{name}")
    raise AttributeError(f"module 'structseq' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
