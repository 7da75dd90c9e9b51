"""Where each public name lives: the only classes that a model or experiment file can name."""

from importlib import import_module
from typing import Any

from structseq._util.checks import suggest

MODELS = {
    "LogisticRegression": "structseq.taggers.local",
    "MEMM": "structseq.taggers.local",
    "IMEMM": "structseq.taggers.local",
    "CRF": "structseq.taggers.crf",
    "ICRF": "structseq.taggers.crf",
    "IOHMM": "structseq.taggers.latent",
    "HRF": "structseq.taggers.latent",
    "RBMCRF": "structseq.taggers.rbm",
    "ProductTagger": "structseq.taggers.product",
    "LSTMPredictor": "structseq.predictors.lstm",
    "NGramPredictor": "structseq.predictors.ngram",
    "HMMPredictor": "structseq.predictors.hmm",
    "MixturePredictor": "structseq.predictors.mixture",
}

CLASSES = {
    **MODELS,
    "LabelFeatures": "structseq.taggers.experts",
    "WordFeatures": "structseq.features",
    "ReferenceFeatures": "structseq.features",
    "Template": "structseq.features",
    "SuiteCRF": "structseq.compat.sklearn_crfsuite.model",
}

TOP_LEVEL = {
    **MODELS,
    "LabelFeatures": "structseq.taggers.experts",
    "Chain": "structseq.engine.chain",
    "load": "structseq.storage",
    "END": "structseq.predictors",
    "UNKNOWN": "structseq.predictors",
}


def find_class(name: str) -> Any:
    """The class of this name, in any letter case."""
    for known, module in CLASSES.items():
        if known.lower() == name.lower():
            return getattr(import_module(module), known)
    raise ValueError(f"there is no type called {name!r}. {suggest(name, CLASSES)}")
