"""The training set: checked, encoded, and counted in one pass, before any model is made."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import numpy as np

from structseq._ext.attributes import MAX_VALUE, Vocabulary
from structseq._util.errors import InputError
from structseq.data.labels import Entry, Label, Labellings, Targets, in_order, labels_in
from structseq.data.rows import Rows
from structseq.encoding.vectorizer import ExtractingVectorizer, Sequences, Vectorizer
from structseq.model.chain.terms import Terms
from structseq.training.checkpoint import Checkpoint
from structseq.training.corpus import pieces
from structseq.training.corpus.cluster import Cluster, OnCluster
from structseq.training.corpus.drafts import (
    Draft,
    PieceCounts,
    draft_alone,
    draft_of,
    finish,
    innermost,
    without_names,
)
from structseq.training.corpus.merging import VocabularyMerger
from structseq.training.corpus.pieces import CorpusPart, PieceStart, cut, parts_of
from structseq.training.corpus.resources import Resources
from structseq.training.corpus.shards import InMemory, OnDisk, Shard, Shards

_SIGNIFICANT_BITS = 24
_LARGEST_WEIGHT = 1e100


@dataclass(frozen=True, eq=False)
class Survey:
    """What is known of a training set as a whole. The arrays have an entry for each attribute."""

    vectorizer: Vectorizer
    classes: tuple[Label, ...]
    n_tokens: int
    counts: np.ndarray  # of its occurrences
    sizes: np.ndarray  # the sums of its absolute values
    squares: np.ndarray  # the sums of its squared values
    n_entries: int  # the occurrences of all attributes, also of any too rare to have a column
    all_ones: bool  # no attribute has another value
    complete: bool  # every token has exactly one label
    n_dense: int  # as in `Rows`
    mean_weight: float  # of the sequences
    largest_weight: float

    @cached_property
    def units(self) -> np.ndarray | None:
        """Each attribute's typical size, unless all are 1. Training works in these units."""
        if self.all_ones:
            return None
        typical = self.sizes / np.maximum(self.counts, 1)
        return np.where(self.counts > 0, np.maximum(typical, 1 / MAX_VALUE), 1.0)

    @cached_property
    def rounder(self) -> float:
        """Its last bit is the step of a grid on which every partial gradient is exact."""
        most = max(self.n_tokens, self.counts.max(initial=0))
        _, exponent = math.frexp(8 * most * self.largest_weight)
        return 1.5 * 2.0**exponent

    def weight_units(self, terms: Terms) -> np.ndarray:
        """For each weight of the terms, its attribute's unit."""
        units = np.ones(len(self.counts)) if self.units is None else self.units
        return for_each_weight(terms, units, of_constants=1)

    def weight_counts(self, terms: Terms, of_constants: float) -> np.ndarray:
        """For each weight of the terms, its attribute's occurrences."""
        return for_each_weight(terms, self.counts, of_constants)

    def weight_squares(self, terms: Terms) -> np.ndarray:
        """For each weight of the terms, the sum of its attribute's squared values, in its unit."""
        squares = self.squares if self.units is None else self.squares / self.units**2
        return for_each_weight(terms, np.maximum(squares, 1), of_constants=self.n_tokens)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A survey, and the shards that it describes. Leaving a `with` block frees their place."""

    survey: Survey
    shards: Shards[Shard]
    resources: Resources = field(default_factory=Resources)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.shards.close()

    def with_checkpoint(self, checkpoint: Checkpoint | None) -> Self:
        return replace(self, resources=replace(self.resources, checkpoint=checkpoint))

    @property
    def rows(self) -> Rows:
        return self._whole.rows

    @property
    def targets(self) -> Targets:
        return self._whole.targets

    @property
    def sample_weight(self) -> np.ndarray:
        return self._whole.sample_weight

    @property
    def _whole(self) -> Shard:
        """The corpus as one shard, for a trainer that takes its sequences in any order."""
        if not isinstance(self.shards, InMemory):
            raise InputError(
                "this way of training needs the corpus in memory. Leave out max_memory and "
                "scheduler, or train by L-BFGS."
            )
        if self.resources.checkpoint is not None:
            raise InputError("only training by L-BFGS can have a checkpoint")
        (shard,) = self.shards.items
        return shard


def learn_training_set(
    vectorizer: Vectorizer,
    X: Sequences,
    y: Labellings,
    sample_weight: Any,
    classes: Sequence[Label] = (),
    sort_classes: bool = True,
    *,
    resources: Resources | None = None,
    min_count: int = 1,
) -> TrainingSet:
    """Encode the data, adding its new attributes to the vectorizer and its new labels to `classes`.

    Attributes that occur less than `min_count` times may be left out.
    """
    resources = resources or Resources()
    if resources.in_memory:
        data = training_set_of(*vectorizer.learn(X), y, sample_weight, classes, sort_classes)
        return replace(data, resources=resources)

    surveyor = _Surveyor(sample_weight)
    known, blank = innermost(vectorizer).vocabulary, without_names(vectorizer)
    parts = parts_of(X, y, by_file=sample_weight is None)
    merger = VocabularyMerger(known, min_count, resources)
    with ExitStack() as on_failure, closing(merger):
        if resources.scheduler is None:
            drafts, tallies = _drafts_on_disk(parts, blank)
            on_failure.callback(drafts.close)
        else:
            cluster = on_failure.enter_context(closing(Cluster(resources.scheduler)))
            drafts = OnCluster.of_pieces(cluster, parts, draft_alone, blank)
            tallies = drafts.map(attrgetter("tally"))
        for tally in tallies:
            surveyor.add(tally)
            merger.add(tally)
        _check_tokens(surveyor.n_tokens)
        counted = merger.result()
        if isinstance(vectorizer, ExtractingVectorizer):
            vectorizer = replace(vectorizer, inner=counted.vectorizer)
        else:
            vectorizer = counted.vectorizer
        survey = surveyor.survey(
            vectorizer, surveyor.classes(classes, sort_classes), counted.totals
        )
        shards = surveyor.finish(drafts, survey, innermost(vectorizer).vocabulary)
        on_failure.pop_all()
    return TrainingSet(survey, shards, resources)


def training_set_of(
    vectorizer: Vectorizer,
    rows: Rows,
    y: Labellings,
    sample_weight: Any,
    classes: Sequence[Label],
    sort_classes: bool,
) -> TrainingSet:
    """As `learn_training_set`, for rows in memory that the vectorizer has learnt already."""
    _check_tokens(rows.batch.n_tokens)
    draft, surveyor = draft_of(rows, y, PieceStart()), _Surveyor(sample_weight)
    surveyor.add(draft.tally)
    survey = surveyor.survey(
        vectorizer, surveyor.classes(classes, sort_classes), draft.tally.totals
    )
    return TrainingSet(survey, surveyor.finish(InMemory([draft]), survey))


def encode_training_set(
    vectorizer: Vectorizer,
    X: Sequences,
    y: Labellings,
    sample_weight: Any,
    classes: Sequence[Label],
) -> TrainingSet:
    """Encode the data with only the attributes and labels that a model has already."""
    draft, surveyor = draft_of(vectorizer.encode(X), y, PieceStart()), _Surveyor(sample_weight)
    surveyor.add(draft.tally)
    survey = surveyor.survey(vectorizer, classes, draft.tally.totals)
    return TrainingSet(survey, surveyor.finish(InMemory([draft]), survey))


def _drafts_on_disk(
    parts: list[CorpusPart], blank: Vectorizer
) -> tuple[Shards[Draft], Iterator[PieceCounts]]:
    """The drafts are made as their tallies are asked for."""
    drafts: OnDisk[Draft] = OnDisk()

    def tallies() -> Iterator[PieceCounts]:
        for part in parts:
            for piece in cut(part, pieces.SHARD_TOKENS):
                draft = draft_alone(piece, blank)
                drafts.items.append(draft)
                yield draft.tally

    return drafts, tallies()


class _Surveyor:
    """Adds up what the pieces' tallies say, apart from their attributes."""

    def __init__(self, sample_weight: Any) -> None:
        self.weights = None if sample_weight is None else np.array(sample_weight, np.float64)
        self.n_sequences = self.n_tokens = self.n_entries = self.n_dense = 0
        self.all_ones = True
        self._entries: dict[Entry, None] = {}
        self._empty: list[np.ndarray] = []

    def add(self, tally: PieceCounts) -> None:
        self._empty.append(self.n_sequences + tally.empty)
        self._entries |= dict.fromkeys(tally.entries)
        self.n_sequences += tally.n_sequences
        self.n_tokens += tally.n_tokens
        self.n_entries += int(tally.totals[0].sum())
        self.n_dense = max(self.n_dense, tally.n_dense)
        self.all_ones &= tally.all_ones

    def classes(self, known: Sequence[Label], sort: bool) -> list[Label]:
        labels = labels_in(self._entries)
        if not labels:
            raise InputError("y has no labels: every token is None")
        classes = list(dict.fromkeys([*known, *labels]))
        return in_order(classes) if sort else classes

    def survey(
        self, vectorizer: Vectorizer, classes: Sequence[Label], totals: np.ndarray
    ) -> Survey:
        if self.weights is not None:
            _check_weights(self.weights, self.n_sequences, np.concatenate(self._empty))
        counts = totals[0].copy()
        return Survey(
            vectorizer=vectorizer,
            classes=tuple(classes),
            n_tokens=self.n_tokens,
            counts=counts,
            sizes=counts if self.all_ones else _coarse(totals[1]),
            squares=counts if self.all_ones else _coarse(totals[2]),
            n_entries=self.n_entries,
            all_ones=self.all_ones,
            complete=self._entries.keys() <= set(classes),
            n_dense=self.n_dense,
            mean_weight=1.0 if self.weights is None else self.weights.mean(),
            largest_weight=1.0 if self.weights is None else self.weights.max(),
        )

    def finish(
        self, drafts: Shards[Draft], survey: Survey, vocabulary: Vocabulary | None = None
    ) -> Shards[Shard]:
        return drafts.transform(finish, survey.classes, self.weights, vocabulary)


