"""Holding sequences out of training, and comparing models on them.

Models are compared by the probability that their marginals give the right labels. Unlike the
likelihood of whole labellings, that needs no normaliser. It is also what prediction gives, so it
shows a sampler that cannot find the labels as well as weights that are wrong.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from hashlib import blake2b
from itertools import compress, pairwise
from typing import NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.data.labels import Label, Targets, encode_labels
from structseq.data.rows import Rows, concatenate
from structseq.data.splitting import Splitter
from structseq.model.runs import Marking
from structseq.training.corpus.pieces import PieceStart
from structseq.training.corpus.shards import InMemory, Shard
from structseq.training.corpus.survey import Survey, TrainingSet, training_set_of

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT_TOKENS = 4000
_FEW_UNITS = 10
_SHORTEST_PIECE = 10  # tokens
_FLOOR = 1e-3  # added to each probability, as a short run of a sampler may give a label 0
_CLEAR = 2.0  # standard errors


class Sample(NamedTuple):
    """Some labelled sequences, and their weights."""

    rows: Rows
    targets: Targets
    sample_weight: np.ndarray

    @classmethod
    def of(cls, data: TrainingSet, sequences: np.ndarray) -> Self:
        """These sequences of a training set."""
        return cls(data.rows, data.targets, data.sample_weight).take(sequences)

    def take(self, sequences: np.ndarray) -> Self:
        tokens = self.rows.batch.tokens_of(sequences)
        return type(self)(
            rows=self.rows.of_sequences(sequences),
            targets=Targets(self.targets.codes[tokens], self.targets.allowed),
            sample_weight=self.sample_weight[sequences],
        )

    def surveyed_afresh(self, survey: Survey) -> TrainingSet:
        """With the attributes' columns and the labels of the whole, but counts of its own."""
        y = self.rows.batch.split(self.targets.entries(survey.classes))
        return training_set_of(
            survey.vectorizer, self.rows, y, self.sample_weight, survey.classes, sort_classes=False
        )

    def as_training_set(self, survey: Survey) -> TrainingSet:
        """It keeps the survey of the whole, so that the same weights exist."""
        shard = Shard(self.rows, self.targets, self.sample_weight, PieceStart())
        return TrainingSet(survey, InMemory([shard]))

    def losses(self, marginals: np.ndarray, floor: float = _FLOOR) -> np.ndarray:
        """For each sequence, its weight times the sum over its tokens of -log p(y_t | x)."""
        batch, targets = self.rows.batch, self.targets
        right = (marginals * targets.allowed[targets.codes]).sum(axis=1)
        of_tokens = np.log((1 + floor) / (right + floor))
        sequences = np.repeat(np.arange(len(batch)), batch.lengths)
        return self.sample_weight * np.bincount(sequences, of_tokens, len(batch))

    def per_token(self, losses: np.ndarray) -> float:
        return float(losses.sum() / (self.sample_weight * self.rows.batch.lengths).sum())


def shuffled_sequences(data: TrainingSet, rng: np.random.Generator) -> np.ndarray:
    """The numbers of the sequences that have tokens and weight, in random order."""
    return rng.permutation(np.flatnonzero(data.sample_weight * data.rows.batch.lengths))


def split(data: TrainingSet, seed: int) -> tuple[TrainingSet, Sample]:
    """The sequences to train on, and those to hold out. A few long ones are cut first."""
    whole, splitter = _splittable(data)
    if splitter.n_units < 2:
        raise InputError(
            "choosing on held-out data needs more than one short sequence. Give the settings "
            "yourself."
        )
    batch = whole.rows.batch
    share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT_TOKENS / batch.n_tokens)
    fold = splitter.hold_out(math.ceil(share * len(batch)), np.random.default_rng(seed))
    kept, held_out = (whole.take(np.array(numbers)) for numbers in fold)
    return kept.as_training_set(data.survey), held_out


def can_split(data: TrainingSet) -> bool:
    return _splittable(data)[1].n_units >= 2


