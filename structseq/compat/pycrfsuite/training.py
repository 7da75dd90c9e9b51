"""One run of training, for both stand-ins: from CRFsuite's parameters to a model and its log."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from structseq._util.files import atomic_write
from structseq.compat.pycrfsuite.instances import Instances
from structseq.compat.pycrfsuite.log import Log
from structseq.compat.pycrfsuite.parameters import UNLIMITED, Value, with_defaults
from structseq.data.labels import Entry, Labellings, validation_entries
from structseq.data.rows import Rows
from structseq.model.chain.export import as_suite_file
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import prune
from structseq.storage.crfsuite import SuiteFile, Weights
from structseq.taggers.features import NO_FEATURES
from structseq.taggers.suite import SuiteCRF
from structseq.training.chain.learning import AROW, PA, PERCEPTRON, SGD, UpdateRule
from structseq.training.chain.validation import HeldOut
from structseq.training.corpus.survey import TrainingSet, training_set_of
from structseq.training.optimize import Stopping
from structseq.training.trainer import Trained


class Holdout(NamedTuple):
    """Sequences that are scored after each iteration, and their labels."""

    encoded: HeldOut
    labels: list[list[Entry]]

    @classmethod
    def of(cls, rows: Rows, y: Labellings, data: TrainingSet) -> Self:
        entries = validation_entries(y, rows.batch, "y_dev")
        return cls(HeldOut.of(rows, entries, data.survey), rows.batch.split(entries))


class Run:
    """`given` holds the parameters that were set. `group` is the held-out one, or -1."""

    def __init__(
        self, algorithm: str, given: Mapping[str, Value], send: Callable[[str], object], group: int
    ) -> None:
        self._values = with_defaults(algorithm, given)
        self.tagger = _new_tagger(algorithm, given)
        self.log = Log(send, algorithm)
        self.log.start(self._values, group)
        self._totals = 0, 0

    def train(self, data: TrainingSet, holdout: Holdout | None) -> Trained[ChainModel]:
        self.tagger._check_parameters()
        model = self.tagger._new_model(data, NO_FEATURES)
        self._totals = _n_weights(model), data.survey.vectorizer.n_columns
        self.log.prepared(self._values, _n_weights(model))
        held_out = None
        if holdout is not None:
            held_out = holdout.encoded
            self.log.holding_out(model.classes, holdout.labels)
        trained = self.tagger._observed_trainer(held_out, self.log.iteration).train(model, data)
        self.log.trained(trained.stop_reason)
        return trained

    def skip_training(self) -> None:
        self.log.prepared(self._values, 0)
        self.log.trained(None)

    def stored(self, model: ChainModel | None, n_attributes: int) -> None:
        n_weights, k = (0, 0) if model is None else (_n_weights(model), len(model.classes))
        features, attributes = zip((n_weights, n_attributes), self._totals, strict=True)
        self.log.stored({"features": features, "attributes": attributes, "labels": (k, k)})


def train_to_file(run: Run, instances: Instances, group: int, path: str) -> None:
    """Train on all but one group. Without any sequence, the file holds nothing, as CRFsuite's."""
    kept, held = instances.split(group)
    if held and not kept:
        raise ValueError(f"every sequence is in the holdout group {group}")
    if kept:
        vectorizer, labels = instances.vectorizer(), instances.labels
        data = training_set_of(
            vectorizer, instances.rows(kept), [labels[n] for n in kept], None, (), False
        )
        holdout = None
        if held:
            holdout = Holdout.of(instances.rows(held), [labels[n] for n in held], data)
        plain, model = prune(vectorizer, run.train(data, holdout).model.without_zeros())
        contents = as_suite_file(plain, model)
    else:
        run.skip_training()
        nothing = Weights(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
        model, contents = None, SuiteFile([], [], nothing, nothing)
    if path:
        with atomic_write(path) as file:
            file.write(contents.to_bytes())
        run.stored(model, len(contents.attributes))


def _n_weights(model: ChainModel) -> int:
    return sum(len(term.values) for term in model.terms.values())


def _new_tagger(algorithm: str, given: Mapping[str, Value]) -> SuiteCRF:
    values: dict[str, Any] = with_defaults(algorithm, given)
    tagger = SuiteCRF(
        c1=values.get("c1", 0.0),
        c2=values.get("c2", 1.0),
        min_freq=values["feature.minfreq"],
        all_pairs=values["feature.possible_states"],
        all_transitions=values["feature.possible_transitions"],
        patience=None,
        random_state=0,
    )
    stopping = Stopping(
        max_iter=values["max_iterations"],
        tol=values.get("delta", 0.0),
        period=values.get("period") or UNLIMITED,
        epsilon=values.get("epsilon", 0.0),
    )
    if algorithm == "lbfgs":
        stopping = stopping._replace(
            max_iter=stopping.max_iter or UNLIMITED,
            max_linesearch=values["max_linesearch"],
            memory=values["num_memories"],
        )
    else:
        rule = _rule(algorithm, values)
        tagger.optimizer, tagger.rule = rule.name, rule._asdict()
    tagger.stopping = tuple(stopping)
    return tagger


def _rule(algorithm: str, values: Mapping[str, Any]) -> UpdateRule:
    if algorithm == "l2sgd":
        return UpdateRule(SGD, c2=values["c2"], averages=False)
    if algorithm == "ap":
        return UpdateRule(PERCEPTRON)
    if algorithm == "arow":
        return UpdateRule(
            AROW, damping=values["gamma"], variance=values["variance"], averages=False
        )
    return UpdateRule(
        PA,
        limit=values["c"] if values["type"] == 1 else math.inf,
        damping=0.5 / values["c"] if values["type"] == 2 else 0.0,
        counts_errors=values["error_sensitive"],
        averages=values["averaging"],
    )
