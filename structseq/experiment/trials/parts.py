"""A data set packed for travel, and the training and test parts that are cut from it."""

import hashlib
import json
import pickle
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.data.cases import Case
from structseq.data.symbols import END
from structseq.datasets import Split
from structseq.experiment.trials.tasks import Task
from structseq.metrics.ranking import Target


@dataclass(frozen=True)
class Packed:
    """A split as bytes, known by a digest of its contents. It is never written to disk."""

    digest: str
    packed: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, split: Split) -> Self:
        # Unlike a pickle, JSON is the same for equal data.
        digest = hashlib.sha256(json.dumps(plain(split)).encode()).hexdigest()
        return cls(digest, zlib.compress(pickle.dumps(split), level=1))


class Cut(NamedTuple):
    """Shuffle the training sequences, and hold out those from `start` to `stop` for testing."""

    seed: int
    start: int
    stop: int


class Part(NamedTuple):
    """What one trial trains and tests on: a data set after any number of cuts."""

    data: Packed
    cuts: tuple[Cut, ...]
    n_train: int
    n_test: int

    def hold_out(self, seed: int, start: int, stop: int) -> "Part":
        cuts, n_test = (*self.cuts, Cut(seed, start, stop)), stop - start
        return Part(self.data, cuts, self.n_train - n_test, n_test)

    def folds(self, seed: int, n_folds: int) -> list["Part"]:
        """Cross-validation inside the training sequences."""
        if n_folds > self.n_train:
            raise InputError(f"{self.n_train} training sequences cannot make {n_folds} folds.")
        ends = [fold * self.n_train // n_folds for fold in range(n_folds + 1)]
        return [self.hold_out(seed, ends[fold], ends[fold + 1]) for fold in range(n_folds)]


@lru_cache(maxsize=2)
def unpack(data: Packed, cuts: tuple[Cut, ...], task: Task) -> Split:
    """The sequences of a part. The latest are remembered, as trials come in their order."""
    if not cuts:
        return pickle.loads(zlib.decompress(data.packed))
    whole, (seed, start, stop) = unpack(data, cuts[:-1], task), cuts[-1]
    order = np.random.RandomState(seed).permutation(len(whole.X_train))
    held = np.zeros(len(order), dtype=bool)
    held[order[start:stop]] = True
    return Split(*select(whole, ~held), *task.as_test(*select(whole, held)))


def select(split: Split, chosen: np.ndarray) -> tuple[Any, Any]:
    """The training sequences where `chosen` is true, and their labels if they have any."""
    X, y = split.X_train, split.y_train
    indices = np.flatnonzero(chosen).tolist()
    return [X[i] for i in indices], None if y is None else [y[i] for i in indices]


def plain(value: Any) -> Any:
    """Sequences, labels or targets as JSON can write them. The end symbol becomes None."""
    if isinstance(value, Target):
        return {"ideal": value.ideal, "probabilities": plain(list(value.probabilities.items()))}
    if isinstance(value, Case):
        return {"name": value.name, "symbols": value.symbols, "attributes": plain(value.attributes)}
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, list | tuple):
        flat = set(map(type, value)) <= {str, int}
        return value if flat else list(map(plain, value))
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return None if value is END else value
