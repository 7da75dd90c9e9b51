"""`partial_fit`: one more pass of a chain tagger, over new data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from structseq._util.errors import InputError
from structseq.data.containers import iterate
from structseq.data.labels import Label, Labellings, flatten, labels_in
from structseq.data.sequences import Ragged
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.vectorizer import Sequences
from structseq.model.chain.export import BiasCarrier
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import FittedChainTagger, used_attributes
from structseq.taggers.features import Features
from structseq.training.chain.growth import covering, origins, starting_from
from structseq.training.chain.learning import LearnerState, UpdateRule
from structseq.training.corpus.markers import find_marker, has_marker
from structseq.training.corpus.survey import Survey, TrainingSet, learn_training_set
from structseq.training.corpus.tag_scheme import best_scheme
from structseq.tuning.class_weights import label_weights
from structseq.tuning.correction import Correction

if TYPE_CHECKING:
    from structseq.taggers.markov import ChainTagger

_SMALL_MODEL = 200_000  # pairs of an attribute and a label
_USUAL_LOG_COUNT = 8  # of an attribute, in a model whose file has no counts


def learn_more(
    tagger: "ChainTagger",
    X: Sequences,
    y: Labellings,
    sample_weight: Any,
    classes: Iterable[Label] | None,
) -> None:
    if tagger.class_weight == "balanced":
        raise InputError("class_weight='balanced' needs all the data at once. Give a dict.")
    trainer, before = tagger._online_trainer(), vars(tagger)
    earlier = tagger._as_trained() if "_fitted" in before else None
    features, data = _read_more(tagger, X, y, sample_weight, earlier, classes)
    model = _model_for_batch(tagger, data, features)
    if earlier is None:
        memory, marker = LearnerState.at_start(model, trainer.rule), find_marker(data)
    else:
        model = covering(model, earlier.model, data.survey.vectorizer.n_columns)
        memory = _memory(before, earlier, model, data, trainer.rule)
        marker = before.get("_marker_")
        if marker is not None and not has_marker(data, BiasCarrier(*marker)):
            marker = None

    trained, memory = trainer.resume(model, data, memory)
    misfits = tagger._count_misfits(data)
    misfits = dict(Counter(misfits) + Counter(before.get("_misfits_"))) if misfits else {}
    scheme = best_scheme(model.classes, misfits)
    weights = label_weights(tagger.class_weight, data)
    correction = Correction.of(tagger)._replace(class_weights=weights)
    model = correction.apply(trained.model)  # with its zeros: the memory has an entry for each
    tagger._adopt(
        tagger._new_fitted(model, data, scheme, earlier.schema if earlier else None),
        features,
        scheme_=scheme,
        _misfits_=misfits,
        _marker_=marker,
        _counts_=_counts(before, earlier),
        _memory_=(trainer.rule.name, memory._asdict()),
        **correction.attributes(),
        **tagger._report(trained, warns=False),
    )


def rough_counts(survey: Survey, model: ChainModel, n_dense: int) -> np.ndarray:
    """What `fit` leaves for `partial_fit`: log2 of the tokens, and of each kept attribute's.

    Word vectors that are folded away leave only `n_dense` of the model's dense attributes.
    """
    counts = survey.counts[used_attributes(survey.vectorizer, model)]
    counts = np.append(survey.n_tokens, np.delete(counts, slice(n_dense, model.n_dense)))
    return np.log2(np.maximum(counts, 1)).round().astype(np.uint8)


def _counts(state: Mapping[str, Any], earlier: FittedChainTagger | None) -> np.ndarray:
    """The `rough_counts` of the last `fit`, or a guess for a model whose file has none."""
    if earlier is None:
        return np.zeros(0, np.uint8)
    guess = np.full(1 + earlier.vectorizer.n_columns, _USUAL_LOG_COUNT, np.uint8)
    guess[0] *= 2
    return state.get("_counts_", guess)


def _memory(
    state: Mapping[str, Any],
    earlier: FittedChainTagger,
    model: ChainModel,
    data: TrainingSet,
    rule: UpdateRule,
) -> LearnerState:
    """What the last `partial_fit` left, if it had this rule. Otherwise, what `fit` implies."""
    counts, logs = np.zeros(1 + len(data.survey.counts)), _counts(state, earlier)
    counts[: len(logs)] = 2.0 ** logs.astype(float)
    memory = LearnerState.after_fit(
        starting_from(model, earlier.model), rule, counts[0], counts[1:]
    )
    name, fields = state.get("_memory_") or (None, {})
    if name != rule.name:
        return memory
    n_weights = sum(len(term.values) for term in earlier.model.terms.values())
    if {np.shape(value) for value in fields.values()} != {(n_weights,), ()}:
        raise InputError("the state that partial_fit saved does not fit the model")
    return memory.going_on_from(LearnerState(**fields), origins(model, earlier.model))


def _read_more(
    tagger: "ChainTagger",
    X: Sequences,
    y: Labellings,
    sample_weight: Any,
    earlier: FittedChainTagger | None,
    classes: Iterable[Label] | None,
) -> tuple[Features, TrainingSet]:
    """An extractor is fitted to the first batch, so that its attributes keep their meaning."""
    named = [] if classes is None else list(iterate(classes, "classes"))
    labels = labels_in(flatten([named], Ragged.of_lengths([len(named)]), "classes"))
    if earlier is None:
        features, X = tagger._fit_features(X)
        vectorizer = features.before(AttributeVectorizer())
    else:
        features, vectorizer = Features(tagger.features_, earlier.extraction), earlier.vectorizer
        labels = [*earlier.model.classes, *labels]
    data = learn_training_set(vectorizer, X, y, sample_weight, labels, tagger._sorts_classes)
    return features, data


def _model_for_batch(tagger: "ChainTagger", data: TrainingSet, features: Features) -> ChainModel:
    tagger, survey = copy(tagger), data.survey
    if tagger.all_pairs == "auto" and len(survey.counts) * len(survey.classes) > _SMALL_MODEL:
        tagger.all_pairs = False  # or each batch by itself would pass for a small model
    return tagger._new_model(data, features)
