"""Merging the vocabularies of a corpus's pieces, in bounded memory."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structseq._ext.attributes import Vocabulary, name_hashes
from structseq._util.errors import InputError, InputTypeError
from structseq._util.spill import Spill
from structseq.encoding.vectorizer import Vectorizer
from structseq.training.corpus.drafts import Names, PieceCounts, with_vocabulary
from structseq.training.corpus.resources import Resources

_BUCKET_BITS = 12
_USUAL_MEMORY = 2**30  # for counting, if no limit is given
_LEAST_MEMORY = 2**25  # which one piece may take anyway
_GROWTH = 4  # the most memory that counting takes, for each byte of names and totals on disk
_HIGHER_COUNT = "Use a higher min_count: most attributes are rare."


class Counted(NamedTuple):
    """The columns of a whole corpus, and their totals as in `PieceCounts`."""

    vectorizer: Vectorizer  # of attributes, after any extraction
    totals: np.ndarray


class _Sorted(NamedTuple):
    """A piece's names in the order of their hashes. Bucket b is `bounds[b]:bounds[b + 1]`."""

    names: Names
    totals: np.ndarray
    places: np.ndarray  # that they had in the piece
    bounds: np.ndarray


class _Counter:
    """Names in order of first appearance, with running totals."""

    def __init__(self, known: Vocabulary | None = None, n_rows: int = 3) -> None:
        self.vocabulary = Vocabulary() if known is None else Vocabulary(*known.arrays())
        self._totals = np.zeros((n_rows, len(self.vocabulary)))

    @property
    def totals(self) -> np.ndarray:
        return self._totals[:, : len(self.vocabulary)]

    def add(self, names: Names, totals: np.ndarray) -> None:
        numbers = self.vocabulary.numbers(*names, grow=True)
        if len(self.vocabulary) > self._totals.shape[1]:
            more = 3 * len(self.vocabulary) // 2 - self._totals.shape[1]
            self._totals = np.pad(self._totals, [(0, 0), (0, more)])
        rows = np.broadcast_to(totals, (len(self._totals), len(numbers)))
        for running, row in zip(self._totals, rows, strict=True):
            running[numbers] += row


class VocabularyMerger:
    """Counts attributes, piece by piece. Those that `known` has keep their columns.

    Most attributes of a large corpus are rare. So with a `min_count`, the pieces' names wait on
    disk, and are counted a few buckets of hashes at a time. Only the frequent are ever all held.
    """

    def __init__(self, known: Vocabulary | None, min_count: int, resources: Resources) -> None:
        self._min_count, self._resources = min_count, resources
        self._named = _Counter(known)
        self._waiting: Spill[_Sorted] | None = Spill() if min_count > 1 else None
        self._first: PieceCounts | None = None  # with a token; it decides the form of all
        self._numbered = np.zeros((3, 0))

    def add(self, tally: PieceCounts) -> None:
        if not tally.n_tokens:
            return
        self._check_form(tally)
        self._numbered += tally.totals[:, : tally.n_numbered]
        if tally.names is None:
            return
        totals = tally.totals[:, tally.n_numbered :]
        if self._waiting is None:
            self._named.add(tally.names, totals)
            n_occurring = int(np.count_nonzero(self._named.totals[0]))
            self._check_size(self._named.vocabulary, n_occurring)
        else:
            self._waiting.append(_sorted(tally.names, totals))

    def result(self) -> Counted:
        assert self._first is not None and self._first.form is not None
        if self._waiting is not None:
            self._add_frequent(self._waiting)
        totals = np.concatenate([self._numbered, self._named.totals], axis=1)
        return Counted(with_vocabulary(self._first.form, self._named.vocabulary), totals)

    def close(self) -> None:
        if self._waiting is not None:
            self._waiting.close()

    def _check_form(self, tally: PieceCounts) -> None:
        if self._first is None:
            self._first, self._numbered = tally, np.zeros((3, tally.n_numbered))
        with tally.origin.numbering():
            if (tally.names is None) != (self._first.names is None):
                raise InputTypeError(
                    "from sequence 0 on, X changes between lists of tokens and arrays. Give every "
                    "sequence in the same form."
                )
            if tally.n_numbered != self._first.n_numbered:
                raise InputError(
                    f"from sequence 0 on, X has {tally.n_numbered} features, not "
                    f"{self._first.n_numbered}"
                )

    def _check_size(self, vocabulary: Vocabulary, n_weighted: int) -> None:
        self._resources.check_weights(n_weighted, _HIGHER_COUNT, at_least=True)
        self._resources.check_names(vocabulary.nbytes)

    def _add_frequent(self, pieces: Spill[_Sorted]) -> None:
        """Add the frequent names in order of first appearance, as one vocabulary would have."""
        frequent = Vocabulary()
        for names in self._frequent_names(pieces):
            frequent.numbers(*names, grow=True)
            self._check_size(frequent, len(frequent))
        for piece in pieces:
            kept = np.flatnonzero(frequent.numbers(*piece.names, grow=False) >= 0)
            kept = kept[np.argsort(piece.places[kept])]
            self._named.add(piece.names.at(kept), piece.totals[:, kept])

    def _frequent_names(self, pieces: Spill[_Sorted]) -> Iterator[Names]:
        memory = max(self._resources.max_memory or _USUAL_MEMORY, _LEAST_MEMORY)
        n_buckets = 2**_BUCKET_BITS
        n_passes = min(_GROWTH * pieces.size // memory + 1, n_buckets)
        for low, high in pairwise(np.linspace(0, n_buckets, n_passes + 1, dtype=int)):
            counter = _Counter(n_rows=1)
            for piece in pieces:
                start, stop = piece.bounds[low], piece.bounds[high]
                counter.add(piece.names.between(start, stop), piece.totals[:1, start:stop])
            enough = np.flatnonzero(counter.totals[0] >= self._min_count)
            yield Names(*counter.vocabulary.arrays()).at(enough)


def _sorted(names: Names, totals: np.ndarray) -> _Sorted:
    # The hash's high bits, since a vocabulary places a name by the low ones.
    buckets = (name_hashes(*names) >> (32 - _BUCKET_BITS)).astype(np.uint16)
    places = np.argsort(buckets, kind="stable").astype(np.int32)
    bounds = np.searchsorted(buckets[places], np.arange(2**_BUCKET_BITS + 1))
    return _Sorted(names.at(places), totals.take(places, axis=1), places, bounds)
