"""Shards that live on the workers of a Dask cluster.

Each shard is the result of a task, so Dask makes it again if its worker is lost, and moves it if
another worker needs it. What is left to this module is to say where each task had best run.
"""

import pickle
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from operator import getitem
from typing import Any, Generic, NamedTuple
from uuid import uuid4

from structseq._util import dask
from structseq._util.errors import InputError
from structseq.training.corpus import pieces
from structseq.training.corpus.pieces import CorpusPart, Piece, cut
from structseq.training.corpus.shards import Item, Result, Shards

Future = Any  # of Dask

_FAN_IN = 4  # of the tree of sums
_FAN_OUT = 4  # of the tree down which the weights go
_MOST_AT_ONCE = 64  # shards that one task needs in memory; a worker may spill the others


class _Slot(NamedTuple):
    """One thread of a worker."""

    worker: str
    thread: int


class Cluster:
    """A connection, and the share of the shards that each thread of each worker has."""

    def __init__(self, address: str) -> None:
        self._address, self._client = address, dask.connect(address)
        self._closing = ExitStack()
        self._closing.callback(self._client.close)
        self._closing.enter_context(dask.large_tasks_allowed())
        self._lock = threading.Lock()  # the starts of a race share one cluster
        self._shares: dict[_Slot, list[int]] = {}
        self._kernels: dict[str, str] = {}  # of each worker that has been checked
        self._n_shards = 0

    def close(self) -> None:
        self._closing.close()

    def submit(
        self, function: Callable[..., Any], *arguments: Any, on: str | None = None
    ) -> Future:
        """A task that runs `on` a worker, unless that is lost or another is idle."""
        key = f"{function.__name__.strip('_')}-{uuid4().hex}"
        where = {} if on is None else {"workers": [on], "allow_other_workers": True}
        with self._connected():
            return self._client.submit(function, *arguments, key=key, **where)

    def share(self, value: Any) -> Future:
        """As a task, unlike scattered data, it stays with the scheduler and outlives a worker."""
        import cloudpickle

        return self.submit(pickle.loads, cloudpickle.dumps(value, protocol=5))

    def read(self, function: Callable[[], Any]) -> Future:
        """A task that reads a file."""
        if not self._shares:
            self.shares()  # which waits for workers, and checks them
        return self.submit(_read, self.share(function))

    def result(self, future: Future) -> Any:
        """What the task gave, or the error that it raised."""
        from distributed import KilledWorker

        with self._connected():
            error = future.exception()
            if error is None:
                return future.result()
        if isinstance(error, KilledWorker):
            raise OSError(
                "one task of this fit has killed several workers in turn. They may have run out "
                "of memory: give them more, add workers, or split large files."
            )
        raise error

    def shares(self) -> dict[_Slot, list[int]]:
        """The shards of each slot that there is now, evened out with as few moves as can be."""
        with self._lock, self._connected():
            slots = self._slots()
            if slots != list(self._shares):
                quota = self._n_shards // len(slots)
                self._shares = {slot: self._shares.get(slot, [])[:quota] for slot in slots}
                kept = {number for share in self._shares.values() for number in share}
                for number in range(self._n_shards):
                    if number not in kept:
                        self._deal(number)
            return {slot: share.copy() for slot, share in self._shares.items()}

    def place_new_shard(self) -> str:
        """The worker that is to have it."""
        self._n_shards += 1
        return self._deal(self._n_shards - 1).worker

    def _deal(self, number: int) -> _Slot:
        slot = min(self._shares, key=lambda slot: (len(self._shares[slot]), slot.thread))
        self._shares[slot].append(number)
        return slot

    def _slots(self) -> list[_Slot]:
        threads = dask.wait_for_workers(self._client, self._address)
        self._check([worker for worker in threads if worker not in self._kernels])
        return [_Slot(worker, n) for worker in sorted(threads) for n in range(threads[worker])]

    def _check(self, workers: list[str]) -> None:
        """Refuse workers that could not use one another's shards."""
        if not workers:
            return
        dask.check_versions(self._client, workers)
        self._kernels |= dask.ask(self._client, workers, "structseq._ext:kernels.__name__")
        names = sorted({str(name).rpartition(".")[2] for name in self._kernels.values()})
        if len(names) > 1:
            raise InputError(
                f"the workers use different instruction sets ({', '.join(names)}). Start them all "
                "with STRUCTSEQ_SIMD set to one that they share, such as portable."
            )

    def _connected(self) -> AbstractContextManager[None]:
        return dask.connected(
            self._client,
            f"lost the Dask scheduler at {self._address}. A fit with a checkpoint goes on from "
            "there when it is run again.",
        )