def _coarse(sums: np.ndarray) -> np.ndarray:
    """Without their last bits, which depend on where the corpus was cut."""
    fractions, exponents = np.frexp(sums)
    return np.ldexp(np.rint(fractions * 2**_SIGNIFICANT_BITS), exponents - _SIGNIFICANT_BITS)


def _check_tokens(n_tokens: int) -> None:
    if not n_tokens:
        raise InputError("X has no tokens. Is it a generator that was already used?")


def _check_weights(weights: np.ndarray, n_sequences: int, empty: np.ndarray) -> None:
    if weights.shape != (n_sequences,):
        raise InputError(
            f"sample_weight needs a number for each of the {n_sequences} sequences; "
            f"its shape is {weights.shape}"
        )
    valid = (weights >= 0) & (weights <= _LARGEST_WEIGHT)  # false for NaN
    if not valid.all():
        number = np.flatnonzero(~valid)[0]
        raise InputError(f"sample_weight[{number}] is {weights[number]}; it must be 0 to 1e100")
    if not np.delete(weights, empty).any():
        raise InputError("every sample_weight is 0, which leaves nothing to learn from")


def for_each_weight(terms: Terms, of_attributes: np.ndarray, of_constants: float) -> np.ndarray:
    of_rows: list[np.ndarray] = []
    for term in terms.values():
        of_rows += (
            np.full(term.n_constants, float(of_constants)),
            of_attributes[: term.n_attributes],
        )
    sizes = [np.diff(term.indptr) for term in terms.values()]
    return np.repeat(np.concatenate(of_rows), np.concatenate(sizes))
