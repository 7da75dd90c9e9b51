"""A pretrained encoder under a chain, trained together. PyTorch is imported by `fit`."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_number, check_validation_pair
from structseq._util.files import PathLike
from structseq._util.parallel import thread_count
from structseq._util.seeds import Seed, draw_seed
from structseq.data.containers import iterate
from structseq.data.labels import Label, Labellings
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.vectorizer import ExtractingVectorizer, Sequences
from structseq.model.chain.constraints import (
    AUTO,
    Constraints,
    check_constraints,
    check_obeyed,
    forbidden_pairs,
)
from structseq.model.fitted import FittedChainTagger
from structseq.neural.transformer.embedding import TunedEmbedding, words_in
from structseq.neural.transformer.sources import as_parameters, check_source, locate
from structseq.taggers.base import Tagger
from structseq.taggers.features import NO_FEATURES
from structseq.training.corpus.survey import TrainingSet, learn_training_set
from structseq.training.corpus.tag_scheme import find_scheme
from structseq.tuning.bias import Judged, checked_answers, with_best_bias

if TYPE_CHECKING:
    from structseq.neural.transformer.fine_tuning import FineTuning, TaggingNetwork
    from structseq.neural.transformer.loading import Encoder


class _HeldOut(NamedTuple):
    words: list[list[str]]
    y: list[list[Any]]
    scheme: str | None

    def judge(self, network: "TaggingNetwork") -> Judged:
        vectors = network.tokens.arrays(self.words)
        rows = AttributeVectorizer(width=network.tokens.width).encode(vectors)
        model = network.chain_model()
        if self.scheme is not None:
            model = model.with_forbidden(forbidden_pairs(self.scheme, model.classes))
        return with_best_bias(model, rows, self.y)


@dataclass(eq=False, repr=False)
class TransformerCRF(Tagger[FittedChainTagger]):
    """An `ICRF` on the vectors of a pretrained encoder, which is fine-tuned along with it.

    p(y | x) is proportional to exp(sum_t w[y_t] . encoder(x)[t] + A[y_{t-1}, y_t]).

    A token is a string; of several columns, only the first is read. The model's file holds the
    whole encoder. It needs the extra `transformers`.

    Args:
        name: The encoder's name on the Hugging Face hub, or its folder.
        revision: A branch, tag or commit on the hub. None is the latest.
        epochs: Passes over the data. "auto" makes about 600 updates, within 3 to 30 passes.
        batch_tokens: About how many tokens each update sees.
        learning_rate: The highest rate of AdamW, for the encoder's weights.
        patience: With validation data, stop after so many epochs below the best score, and keep
            the best weights. None only records the score.
        constraints: As in `CRF`.
        precision: "float32" or "bfloat16".
        device: A PyTorch device, such as "cpu". None takes a GPU if there is one.
        n_jobs: Threads; -1 is one for each core.
        random_state: Seeds the new weights, the order of the data, and dropout.

    Attributes:
        classes_: As in `CRF`, and so is `transitions_`.
        history_: Each epoch's `objective`, sum(-log p), and any `validation` score: span F1 for
            chunk tags, and otherwise accuracy.
        objective_: The loss of the epoch that was kept.
        n_iter_: The number of epochs.
        stop_reason_: "epochs" or "validation".
    """

    name: PathLike = "FacebookAI/roberta-base"
    _: KW_ONLY
    revision: str | None = None
    epochs: int | str = "auto"
    batch_tokens: int = 256
    learning_rate: float = 5e-5
    patience: int | None = 5
    constraints: Constraints = AUTO
    precision: str = "float32"
    device: str | None = None
    n_jobs: int | None = -1
    random_state: Seed = 0

    features = None  # an argument of other taggers

    def fit(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any = None,
        *,
        X_val: Sequences | None = None,
        y_val: Labellings | None = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Learn from sequences and their labels, which are as in `CRF.fit`.

        Validation data chooses the epoch and, for chunk tags, how readily a token is called `O`.
        `checkpoint` is a folder in which the run is saved as it goes; the same fit resumes from it.
        """
        check_validation_pair(X_val, y_val)
        self._check_parameters()
        words, n_columns = words_in(iterate(X), None)
        data = self._read_labels(words, y, sample_weight)
        scheme = find_scheme(data) if self.constraints == AUTO else None
        held_out = None
        if X_val is not None and y_val is not None:
            words_val, _ = words_in(iterate(X_val, "X_val"), n_columns)
            held_out = _HeldOut(words_val, checked_answers(words_val, y_val), scheme)

        from structseq.neural.transformer import backend, fine_tuning, loading

        device, seed = backend.choose_device(self.device), draw_seed(self.random_state)
        with fine_tuning.own_randomness_and_threads(seed, thread_count(self.n_jobs)):
            encoder = loading.open_encoder(locate(self.name, self.revision))
            loading.check_reads_ahead(encoder)
            trainer = self._trainer(encoder, words, data, held_out, checkpoint)
            network = fine_tuning.TaggingNetwork(
                encoder, data.survey.classes, self._given_constraints
            )
            trained = trainer.train(network.to(device), words, data, seed)
            model = trained.model if held_out is None else held_out.judge(network).model

        embedding = TunedEmbedding(
            encoder=loading.pack(encoder),
            precision=self.precision,
            n_columns=n_columns,
            device=self.device,
        )
        vectors = ExtractingVectorizer(embedding, AttributeVectorizer(width=model.n_dense))
        fitted = FittedChainTagger(vectorizer=vectors, model=model, n_jobs=self.n_jobs)
        fitted = fitted.with_scheme(scheme)
        self._adopt(fitted, NO_FEATURES, **self._report(replace(trained, model=model)))
        return self

    def predict_nbest(
        self, X: Sequences, n: int = 5, *, fixed: Labellings | None = None
    ) -> list[list[tuple[list[Label], float]]]:
        """For each sequence, its `n` likeliest `(labels, log_probability)`, best first."""
        return self._fitted_model().predict_nbest(X, n, fixed=fixed)

    @property
    def transitions_(self) -> np.ndarray:
        """The edge scores, as [previous, current]; -inf where forbidden."""
        return self._fitted_model().model.label_transitions()

    @property
    def _given_constraints(self) -> Constraints:
        """Those that training obeys. A scheme that is only found may be broken by a few slips."""
        return None if self.constraints == AUTO else self.constraints

    def _to_fields(self) -> dict[str, Any]:
        fields = super()._to_fields()
        return fields | {"parameters": as_parameters(fields["parameters"])}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_source(self.name, self.revision)
        self._chosen("epochs", high=10_000)
        check_integer("batch_tokens", self.batch_tokens, high=10**9)
        check_number("learning_rate", self.learning_rate, high=1)
        if self.patience is not None:
            check_integer("patience", self.patience)
        check_constraints(self._given_constraints)
        check_choice("precision", self.precision, ("float32", "bfloat16"))

    def _read_labels(self, words: list[list[str]], y: Labellings, weights: Any) -> TrainingSet:
        """The checked labels and weights, on tokens that have no attributes."""
        bare_tokens: list[list[list[str]]] = [[[] for _ in sequence] for sequence in words]
        data = learn_training_set(AttributeVectorizer(), bare_tokens, y, weights)
        if self._given_constraints is not None:
            forbidden = forbidden_pairs(self._given_constraints, data.survey.classes)
            check_obeyed(forbidden, data.targets, data.rows.batch, data.survey.classes)
        return data

    def _trainer(
        self,
        encoder: "Encoder",
        words: list[list[str]],
        data: TrainingSet,
        held_out: _HeldOut | None,
        folder: PathLike | None,
    ) -> "FineTuning":
        from structseq.neural.transformer import checkpoint, fine_tuning, loading

        settings: dict[str, Any] = {
            "epochs": self._chosen("epochs"),
            "batch_tokens": self.batch_tokens,
            "learning_rate": self.learning_rate,
            "precision": self.precision,
            "patience": self.patience,
        }
        saved = None
        if folder is not None:
            seed = self.random_state if isinstance(self.random_state, int) else None
            labels = [part.tolist() for part in (*data.targets, data.sample_weight)]
            forbidden = forbidden_pairs(self._given_constraints, data.survey.classes).tolist()
            run = [loading.fingerprint(encoder), settings, seed, forbidden, words, labels, held_out]
            saved = checkpoint.TuningCheckpoint(folder, run)

        judge = None if held_out is None else lambda network: held_out.judge(network).score
        return fine_tuning.FineTuning(**settings, judge=judge, checkpoint=saved)