class OnCluster(Shards[Item]):
    """Shards that workers hold."""

    def __init__(self, cluster: Cluster, futures: list[Future]) -> None:
        self._cluster, self._futures = cluster, futures

    @classmethod
    def of_pieces(
        cls,
        cluster: Cluster,
        parts: Sequence[CorpusPart],
        function: Callable[..., Item],
        *shared: Any,
    ) -> "OnCluster[Item]":
        """`function(piece, *shared)` for each piece. Workers read the parts that are files."""
        cluster.shares()
        job = cluster.share((function, shared))
        futures = [
            cluster.submit(_make, job, packed, on=cluster.place_new_shard())
            for packed in _packed_pieces(cluster, parts)
        ]
        return cls(cluster, futures)

    def map(self, function: Callable[..., Result], *shared: Any) -> Iterator[Result]:
        futures = self._each(_apply, function, shared)[::-1]
        while futures:
            yield self._cluster.result(futures.pop())

    def transform(self, function: Callable[..., Result], *shared: Any) -> "OnCluster[Result]":
        return OnCluster(self._cluster, self._each(_transform, function, shared))

    def close(self) -> None:
        self._cluster.close()

    def share(self, value: Any) -> Future:
        """Send the workers an argument for `total`. They keep it for as long as this future."""
        return self._cluster.share(value)

    def total(
        self, function: Callable[..., Result], add: Callable[..., Result], point: Any, *kept: Future
    ) -> Result:
        """The sum of `function(shards, point, *kept)` over groups of the shards.

        The point goes out in a tree, and the sums come back in one. The groups follow the workers,
        so the sum must not depend on them.
        """
        cluster, sums = self._cluster, []
        shares = {slot: share for slot, share in cluster.shares().items() if share}
        copies = self._spread(point, list(dict.fromkeys(slot.worker for slot in shares)))
        for (worker, _), share in shares.items():
            for some in _batched([self._futures[number] for number in share], _MOST_AT_ONCE):
                future = cluster.submit(_on_group, function, some, copies[worker], *kept, on=worker)
                sums.append((future, worker))
        while len(sums) > 1:
            sums = [self._added(add, some) for some in _batched(sums, _FAN_IN)]
        return cluster.result(sums[0][0])

    def _spread(self, value: Any, workers: list[str]) -> dict[str, Future]:
        """The copy that each worker is to fetch, so that none has to serve many others."""
        copies: list[Future] = []
        latest = self._cluster.share(value)
        for number in range(len(workers)):
            if number and number % _FAN_OUT == 0:
                relay = number // _FAN_OUT - 1
                latest = self._cluster.submit(_relay, copies[relay], on=workers[relay])
            copies.append(latest)
        return dict(zip(workers, copies, strict=True))

    def _added(self, add: Callable[..., Any], sums: list[tuple[Future, str]]) -> tuple[Future, str]:
        if len(sums) == 1:
            return sums[0]
        futures, workers = zip(*sums, strict=True)
        return self._cluster.submit(add, *futures, on=workers[0]), workers[0]

    def _each(
        self, task: Callable[..., Any], function: Callable[..., Any], shared: tuple[Any, ...]
    ) -> list[Future]:
        cluster = self._cluster
        owners = {n: slot.worker for slot, share in cluster.shares().items() for n in share}
        job = cluster.share((function, shared))
        return [
            cluster.submit(task, job, shard, on=owners[number])
            for number, shard in enumerate(self._futures)
        ]


class _Sized(Generic[Item]):
    """A shard on a worker. It tells Dask its size, by which Dask places tasks and spills data."""

    def __init__(self, item: Item) -> None:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(item, protocol=5, buffer_callback=arrays.append)
        self.item, self._size = item, len(rest) + sum(array.raw().nbytes for array in arrays)

    def __sizeof__(self) -> int:
        return self._size


def _packed_pieces(cluster: Cluster, parts: Sequence[CorpusPart]) -> Iterator[Future | bytes]:
    size = pieces.SHARD_TOKENS
    if any(part.file is None for part in parts):
        for part in parts:
            yield from _pack(part, size)
        return
    files = [cluster.read(partial(_all_packed, part, size)) for part in parts]
    for file in files:
        for number in range(cluster.result(cluster.submit(len, file))):
            yield cluster.submit(getitem, file, number)


def _pack(part: CorpusPart, size: int) -> Iterator[bytes]:
    import cloudpickle

    for piece in cut(part, size):
        X = list(piece.X)
        yield zlib.compress(cloudpickle.dumps(piece._replace(X=X)), 1)


def _all_packed(part: CorpusPart, size: int) -> list[bytes]:
    return list(_pack(part, size))


def _batched(items: list[Item], size: int) -> Iterable[list[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


# The tasks. A job is a function, and the arguments that follow its first.
_Job = tuple[Callable[..., Any], tuple[Any, ...]]


def _relay(value: Item) -> Item:
    return value


def _read(function: Callable[[], Result]) -> Result:
    from distributed import get_worker

    try:
        return function()
    except OSError as error:
        if error.filename is None:
            raise
        raise OSError(
            f"the worker {get_worker().address} cannot read {error.filename}: {error.strerror}. "
            "Every worker must find the files at the same paths."
        ) from None


def _make(job: _Job, packed: bytes) -> _Sized[Any]:
    function, shared = job
    piece: Piece = pickle.loads(zlib.decompress(packed))
    return _Sized(function(piece, *shared))


def _apply(job: _Job, shard: _Sized[Any]) -> Any:
    function, shared = job
    return function(shard.item, *shared)


def _transform(job: _Job, shard: _Sized[Any]) -> _Sized[Any]:
    return _Sized(_apply(job, shard))


def _on_group(function: Callable[..., Result], shards: list[_Sized[Any]], *shared: Any) -> Result:
    return function([shard.item for shard in shards], *shared)
