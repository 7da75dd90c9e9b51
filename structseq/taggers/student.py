"""The model that distilling trains: a chain over attributes and a small network."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_number, check_validation_pair
from structseq._util.errors import InputError
from structseq._util.seeds import Seed, draw_seed
from structseq.data.containers import iterate
from structseq.data.examples import Examples
from structseq.data.labels import Label, Labellings, label_lists
from structseq.data.taught import SoftTag
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.joined import JoinedExtraction, JoinedVectorizer
from structseq.encoding.vectorizer import RAW_SHAPE, ExtractingVectorizer, Sequences
from structseq.features.vectors import WordVectors
from structseq.features.words import WordFeatures
from structseq.model.chain.constraints import AUTO, Constraints, check_constraints, forbidden_pairs
from structseq.model.chain.explanation import Explanation
from structseq.model.fitted import FittedChainTagger, prune
from structseq.neural.student.export import chain_of
from structseq.neural.student.layers import AttributeLayer, NetworkLayers
from structseq.neural.student.training import Lessons, StudentTraining
from structseq.neural.vectors.extractions import WindowVectors
from structseq.taggers.base import Tagger
from structseq.taggers.features import Features, extractors_in, fit_features, with_copies_for
from structseq.training.corpus.survey import TrainingSet, learn_training_set
from structseq.training.corpus.tag_scheme import find_scheme
from structseq.training.trainer import History
from structseq.tuning.bias import checked_answers, with_best_bias
from structseq.tuning.correction import Correction
from structseq.tuning.temperature import HeldOutAnswers, calibrate

_TRUE_SHARE = 1 / 3  # of an epoch's tokens, as far as the next two allow
_LEAST_TRUE_WEIGHT, _MOST_TRUE_WEIGHT = 2, 5
_USUAL_DEPTH = 3


class _Student(NamedTuple):
    fitted: FittedChainTagger
    history: History
    depth: int
    score: float = 0.0

    def judged(self, X: Sequences, y: Any) -> "_Student":
        """With its best bias for `O`, and its score then."""
        model, _, score = with_best_bias(self.fitted.model, self.fitted.vectorizer.encode(X), y)
        return self._replace(fitted=replace(self.fitted, model=model), score=score)


@dataclass(kw_only=True, eq=False, repr=False)
class StudentCRF(Tagger[FittedChainTagger]):
    """An `ICRF` that learns from a teacher's marginals, as `structseq train --teacher` makes it.

    p(y | x) is proportional to exp(sum_t w[y_t] . x_t + network(x)[t, y_t] + A[y_{t-1}, y_t]).

    The network is a few convolutions over any `WordVectors` among the features. It runs in NumPy.

    Args:
        features: Extractors of named attributes, and at most one `WordVectors`. By default,
            `WordFeatures()`.
        width: The size of the network's layers.
        depth: How many convolutions it has; with 0 the student is linear. "auto" is 3, or given
            validation data, whichever of 3 and 0 scores higher there.
        true_weight: How often a sequence with true labels is read, for each time that a taught one
            is. "auto" is from 2 to 5: more, the fewer they are.
        epochs: Passes over the data. "auto" reads about 2.5 million tokens, in 4 to 15 passes.
        min_count: Attributes that occur less often get no weights, nor does any that occurs once.
        constraints: As in `CRF`.
        calibrate: Whether validation data corrects the probabilities.
        n_jobs: Threads for predicting; -1 is one for each core.
        random_state: Seeds the first weights, the order of the data, and dropout.

    Attributes:
        classes_: The labels, sorted.
        depth_: The depth in use.
        history_: For each epoch, the `objective`: the share of the marginals that was misplaced.
    """

    features: Any = None
    width: int = 96
    depth: int | str = "auto"
    true_weight: float | str = "auto"
    epochs: int | str = "auto"
    min_count: int = 1
    constraints: Constraints = AUTO
    calibrate: bool = True
    n_jobs: int | None = -1
    random_state: Seed = 0

    def fit(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any = None,
        *,
        X_val: Sequences | None = None,
        y_val: Labellings | None = None,
    ) -> Self:
        """Learn from true labels, as in `CRF.fit`, and from sequences that a teacher labelled.

        In those, each token has a dict from label to probability. Validation data chooses, for
        chunk tags, how readily a token is called `O`.
        """
        check_validation_pair(X_val, y_val)
        self._check_parameters()
        if X_val is not None and y_val is not None:
            X_val = list(iterate(X_val, "X_val"))
            y_val = checked_answers(X_val, _best_labels(label_lists(y_val, "y_val")))
        extractors = extractors_in(self.features) or [WordFeatures()]
        given = Examples(list(iterate(X, shape=RAW_SHAPE)), label_lists(y), sample_weight)
        examples = with_copies_for(extractors, given, in_memory=True)
        features, X = fit_features(extractors, examples.X, True)
        students = self._students(features, examples, can_choose=X_val is not None)
        if X_val is None or y_val is None:
            best = next(students)
        else:
            judged = (each.judged(X_val, y_val) for each in students)
            best = max(judged, key=lambda each: each.score)
            best = best._replace(fitted=self._calibrated(best.fitted, X_val, y_val))
        history = best.history
        self._adopt(
            best.fitted, features, history_=history, n_iter_=len(history), depth_=best.depth
        )
        return self

    def predict_nbest(
        self, X: Sequences, n: int = 5, *, fixed: Labellings | None = None
    ) -> list[list[tuple[list[Label], float]]]:
        """For each sequence, its `n` likeliest `(labels, log_probability)`, best first."""
        return self._fitted_model().predict_nbest(X, n, fixed=fixed)

    def explain(self, sequence: Any, position: int) -> Explanation:
        """Why the token at `position` gets its label. The network's share is named `vector:k`."""
        return self._fitted_model().explain(sequence, position)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("width", self.width, high=2048)
        if self.depth != "auto":
            check_integer("depth", self.depth, low=0, high=32)
        check_integer("min_count", self.min_count)
        self._chosen("epochs", high=10_000)
        if self.true_weight != "auto":
            check_number("true_weight", self.true_weight, low=0.01, high=1000)
        if self.constraints != AUTO:
            check_constraints(self.constraints)
        check_choice("calibrate", self.calibrate, (True, False))

    def _check_features(self) -> None:
        """Read any vectors now, so that a fault in them does not show only after the teaching."""
        vectors = [each for each in extractors_in(self.features) if isinstance(each, WordVectors)]
        if vectors:
            fit_features(vectors, [["a"]], True)

    def _students(
        self, features: Features, examples: Examples, can_choose: bool
    ) -> Iterator[_Student]:
        """A trained student of each depth that is to be tried."""
        named, vectors = _separated(features)
        soft = list(map(_chances, chain.from_iterable(examples.y or ())))
        data = learn_training_set(
            ExtractingVectorizer(named, AttributeVectorizer()),
            examples.X,
            _best_labels(examples.y or ()),
            examples.weights,
            classes=list(dict.fromkeys(chain.from_iterable(filter(None, soft)))),
        )
        classes, usable = data.survey.classes, data.survey.counts >= max(self.min_count, 2)
        lessons, seed = self._lessons(data, soft), draw_seed(self.random_state)
        words = vectors and vectors.words_in(examples.X)
        depths = [_USUAL_DEPTH, 0][: 1 + can_choose] if self.depth == "auto" else [int(self.depth)]
        for depth in depths if vectors else [0]:
            rng, network = np.random.default_rng(seed), None
            attributes = AttributeLayer(data.rows.all_sparse, usable, len(classes))
            if vectors and words:
                network = NetworkLayers(vectors, words, self.width, depth, len(classes), rng)
            training = StudentTraining(lessons, attributes, network)
            history = training.run(self._chosen("epochs"), rng)

            model = chain_of(classes, lessons.forbidden, training.chain, attributes, bool(network))
            vectorizer: Any = data.survey.vectorizer.select_attributes(usable)
            if network is not None:
                vectorizer = ExtractingVectorizer(
                    replace(named, numeric=(network.extraction(),)),
                    JoinedVectorizer(AttributeVectorizer(width=len(classes)), vectorizer.inner),
                )
            vectorizer, model = prune(vectorizer, model)
            fitted = FittedChainTagger(vectorizer=vectorizer, model=model, n_jobs=self.n_jobs)
            yield _Student(fitted, history, depth)

    def _lessons(self, data: TrainingSet, soft: list[Mapping[Any, float] | None]) -> Lessons:
        batch, classes = data.rows.batch, data.survey.classes
        chances = data.targets.allowed[data.targets.codes].astype(np.float32)
        column_of = {label: number for number, label in enumerate(classes)}
        tokens = [token for token, own in enumerate(soft) if own is not None]
        chances[tokens] = 0
        for token in tokens:
            for label, chance in soft[token].items():  # type: ignore[union-attr]
                chances[token, column_of[label]] = chance
        if len(wrong := np.flatnonzero(~((chances >= 0) & (chances <= 1.001)).all(axis=1))):
            raise InputError(f"y, {batch.locate(wrong[0])}: a probability must be from 0 to 1")
        is_taught = np.zeros(len(batch), bool)
        is_taught[batch.sequence_of(tokens)] = True

        weights = data.sample_weight / data.survey.mean_weight
        weights[~is_taught] *= self._true_weight(batch.lengths, is_taught)
        constraints = find_scheme(data) if self.constraints == AUTO else self.constraints
        return Lessons(batch, is_taught, chances, weights, forbidden_pairs(constraints, classes))

    def _true_weight(self, lengths: np.ndarray, is_taught: np.ndarray) -> float:
        if self.true_weight != "auto":
            return float(self.true_weight)
        ratio = lengths[is_taught].sum() / max(lengths[~is_taught].sum(), 1)
        wanted = ratio * _TRUE_SHARE / (1 - _TRUE_SHARE)
        return float(np.clip(wanted, _LEAST_TRUE_WEIGHT, _MOST_TRUE_WEIGHT))

    def _calibrated(self, fitted: FittedChainTagger, X: Sequences, y: Any) -> FittedChainTagger:
        if not self.calibrate:
            return fitted
        temperature, recall_table = calibrate(HeldOutAnswers.of(fitted, X, y), margin=0)
        model = Correction(temperature, class_weights={}).apply(fitted.model)
        return replace(fitted, model=model, recall_table=recall_table)


def _separated(features: Features) -> tuple[JoinedExtraction, WindowVectors | None]:
    """The extraction of named attributes, and that of any vectors."""
    joined = features.extraction
    assert isinstance(joined, JoinedExtraction)
    match joined.numeric:
        case () if joined.named:
            return joined, None
        case (WindowVectors() as vectors,) if joined.named:
            return replace(joined, numeric=()), vectors
    raise InputError(
        "a student's features are extractors of named attributes, such as WordFeatures(), and at "
        "most one WordVectors"
    )


def _chances(label: Any) -> Mapping[Any, float] | None:
    if isinstance(label, SoftTag):
        return label.chances
    return label if isinstance(label, dict) else None


def _best_labels(y: Iterable[list[Any]]) -> list[list[Any]]:
    return [list(map(_best, labels)) for labels in y]


def _best(label: Any) -> Any:
    if isinstance(label, SoftTag):
        return str.__str__(label)
    return max(label, key=label.__getitem__, default=None) if isinstance(label, dict) else label
