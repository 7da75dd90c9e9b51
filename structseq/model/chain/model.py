"""A model that is one chain, so that its probabilities are exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self, get_args

import numpy as np

from structseq._util.errors import InputError
from structseq.data.labels import Label, Targets
from structseq.data.rows import Rows
from structseq.engine.inference import Inference
from structseq.model.chain.scoring import Normalisation, Scorer
from structseq.model.chain.spaces import BIAS, EDGES, TOKENS, LabelStates, StateSpace
from structseq.model.chain.terms import (
    Terms,
    check_terms,
    flat_values,
    select_attributes,
    weighted_attributes,
    with_values,
)
from structseq.storage import Stored

if TYPE_CHECKING:
    from structseq._ext.portable import Decoder, ModelBatch

_SHORT = 200  # tokens, for which a kernel is kept


@dataclass(frozen=True, eq=False)
class ChainModel(Stored):
    """A path of states scores the sum, over its tokens and the terms, of weights times attributes.

    The first `n_dense` attributes were a dense block in training, and are expected to be so again.
    """

    is_exact: ClassVar[bool] = True

    classes: tuple[Label, ...]
    space: StateSpace
    terms: Terms
    normalisation: Normalisation = "global"
    n_dense: int = 0

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.space, self.terms, self.normalisation, self.n_dense)

    @cached_property
    def whole_scorer(self) -> Scorer:
        """One with the whole matrix of edges, to which experts can add."""
        return Scorer(self.space, self.terms, self.normalisation, self.n_dense, whole_edges=True)

    @cached_property
    def _idle_decoders(self) -> "list[Decoder]":
        return []

    def decode_short(self, rows: Rows) -> list[Label] | None:
        """The best labels of one short sequence, in a chain of labels. None for any other batch.

        It answers as `posterior` does, but keeps its kernel from call to call.
        """
        if rows.sparse is None or (decoder := self._take_decoder(rows)) is None:
            return None
        labels = decoder.best_labels(*rows.sparse)
        self._idle_decoders.append(decoder)
        return labels

    def decode_short_runs(
        self, rows: Rows, inside: np.ndarray, allowed: np.ndarray
    ) -> list[tuple[int, int, int, float]] | None:
        """The same for the spans that those labels mark. See `Marking.best_runs`."""
        if rows.sparse is None or (decoder := self._take_decoder(rows)) is None:
            return None
        runs = decoder.best_runs(*rows.sparse, inside, allowed)
        self._idle_decoders.append(decoder)
        return runs

    def _take_decoder(self, rows: Rows) -> "Decoder | None":
        if len(rows.batch.offsets) != 2 or rows.batch.n_tokens > _SHORT or rows.n_dense:
            return None
        try:
            return self._idle_decoders.pop()
        except IndexError:
            return self.scorer.new_decoder(_SHORT, self.classes)

    def posterior(
        self, rows: Rows, fixed: Targets | None = None, n_jobs: int | None = None
    ) -> "ChainPosterior":
        scorer = self.scorer
        problem = scorer.problem(rows, fixed)
        inference = scorer.inference(problem, scorer.dense_scores(rows), n_jobs)
        return ChainPosterior(self.space, inference)

    def log_likelihood(self, rows: Rows, targets: Targets, n_jobs: int | None = None) -> np.ndarray:
        """log p(y | x) of each sequence."""
        return log_likelihood(self.posterior, rows, targets, n_jobs)

    def label_transitions(self) -> np.ndarray:
        """In a chain of labels, the edge scores that need no attribute, as [previous, current]."""
        assert isinstance(self.space, LabelStates)
        k, forbidden = self.space.n_labels, self.space.forbidden
        scores = self.terms[EDGES].constants()[0, : k * k].reshape(k, k)
        return scores if forbidden is None else np.where(forbidden[:k, :k], -np.inf, scores)

    def state_transitions(self) -> np.ndarray:
        """The edge scores that need no attribute, as [previous state, state]."""
        scorer, n = self.scorer, self.space.n_states
        return scorer.layout.rows_in(scorer.weights, EDGES, 1).reshape(n, -1)[:, :n].copy()

    def with_values(self, weights: np.ndarray) -> Self:
        """The model with other weights: a flat vector, in the order of the terms' values."""
        return replace(self, terms=with_values(self.terms, weights))

    def with_bias(self, codes: Sequence[int], bias: float | np.ndarray) -> Self:
        """In a chain of labels, the model in which these labels score `bias` more at each token."""
        added = np.zeros(self.terms[TOKENS].n_columns)
        added[list(codes)] = bias
        return replace(self, terms={**self.terms, TOKENS: self.terms[TOKENS].plus_row(BIAS, added)})

    def with_temperature(self, temperature: float) -> Self:
        """The model with all weights divided by this. A CRF's labellings keep their order."""
        return self.with_values(flat_values(self.terms) / temperature)

    def with_forbidden(self, forbidden: np.ndarray) -> Self:
        """In a chain of labels, the same weights under other constraints."""
        assert isinstance(self.space, LabelStates)
        # Constraints tie neighbouring labels together.
        normalisation = "global" if self.normalisation == "independent" else self.normalisation
        space = replace(self.space, forbidden=forbidden)
        return replace(self, space=space, normalisation=normalisation)

    def without_zeros(self) -> Self:
        terms = {name: term.without_zeros() for name, term in self.terms.items()}
        return replace(self, terms=terms)

    def weighted_attributes(self, n_attributes: int) -> np.ndarray:
        return weighted_attributes(self.terms, n_attributes)

    def select_attributes(self, kept: np.ndarray) -> Self:
        return replace(self, terms=select_attributes(self.terms, kept))

    def check(self, n_attributes: int) -> None:
        if not 0 < len(self.classes) == self.space.n_labels:
            raise InputError("its labels do not fit its chain")
        if self.normalisation not in get_args(Normalisation) or self.n_dense < 0:
            raise InputError("its chain is of no known kind")
        check_terms(self.terms, self.space.shapes, n_attributes)