def sample_for_folds(
    data: TrainingSet, groups: Sequence[Hashable] | None, most_tokens: int, min_count: int
) -> tuple[Sample, Splitter]:
    """About `most_tokens` of a corpus, wherever it lies, and the splitter that cuts their folds.

    Attributes below `min_count` do not tell sequences apart, as a corpus on disk has lost them.
    """
    survey = data.survey
    keys = list(data.shards.map(_keys_in, survey.counts >= min_count))
    counted = [(origin, n) for origin, each in keys for n, key in enumerate(each) if key]
    all_keys = [key for _, each in keys for key in each]
    if groups is not None and len(groups) != len(all_keys):
        raise InputError(f"groups needs an entry for each of the {len(all_keys)} sequences")
    documents = None if groups is None else compress(groups, all_keys)
    splitter = Splitter.of_keys(filter(None, all_keys), documents)
    share = most_tokens / survey.n_tokens
    chosen = sorted(n for fold in splitter.folds_of_neighbours(2, share) for n in fold.held_out)
    chosen = chosen or list(range(len(counted)))  # all are copies of one
    wanted = defaultdict(list)
    for number in chosen:
        origin, in_shard = counted[number]
        wanted[origin].append(in_shard)
    shards = data.shards.map(_taken, dict(wanted))
    sample = _joined([part for part in shards if len(part.rows.batch)], survey.classes)
    has_twin_shards = len(sample.rows.batch) != len(chosen)  # one file was given twice
    if has_twin_shards or len(np.unique(splitter.copies)) < _FEW_UNITS:
        return _in_pieces(sample, survey.classes)
    return sample, splitter.take(chosen)


def _splittable(data: TrainingSet) -> tuple[Sample, Splitter]:
    """The sequences that count, in memory."""
    counted = np.flatnonzero(data.sample_weight * data.rows.batch.lengths)
    return _in_pieces(Sample.of(data, counted), data.survey.classes)


def _in_pieces(sample: Sample, classes: Sequence[Label]) -> tuple[Sample, Splitter]:
    """With so few sequences that one is too much to hold out, cut them where no span goes on."""
    splitter, batch = Splitter.of_keys(_keys(sample.rows)), sample.rows.batch
    if splitter.n_units >= _FEW_UNITS:
        return sample, splitter
    labels = np.minimum(sample.targets.codes, len(classes))
    opens = np.flatnonzero(Marking(classes).opens(labels, batch))
    size = max(int(batch.lengths.mean() * splitter.n_units / _FEW_UNITS), _SHORTEST_PIECE)
    wanted = [
        cut
        for start, stop in pairwise(batch.offsets.tolist())
        for cut in range(start + size, stop - size + 1, size)
    ]
    rows = sample.rows.cut_at(np.setdiff1d(opens[np.searchsorted(opens, wanted)], batch.offsets))
    weights = sample.sample_weight[batch.sequence_of(rows.batch.offsets[:-1])]
    return Sample(rows, sample.targets, weights), Splitter.of_keys(_keys(rows))


def _keys(rows: Rows, telling: np.ndarray | None = None) -> list[bytes]:
    """For each sequence, a digest of its attributes, or of the `telling` ones among them."""
    keys = []
    for number, (start, stop) in enumerate(pairwise(rows.batch.offsets.tolist())):
        digest = blake2b(b"%d" % (stop - start), digest_size=8)
        if rows.arrays is not None:
            digest.update(rows.arrays[number].tobytes())
        if rows.sparse is not None:
            indptr, ids, values = rows.sparse
            here = slice(indptr[start], indptr[stop])
            kept = slice(None) if telling is None else telling[ids[here]]
            digest.update(ids[here][kept].tobytes())
            if values is not None and (values[here] != 1).any():
                digest.update(values[here][kept].tobytes())
        keys.append(digest.digest())
    return keys


def _keys_in(shard: Shard, telling: np.ndarray) -> tuple[PieceStart, list[bytes | None]]:
    """None stands for a sequence without tokens or weight."""
    counts = (shard.sample_weight * shard.rows.batch.lengths).tolist()
    keys = _keys(shard.rows, None if telling.all() else telling)
    return shard.origin, [key if count else None for key, count in zip(keys, counts, strict=True)]


def _taken(shard: Shard, wanted: Mapping[PieceStart, list[int]]) -> Sample:
    whole = Sample(shard.rows, shard.targets, shard.sample_weight)
    return whole.take(np.array(wanted.get(shard.origin, []), np.int64))


def _joined(parts: list[Sample], classes: Sequence[Label]) -> Sample:
    entries = [entry for part in parts for entry in part.targets.entries(classes)]
    weights = np.concatenate([part.sample_weight for part in parts])
    rows = concatenate([part.rows for part in parts])
    return Sample(rows, encode_labels(entries, classes), weights)


def clearly_lower(losses: np.ndarray, others: np.ndarray, by: float = 0.0) -> bool:
    """Whether the sum of `losses` is `by` below that of `others`, and more than chance explains."""
    gains = others - losses
    return bool(gains.sum() > max(by, _CLEAR * gains.std() * np.sqrt(len(gains))))
