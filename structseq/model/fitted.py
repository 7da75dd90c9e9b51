"""Fitted taggers: a vectorizer and a model, with the methods that take and give users' values.

The estimators pass their queries on to these, and `runtime.load` returns one.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from structseq._ext.attributes import TOKEN_SHAPE
from structseq._util.checks import check_choice, check_integer
from structseq._util.errors import InputError
from structseq._util.parallel import map_threads
from structseq.data.containers import iterate, tokens_in
from structseq.data.labels import Label, Labellings, Targets, encode_labels, flatten
from structseq.data.rows import Rows
from structseq.encoding.vectorizer import (
    RAW_SHAPE,
    ExtractingVectorizer,
    Extraction,
    Sequences,
    Vectorizer,
    rereadable,
)
from structseq.model.batches import cut_into_parts
from structseq.model.chain.constraints import best_allowed, forbidden_pairs, takes_forbidden_step
from structseq.model.chain.explanation import Explainer
from structseq.model.chain.model import ChainModel
from structseq.model.chain.pairs import pair_marginals
from structseq.model.protocols import ExactModel, Model, Posterior
from structseq.model.ranking import entropies, most_instructive
from structseq.model.recall import RecallTable
from structseq.schema import Schema, TaskName
from structseq.storage import Stored

DECODINGS = "viterbi", "marginal"

AnyModel = TypeVar("AnyModel", bound=Model)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedTagger(Stored):
    """All that prediction needs.

    Attributes:
        schema: How the training file was read.
        scheme: That of the chunk tags, for a model that cannot forbid steps itself. A labelling
            that breaks it is replaced by the likeliest that does not.
        recall_table: What redaction needs to know of held-out chunks.
    """

    task: ClassVar[TaskName] = "tokens"

    vectorizer: Vectorizer
    model: Model
    n_jobs: int | None = -1
    schema: Schema | None = None
    scheme: str | None = None
    recall_table: RecallTable | None = None

    @property
    def classes_(self) -> list[Label]:
        """The labels, in the order of the marginals' columns."""
        return list(self.model.classes)

    @property
    def attributes_(self) -> list[str] | None:
        """The names of the attributes that have weights; None if the model takes arrays."""
        return self.vectorizer.names()

    @property
    def extraction(self) -> Extraction | None:
        """What turns raw tokens into attributes; None if tokens must be attributes already."""
        if isinstance(self.vectorizer, ExtractingVectorizer):
            return self.vectorizer.extraction
        return None

    @property
    def _shape(self) -> str:
        """What a message about any other input asks for."""
        return TOKEN_SHAPE if self.extraction is None else RAW_SHAPE

    def predict(self, X: Sequences, *, fixed: Labellings | None = None) -> list[list[Label]]:
        """A list of labels for each sequence, which keeps to any that are `fixed`."""
        return self._predict_rows(self.vectorizer.encode(X), fixed)

    def predict_marginals(
        self, X: Sequences, *, fixed: Labellings | None = None
    ) -> list[np.ndarray]:
        """p(y_t | x) as a (length, labels) array for each sequence."""
        rows = self.vectorizer.encode(X)
        return rows.batch.split(self.posterior(rows, self._targets(fixed, rows)).marginals())

    def rank_for_labelling(self, X: Sequences) -> list[int]:
        """The indices of the sequences, the most instructive first."""
        sequences = rereadable(X, self._shape)
        tokens = (tokens_in(each, number, named=False) for number, each in enumerate(sequences))
        return list(most_instructive(tokens, self._doubts(sequences)))

    def _doubts(self, X: Sequences) -> list[np.ndarray]:
        """For each token, how much its label would teach, in nats."""
        return list(map(entropies, self.predict_marginals(X)))

    def posterior(self, rows: Rows, fixed: Targets | None = None) -> Posterior:
        """The model's posterior, under this tagger's settings."""
        return self.model.posterior(rows, fixed, self.n_jobs)

    def _predict_rows(self, rows: Rows, fixed: Labellings | None = None) -> list[list[Label]]:
        codes = self._decode(self.posterior(rows, self._targets(fixed, rows)))
        return rows.batch.split(self._labels(codes))

    def _decode(self, posterior: Posterior) -> np.ndarray:
        labels, batch = self._best(posterior), posterior.batch
        if self.scheme is None:
            return labels
        broken = np.flatnonzero(takes_forbidden_step(labels, self._forbidden, batch))
        if len(broken):
            tokens = batch.tokens_of(np.unique(batch.sequence_of(broken)))
            labels[tokens] = best_allowed(posterior.marginals(), self._forbidden, batch)[tokens]
        return labels

    def _best(self, posterior: Posterior) -> np.ndarray:
        return posterior.best()

    @cached_property
    def _forbidden(self) -> np.ndarray:
        return forbidden_pairs(self.scheme, self.model.classes)

    def _labels(self, codes: np.ndarray) -> list[Label]:
        return np.array(self.model.classes, object).take(codes).tolist()

    def _targets(self, fixed: Labellings | None, rows: Rows) -> Targets | None:
        if fixed is None:
            return None
        entries = flatten(fixed, rows.batch, "fixed")
        targets = encode_labels(entries, self.model.classes)
        if len(unknown := targets.unknown):
            where = rows.batch.locate(unknown[0])
            raise InputError(f"fixed, {where}: the model has no label {entries[unknown[0]]!r}")
        return targets

    def _check(self) -> None:
        self.model.check(self.vectorizer.n_columns)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedExactTagger(FittedTagger):
    """A tagger that knows the probability of a labelling."""

    model: ExactModel

    def predict(self, X: Sequences, *, fixed: Labellings | None = None) -> list[list[Label]]:
        parts = cut_into_parts(X, self.vectorizer, self.model.space.n_states)
        if parts and fixed is None:
            # An error counts sequences from the start of its part, so the whole batch repeats it.
            with suppress(TypeError, ValueError):
                return list(chain(*map_threads(self._predict_part, parts, self.n_jobs)))
        return self._predict_rows(self.vectorizer.encode(X), fixed)

    def _predict_part(self, X: Sequences) -> list[list[Label]]:
        return FittedTagger.predict(replace(self, n_jobs=1), X)

    def log_likelihood(self, X: Sequences, y: Labellings) -> np.ndarray:
        """log p(y | x) of each sequence."""
        rows = self.vectorizer.encode(X)
        targets = encode_labels(flatten(y, rows.batch), self.model.classes)
        return self.model.log_likelihood(rows, targets, self.n_jobs)

    def span_probability(self, sequence: Any, start: int, labels: Iterable[Any]) -> float:
        """The probability that the tokens from `start` on have these labels."""
        rows = self.vectorizer.encode([sequence])
        check_integer("start", start, low=0)
        labels, length = list(iterate(labels, "labels")), rows.batch.n_tokens
        n_after = length - start - len(labels)
        if n_after < 0:
            raise InputError(f"{len(labels)} labels from {start} do not fit in {length} tokens")
        entries = flatten([[None] * start + labels + [None] * n_after], rows.batch, "labels")
        targets = encode_labels(entries, self.model.classes)
        return float(np.exp(self.model.log_likelihood(rows, targets, self.n_jobs)[0]))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedChainTagger(FittedExactTagger):
    """A tagger in which each labelling is one path."""

    model: ChainModel

    def _predict_rows(self, rows: Rows, fixed: Labellings | None = None) -> list[list[Label]]:
        labels = self.model.decode_short(rows) if fixed is None else None
        return super()._predict_rows(rows, fixed) if labels is None else [labels]

    def with_scheme(self, scheme: str | None) -> Self:
        """The tagger that gives no probability to labellings that break this scheme of tags."""
        if scheme is None:
            return self
        forbidden = forbidden_pairs(scheme, self.model.classes)
        return replace(self, model=self.model.with_forbidden(forbidden))

    def predict_nbest(
        self, X: Sequences, n: int = 5, *, fixed: Labellings | None = None
    ) -> list[list[tuple[list[Label], float]]]:
        """For each sequence, its `n` likeliest `(labels, log_probability)`, best first."""
        rows = self.vectorizer.encode(X)
        found = self.model.posterior(rows, self._targets(fixed, rows), self.n_jobs).nbest(n)
        return [[(self._labels(codes), log_p) for codes, log_p in each] for each in found]

    def predict_pair_marginals(
        self, X: Sequences, *, fixed: Labellings | None = None
    ) -> list[np.ndarray]:
        """p(y_t, y_{t+1} | x) as a (length - 1, labels, labels) array for each sequence."""
        rows = self.vectorizer.encode(X)
        return pair_marginals(self.model, rows, self._targets(fixed, rows), self.n_jobs)

    def explain(self, sequence: Any, position: int | None = None) -> Any:
        """Why the token at `position` gets its label; or, without one, a list for all tokens."""
        tokens = tokens_in(sequence, 0, named=self.extraction is None, shape=self._shape)
        explainer = next((each for each in self._explained[:1] if each.is_for(tokens)), None)
        if explainer is None:
            explainer = Explainer(self.model, self.vectorizer, tokens)
            self._explained[:] = [explainer]
        if position is None:
            return list(map(explainer.explain, range(len(explainer))))
        check_integer("position", position, low=0, high=len(explainer) - 1)
        return explainer.explain(position)

    @cached_property
    def _explained(self) -> list[Explainer]:
        """That of the latest sequence, whose other tokens are often asked for next."""
        return []


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedHiddenTagger(FittedExactTagger):
    """A tagger whose hidden states emit the labels."""

    model: ChainModel
    decoding: str = "viterbi"

    def predict_states(self, X: Sequences, *, fixed: Labellings | None = None) -> list[np.ndarray]:
        """The hidden states on each sequence's best joint path."""
        rows = self.vectorizer.encode(X)
        posterior = self.model.posterior(rows, self._targets(fixed, rows), self.n_jobs)
        return rows.batch.split(posterior.over_hidden_states().viterbi().states)

    def predict_state_marginals(
        self, X: Sequences, *, fixed: Labellings | None = None
    ) -> list[np.ndarray]:
        """p(h_t | x) as a (length, states) array for each sequence."""
        rows = self.vectorizer.encode(X)
        posterior = self.model.posterior(rows, self._targets(fixed, rows), self.n_jobs)
        return rows.batch.split(posterior.over_hidden_states().marginals(self.model.space.n_states))

    def _best(self, posterior: Posterior) -> np.ndarray:
        check_choice("decoding", self.decoding, DECODINGS)
        if self.decoding == "marginal":
            return posterior.marginals().argmax(axis=1)
        return posterior.best()


def used_attributes(vectorizer: Vectorizer, model: Model) -> np.ndarray:
    """A mask of the attributes that have a weight other than 0, or have only a number."""
    used = model.weighted_attributes(vectorizer.n_columns)
    used[: vectorizer.n_numbered] = True
    return used


def prune(vectorizer: Vectorizer, model: AnyModel) -> tuple[Vectorizer, AnyModel]:
    """The same tagger, with only the attributes that it uses."""
    kept = used_attributes(vectorizer, model)
    if kept.all():
        return vectorizer, model
    return vectorizer.select_attributes(kept), model.select_attributes(kept)
