"""The one splitter: hold-outs and folds that tell the truth about new data.

A document's sentences stay on one side, and so do all copies of a text or a labelled sequence.
Sequences without labels, which are symbols and cases, may repeat: there a repeat is a fair sample.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from structseq._util.errors import InputError
from structseq.data.examples import Examples
from structseq.data.sequences import bounds_of

_BLOCKS = 20  # of neighbours, of which a large corpus gives its folds the start of each
_ENDLESS_REPEATS = 50  # of each of a handful of sequences: new data will be the same ones again

# A seed, or a generator to draw the order from. Unquoted, this would make NumPy load `random`.
Shuffle: TypeAlias = "int | np.random.Generator"


class Fold(NamedTuple):
    """The numbers of the examples to train on, and of those to hold out, each in rising order."""

    training: list[int]
    held_out: list[int]


@dataclass(frozen=True, eq=False)
class Splitter:
    """Splits examples between whole units, so sizes are as near as the units allow.

    Attributes:
        units: The unit of each example, numbered from 0 in order of appearance.
        copies: A number for each example, which its copies share. No copy of a held-out example is
            trained on, even where it lies in another unit.
    """

    units: np.ndarray
    copies: np.ndarray

    @classmethod
    def of(cls, examples: Examples) -> Self:
        if examples.y is None:
            return cls.of_keys(range(len(examples)), examples.groups)
        return cls.of_keys(map(fingerprint, examples.X), examples.groups)

    @classmethod
    def of_keys(cls, keys: Iterable[Hashable], groups: Iterable[Hashable] | None = None) -> Self:
        """For examples that are copies where their keys are equal."""
        copies = _numbered(keys)
        if groups is None:
            return cls(copies, copies)
        documents = _numbered(object() if group is None else group for group in groups)
        # A stock phrase can chain most documents into one unit, and a file can be one document.
        for units in _connected(documents, copies), documents:
            if len(units) and np.bincount(units).max() <= len(units) / 2:
                return cls(units, copies)
        return cls(documents if documents.any() else copies, copies)

    @property
    def n_units(self) -> int:
        return int(self.units.max(initial=-1)) + 1

    def take(self, numbers: Sequence[int] | np.ndarray) -> Self:
        """The splitter of the examples at these positions."""
        return type(self)(_numbered(self.units[numbers].tolist()), self.copies[numbers])

    def hold_out(self, n_held_out: int, shuffle: Shuffle) -> Fold:
        """About this many examples, at random."""
        return self._runs(self._shuffled(shuffle), [n_held_out])[0]

    def folds(self, n_folds: int, shuffle: Shuffle) -> list[Fold]:
        """Cross-validation: each example is held out once, with others drawn at random."""
        cuts = [fold * len(self.units) // n_folds for fold in range(1, n_folds)]
        return self._runs(self._shuffled(shuffle), cuts)

    def folds_of_neighbours(self, n_folds: int, share: float = 1.0) -> list[Fold]:
        """Up to `n_folds` folds among a share of the examples, with no chance in them.

        Neighbours are held out together, since they often come from one document, as new text does
        not. There are fewer folds if there are fewer units, and none if there is only one.
        """
        n_examples, n_distinct = len(self.copies), len(np.unique(self.copies))
        if n_distinct < min(n_folds, n_examples / _ENDLESS_REPEATS):
            return self.of_keys(range(n_examples)).folds_of_neighbours(n_folds, share)
        if self.n_units < 2:
            return []
        blocks = np.array_split(np.arange(self.n_units), min(_BLOCKS, self.n_units))
        members = [np.flatnonzero(np.isin(self.units, block)) for block in blocks]
        members = [each[: math.ceil(share * len(each))] for each in members]
        used, n_folds = np.sort(np.concatenate(members)), min(n_folds, len(blocks))
        return [self._fold(np.concatenate(members[k::n_folds]), used) for k in range(n_folds)]

    def _shuffled(self, shuffle: Shuffle) -> np.ndarray:
        if isinstance(shuffle, np.random.Generator):
            return shuffle.permutation(self.n_units)
        return np.random.RandomState(shuffle).permutation(self.n_units)

    def _runs(self, order: np.ndarray, cuts: list[int]) -> list[Fold]:
        """A fold for each run of the ordered units, which are cut after about so many examples."""
        if self.n_units <= len(cuts):
            raise InputError(
                f"{len(self.units):,} sequences cannot be split {len(cuts) + 1} ways: with each "
                f"document whole and all copies together, they count as {self.n_units:,}."
            )
        n_before = bounds_of(np.bincount(self.units)[order])
        bounds = [0]
        for number, cut in enumerate(cuts):
            nearest = int(np.abs(n_before - cut).argmin())
            bounds.append(min(max(nearest, bounds[-1] + 1), self.n_units - len(cuts) + number))
        everything = np.arange(len(self.units))
        return [
            self._fold(everything[np.isin(self.units, order[start:stop])], everything)
            for start, stop in pairwise([*bounds, self.n_units])
        ]

    def _fold(self, held_out: np.ndarray, used: np.ndarray) -> Fold:
        training = used[~np.isin(self.copies[used], self.copies[held_out])]
        return Fold(training.tolist(), np.sort(held_out).tolist())


def fingerprint(sequence: Any) -> int:
    """A number that copies share, within one process: of a text, or of tokens of any kind."""
    return hash(_hashable(sequence))


def _hashable(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        return _hashable(value.tolist()) if value.dtype == object else value.tobytes()
    if isinstance(value, str) or not isinstance(value, Iterable):
        return value
    if not isinstance(value, Mapping | Sequence | set | frozenset):
        return str(value)  # a sparse matrix, for one
    items = value.items() if isinstance(value, Mapping) else value
    container = tuple if isinstance(value, Sequence) else frozenset
    try:
        return hash(container(items))
    except TypeError:  # an item is itself a list or a dict
        return hash(container(map(_hashable, items)))


def _numbered(keys: Iterable[Hashable]) -> np.ndarray:
    """A number for each key, from 0 in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _connected(documents: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """The units that arise when documents which share a copy are joined (union-find)."""
    parents = list(range(len(documents)))

    def root(document: int) -> int:
        while parents[document] != document:
            parents[document] = parents[parents[document]]
            document = parents[document]
        return document

    first_seen: dict[int, int] = {}
    for document, copy in zip(documents.tolist(), copies.tolist(), strict=True):
        parents[root(document)] = root(first_seen.setdefault(copy, document))
    return _numbered(map(root, documents.tolist()))
