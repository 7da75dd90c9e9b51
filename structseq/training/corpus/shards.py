"""Shards: a corpus in parts, which live in memory, in a mapped file, or on Dask's workers.

The cut depends on the data alone. Whatever is summed over shards is summed exactly, so neither
the cut nor the place changes a model.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from structseq._util.spill import Spill
from structseq.data.labels import Targets
from structseq.data.rows import Rows
from structseq.training.corpus.pieces import PieceStart

Item = TypeVar("Item")
Result = TypeVar("Result")


class Shard(NamedTuple):
    """Some encoded sequences, their labels and their weights."""

    rows: Rows
    targets: Targets
    sample_weight: np.ndarray
    origin: PieceStart


class Shards(ABC, Generic[Item]):
    """Functions go to the shards, so they and the `shared` arguments must be picklable."""

    @abstractmethod
    def map(self, function: Callable[..., Result], *shared: Any) -> Iterator[Result]:
        """`function(shard, *shared)` for each shard, in order."""

    @abstractmethod
    def transform(self, function: Callable[..., Result], *shared: Any) -> "Shards[Result]":
        """As `map`, but the results stay where these shards are."""

    @abstractmethod
    def close(self) -> None:
        """Give up the disk or the cluster that these shards and those made from them hold."""


class InMemory(Shards[Item]):
    """Shards in a list."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.items = list(items)

    def map(self, function: Callable[..., Result], *shared: Any) -> Iterator[Result]:
        return (function(item, *shared) for item in self.items)

    def transform(self, function: Callable[..., Result], *shared: Any) -> "InMemory[Result]":
        return InMemory(self.map(function, *shared))

    def close(self) -> None:
        pass


class OnDisk(Shards[Item]):
    """Shards in a temporary file. Only the one in use is mapped into memory."""

    def __init__(self) -> None:
        self.items: Spill[Item] = Spill()
        self._derived: list[OnDisk[Any]] = []

    def map(self, function: Callable[..., Result], *shared: Any) -> Iterator[Result]:
        return (function(item, *shared) for item in self.items)

    def transform(self, function: Callable[..., Result], *shared: Any) -> "OnDisk[Result]":
        results: OnDisk[Result] = OnDisk()
        self._derived.append(results)
        for result in self.map(function, *shared):
            results.items.append(result)
        return results

    def close(self) -> None:
        self.items.close()
        for shards in self._derived:
            shards.close()
