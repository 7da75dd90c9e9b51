"""Taggers that can also learn a sequence at a time, and go on when more data comes."""

import math
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from structseq._util.errors import InputError
from structseq._util.seeds import draw_seed
from structseq.data.containers import iterate
from structseq.data.labels import Label, Labellings, flatten, labels_in
from structseq.data.sequences import Ragged
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.vectorizer import Sequences
from structseq.model.chain.export import Marker
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import FittedChainTagger
from structseq.taggers.base import Features
from structseq.taggers.markov import ChainTagger
from structseq.training.chain.growth import covering, origins
from structseq.training.chain.learning import AROW, PA, PERCEPTRON, RULES, SGD, Memory, Rule
from structseq.training.chain.online import Online
from structseq.training.chain.validation import HeldOut
from structseq.training.corpus.markers import find_marker, has_marker
from structseq.training.corpus.survey import TrainingSet, learn_training_set
from structseq.training.optimize import OPTIMIZERS, Stopping
from structseq.training.trainer import Trained, Trainer

_MEMORY = "_memory_"  # the attribute in which `partial_fit` keeps its rule's name and its `Memory`
_SMALL_MODEL = 200_000  # pairs of an attribute and a label


class OnlineTagger(ChainTagger):
    """With the optimizers that learn from one sequence at a time, an iteration is a pass.

    "sgd" minimises the usual loss. The others learn from the best path alone, and keep the mean of
    the weights over all steps. Their probabilities rank labellings, but are not calibrated. In
    "perceptron" `c2` has no effect; in "pa" (passive-aggressive) no step is above `1 / c2`; and in
    "arow" (adaptive regularisation of weights) `c2` damps the steps.
    """

    _optimizers = (*OPTIMIZERS, *RULES)

    def partial_fit(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any = None,
        *,
        classes: Iterable[Label] | None = None,
    ) -> Self:
        """Make one pass over more sequences. Their new attributes and labels are added.

        It goes on from the last `fit` or `partial_fit`, also after `save` and `load`. An optimizer
        that needs all the data at once gives way to "sgd". `classes` names labels still to come.
        """
        self._check_parameters()
        if self.class_weight == "balanced":
            raise InputError("class_weight='balanced' needs all the data at once. Give a dict.")
        trainer = self._online_trainer()
        earlier = self._tagger() if "_fitted" in vars(self) else None
        features, data = self._read_more(X, y, sample_weight, earlier, classes)
        model = self._model_for_batch(data, features)
        if earlier is None:
            memory, marker = Memory.at_start(model, trainer.rule), find_marker(data)
        else:
            model = covering(model, earlier.model, data.survey.vectorizer.n_columns)
            memory = self._memory(earlier.model, trainer.rule)
            memory = memory.grown(origins(model, earlier.model), trainer.rule)
            marker = vars(self).get("_marker_")
            if marker is not None and not has_marker(data, Marker(*marker)):
                marker = None

        trained, memory = trainer.resume(model, data, memory)
        # Weights of 0 stay in the model, since the memory has an entry for each.
        parts: dict[str, Any] = {"vectorizer": data.survey.vectorizer, "model": trained.model}
        if earlier is None:
            fitted = FittedChainTagger(**parts, n_jobs=self.n_jobs)
        else:
            fitted = replace(earlier, **parts)
        state = {_MEMORY: (trainer.rule.name, memory._asdict()), "_marker_": marker}
        self._adopt(fitted, features, **self._report_passes(trained) | state)
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.optimizer in RULES:
            self._rule()

    def _rule(self) -> Rule:
        if self.c1:
            raise InputError("c1 needs all the data at once. Set c1=0, or call fit with 'lbfgs'.")
        if self.optimizer == PERCEPTRON:
            return Rule(PERCEPTRON)
        if self.optimizer == PA:
            return Rule(PA, limit=1 / self.c2 if self.c2 else math.inf)
        if self.optimizer == AROW:
            if not self.c2:
                raise InputError("optimizer='arow' needs a c2 above 0")
            return Rule(AROW, damping=self.c2)
        return Rule(SGD, c2=self.c2, averages=False)

    def _trainer(self, held_out: HeldOut | None = None) -> Trainer[ChainModel]:
        if self.optimizer in RULES:
            return self._online_trainer(held_out)
        return super()._trainer(held_out)

    def _online_trainer(self, held_out: HeldOut | None = None) -> Online:
        return Online(
            rule=self._rule(),
            stopping=self._passes(),
            seed=draw_seed(self.random_state),
            margin=self.margin,
            class_weight=self.class_weight,
            held_out=held_out,
            patience=self.patience,
            n_jobs=self.n_jobs,
            title=type(self).__name__,
        )

    def _passes(self) -> Stopping:
        return Stopping(self.max_iter, self.tol, epsilon=0.0)

    def _report(self, trained: Trained[ChainModel]) -> dict[str, Any]:
        report = self._report_passes if self.optimizer in RULES else super()._report
        return report(trained) | {_MEMORY: None}

    def _report_passes(self, trained: Trained[ChainModel]) -> dict[str, Any]:
        """Without a warning at `max_iter`: a number of passes is the usual way to stop."""
        report = super()._report(replace(trained, stop_reason=None))
        return report | {"stop_reason_": trained.stop_reason}

    def _read_more(
        self,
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
            features, X = self._fit_features(X)
            vectorizer = features.before(AttributeVectorizer())
        else:
            features, vectorizer = Features(self.features_, earlier.extraction), earlier.vectorizer
            labels = [*earlier.model.classes, *labels]
        data = learn_training_set(vectorizer, X, y, sample_weight, labels, self._sorts_classes)
        return features, data

    def _model_for_batch(self, data: TrainingSet, features: Features) -> ChainModel:
        tagger, survey = copy(self), data.survey
        if self.all_pairs == "auto" and len(survey.counts) * len(survey.classes) > _SMALL_MODEL:
            tagger.all_pairs = False  # or each batch by itself would pass for a small model
        return tagger._new_model(data, features)

    def _memory(self, model: ChainModel, rule: Rule) -> Memory:
        """What the last `partial_fit` left, if it had this rule. Otherwise, the model's weights."""
        start = Memory.at_start(model, rule)
        name, fields = vars(self).get(_MEMORY) or (None, {})
        if name != rule.name:
            # These weights have paid their penalty, and a small batch must not charge it again.
            return start._replace(occurrences=np.full(len(start.weights), np.inf))
        if {np.shape(value) for value in fields.values()} != {start.weights.shape, ()}:
            raise InputError("the state that partial_fit saved does not fit the model")
        return Memory(**fields)
