"""Where each public name lives: the only classes that a model or experiment file can name."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq._util.files import PathLike

if TYPE_CHECKING:
    from structseq.storage import Node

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
    "SpanTagger": "structseq.taggers.spans",
    "TransformerCRF": "structseq.taggers.transformer",
    "StudentCRF": "structseq.taggers.student",
    "BayesianTagger": "structseq.taggers.bayesian",
    "LSTMPredictor": "structseq.predictors.lstm",
    "NGramPredictor": "structseq.predictors.ngram",
    "HMMPredictor": "structseq.predictors.hmm",
    "BoostedPredictor": "structseq.predictors.boosted",
    "MixturePredictor": "structseq.predictors.mixture",
}

CLASSES = {
    **MODELS,
    "LabelFeatures": "structseq.taggers.label_features",
    "WordFeatures": "structseq.features",
    "ReferenceFeatures": "structseq.features",
    "TextFeatures": "structseq.features",
    "Pretrained": "structseq.features",
    "WordVectors": "structseq.features",
    "Template": "structseq.features",
    "SuiteCRF": "structseq.taggers.suite",
}

# The parts of fitted models, which only a model file can name. None of them needs scikit-learn.
PARTS = {
    "AttributeVectorizer": "structseq.encoding.attributes",
    "ExtractingVectorizer": "structseq.encoding.vectorizer",
    "JoinedVectorizer": "structseq.encoding.joined",
    "JoinedExtraction": "structseq.encoding.joined",
    "PackedNetwork": "structseq.neural.transformer.sources",
    "TunedEmbedding": "structseq.neural.transformer.embedding",
    "FrozenEmbedding": "structseq.neural.transformer.embedding",
    "SubwordLexicon": "structseq.neural.vectors.lexicons",
    "WordLexicon": "structseq.neural.vectors.lexicons",
    "WordTable": "structseq.neural.vectors.table",
    "WindowVectors": "structseq.neural.vectors.extractions",
    "FoldedVectors": "structseq.neural.vectors.extractions",
    "NetworkScores": "structseq.neural.vectors.network",
    "ReferenceAttributes": "structseq.encoding.references",
    "TemplateAttributes": "structseq.encoding.template",
    "TextAttributes": "structseq.encoding.text",
    "KnownSpans": "structseq.encoding.known",
    "WordAttributes": "structseq.encoding.words",
    "AveragedModel": "structseq.model.averaged",
    "FittedBayesianTagger": "structseq.model.averaged",
    "ChainModel": "structseq.model.chain.model",
    "ChainExpert": "structseq.model.product.experts",
    "FeatureExpert": "structseq.model.product.experts",
    "SummedExpert": "structseq.model.product.experts",
    "CollapsedExpert": "structseq.model.product.experts",
    "UpperExpert": "structseq.model.product.experts",
    "FittedChainTagger": "structseq.model.fitted",
    "FittedHiddenTagger": "structseq.model.fitted",
    "FittedExactTagger": "structseq.model.fitted",
    "FittedSpanTagger": "structseq.spans.model",
    "ChainFinder": "structseq.spans.chain",
    "ListFinder": "structseq.spans.listed",
    "NestedFinder": "structseq.spans.nested",
    "Patterns": "structseq.spans.patterns",
    "TermList": "structseq.spans.terms",
    "TokenForm": "structseq.spans.forms",
    "FittedTagger": "structseq.model.fitted",
    "RecallTable": "structseq.model.recall",
    "TokenRisk": "structseq.model.recall",
    "ProductModel": "structseq.model.product.model",
    "Sweeps": "structseq.model.product.model",
    "FieldStates": "structseq.model.chain.spaces",
    "HiddenStates": "structseq.model.chain.spaces",
    "LabelStates": "structseq.model.chain.spaces",
    "PairStates": "structseq.model.chain.second_order",
    "PartStates": "structseq.model.chain.label_parts",
    "Term": "structseq.model.chain.terms",
    "CategoryAttribute": "structseq.predictors.attributes",
    "NumberAttribute": "structseq.predictors.attributes",
    "TimeAttribute": "structseq.predictors.attributes",
    "FittedPredictor": "structseq.predictors.fitted",
    "BoostedModel": "structseq.predictors.models.boosted",
    "Forest": "structseq.predictors.models.forest",
    "Durations": "structseq.predictors.models.forecasts",
    "Forecasts": "structseq.predictors.models.forecasts",
    "Outcomes": "structseq.predictors.models.forecasts",
    "Endings": "structseq.predictors.endings",
    "Stream": "structseq.predictors.stream",
    "HMM": "structseq.predictors.models.hmm",
    "MixtureModel": "structseq.predictors.models.mixture",
    "NetworkModel": "structseq.predictors.models.network",
    "NGramModel": "structseq.predictors.models.ngram",
    "NGramTable": "structseq.predictors.models.ngram",
    "Schema": "structseq.schema",
    "Dialect": "structseq.schema.dialect",
    "TableLayout": "structseq.schema.dialect",
    "LogSchema": "structseq.schema.events",
    "AttributeColumn": "structseq.schema.events",
    "TimeSpelling": "structseq.schema.events",
    "SpanSchema": "structseq.schema.spans",
    "TokenSchema": "structseq.schema.tokens",
}

STORED = {**CLASSES, **PARTS, "Frozen": "structseq.estimator"}

TOP_LEVEL = {
    **MODELS,
    "LabelFeatures": "structseq.taggers.label_features",
    "Chain": "structseq.engine.chain",
    "TextSpan": "structseq.data.document",
    "load": "structseq.catalog",
    "train": "structseq.tasks.api",
    "evaluate": "structseq.tasks.api",
    "tag": "structseq.tasks.api",
    "suggest": "structseq.tasks.api",
    "audit": "structseq.tasks.api",
    "redact": "structseq.tasks.api",
    "compare": "structseq.tasks.api",
    "show": "structseq.tasks.spans.display",
    "parse": "structseq.tasks.api",
    "END": "structseq.predictors",
    "UNKNOWN": "structseq.predictors",
}


def find_class(name: str) -> Any:
    """The class of this name, in any letter case."""
    for known, module in CLASSES.items():
        if known.lower() == name.lower():
            return getattr(import_module(module), known)
    raise InputError(f"there is no type called {name!r}. {suggest(name, CLASSES)}")


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. A damaged or foreign file raises `ValueError`."""
    from structseq import storage  # which needs NumPy, as `import structseq` does not

    return build(storage.read(path), path)


def build(node: "Node", path: PathLike) -> Any:
    """The object that a node of this file describes."""
    from structseq import storage

    with storage.reporting_damage(path):
        return storage.build(node, _stored_class)


def _stored_class(name: str) -> Any:
    if name not in STORED:
        raise InputError(f"it names {name!r}, which this release does not have")
    return getattr(import_module(STORED[name]), name)