class ChainPosterior:
    """Exact answers for one batch, with the kernel's outputs turned into labels."""

    def __init__(self, space: StateSpace, inference: "Inference[ModelBatch]") -> None:
        self.space, self.inference, self.batch = space, inference, inference.batch

    def best(self) -> np.ndarray:
        """The labels on the likeliest path."""
        return self.space.output_labels[self.inference.viterbi().states]

    def marginals(self) -> np.ndarray:
        output_labels, n_labels = self.space.output_labels, self.space.n_labels
        marginals = self.inference.marginals(len(output_labels))
        if len(output_labels) == n_labels:
            return marginals
        firsts = np.searchsorted(output_labels, np.arange(n_labels))
        return np.add.reduceat(marginals, firsts, axis=1)

    def log_partition(self) -> np.ndarray:
        """log Z of each sequence; -inf where no labelling is allowed."""
        return self.inference.log_partition()

    def nbest(self, n: int) -> list[list[tuple[np.ndarray, float]]]:
        """For each sequence, up to `n` of (labels, log probability), best first."""
        labels = self.space.output_labels
        return [[(labels[path], log_p) for path, log_p in each] for each in self.inference.nbest(n)]

    def over_hidden_states(self) -> "Inference[ModelBatch]":
        """The same queries, answered in hidden states and not in labels."""
        inference = self.inference

        def new_kernel() -> "ModelBatch":
            kernel = inference.new_kernel()
            kernel.reports_states = True  # type: ignore[attr-defined]
            return kernel

        return Inference(inference.batch, new_kernel, inference.cost, inference.n_jobs)


def log_likelihood(
    posterior: Callable[[Rows, Targets | None, int | None], ChainPosterior],
    rows: Rows,
    targets: Targets,
    n_jobs: int | None,
) -> np.ndarray:
    """log p(y | x) of each sequence: log Z with the labels fixed, less log Z without."""
    unknown = targets.unknown
    allowed = targets.allowed.copy()
    allowed[targets.codes[unknown]] = True  # a kernel needs some label at every token
    clamped = posterior(rows, Targets(targets.codes, allowed), n_jobs).log_partition()
    clamped[rows.batch.sequence_of(unknown)] = -np.inf
    free = posterior(rows, None, n_jobs).log_partition()
    with np.errstate(invalid="ignore"):
        return np.where(clamped > -np.inf, np.minimum(clamped - free, 0), -np.inf)
