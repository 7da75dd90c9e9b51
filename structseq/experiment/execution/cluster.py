"""Running trials on a Dask cluster that someone has already started."""

import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from structseq import __version__
from structseq._util.dask import announce_waiting, connect, connected, large_tasks_allowed
from structseq._util.parallel import thread_count
from structseq.experiment.execution.workers import ATTEMPTS, Workers
from structseq.experiment.trials.trial import Trial, TrialResult, run_trial

_POLL_SECONDS = 0.5  # between looks at which workers there are
_one_trial = threading.Lock()  # TensorFlow's seeds and the limits on threads are per process


class _Running(NamedTuple):
    trial: Trial
    future: Any


class DaskWorkers(Workers):
    """Runs trials on Dask's workers.

    Dask blames a worker's death on every task that it held, and moves them on together. So each
    worker is given one trial at a time, which no other may take: only that one is blamed.
    """

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address, self._client = address, connect(address)
        self._data: dict[str, Any] = {}
        self._running: dict[str, _Running] = {}  # by the worker's address
        self._news = threading.Event()
        if not self._client.nthreads():
            announce_waiting(address)

    def finished(self) -> Iterator[tuple[Trial, TrialResult]]:
        while self._queue or self._running:
            self._news.clear()
            with connected(self._client, self._lost_scheduler()):
                workers = list(self._client.nthreads())
                ended = list(self._collect(workers))
                self._hand_out(workers)
            yield from ended
            if not ended:
                self._news.wait(_POLL_SECONDS)

    def close(self) -> None:
        self._client.close()

    def _collect(self, workers: list[str]) -> Iterator[tuple[Trial, TrialResult]]:
        """The trials that have ended. One whose worker has died is queued again, or fails."""
        for worker, (trial, future) in list(self._running.items()):
            if worker in workers and not future.done():
                continue
            del self._running[worker]
            outcome = self._outcome(future, worker)
            if outcome is None:
                future.cancel()
                if self._retry(trial):
                    continue
                outcome = TrialResult.failure(
                    f"its worker died {ATTEMPTS} times. It may have run out of memory."
                )
            yield trial, outcome

    def _outcome(self, future: Any, worker: str) -> TrialResult | None:
        """None if the worker died before it had handed that over."""
        from distributed import KilledWorker

        seconds = 5
        while worker in self._client.nthreads():
            try:
                error = future.exception(seconds)
                if error is None:
                    return future.result(seconds)
            except TimeoutError:
                seconds *= 2
                continue
            if isinstance(error, KilledWorker):
                return None
            return TrialResult.failure(f"{type(error).__name__}: {error}")
        return None

    def _hand_out(self, workers: list[str]) -> None:
        hosts = Counter(map(_host, workers))
        for worker in workers:
            if self._queue and worker not in self._running:
                trial = self._queue.popleft()
                future = self._client.submit(
                    _run_on_worker,
                    _with_data(trial, b""),
                    self._data_of(trial),
                    hosts[_host(worker)],
                    __version__,
                    pure=False,
                    workers=[worker],
                )
                future.add_done_callback(lambda _: self._news.set())
                self._running[worker] = _Running(trial, future)

    def _data_of(self, trial: Trial) -> Any:
        """As a task, unlike scattered data, it stays with the scheduler and outlives a worker."""
        digest = trial.part.data.digest
        if digest not in self._data:
            with large_tasks_allowed():
                self._data[digest] = self._client.submit(
                    bytes, trial.part.data.packed, key=f"data-{digest}"
                )
        return self._data[digest]

    def _lost_scheduler(self) -> str:
        return (
            f"lost the Dask scheduler at {self._address}. Finished trials are stored: run the "
            "same command again to go on."
        )


def _host(address: str) -> str:
    return address.rpartition(":")[0]


def _with_data(trial: Trial, packed: bytes) -> Trial:
    return replace(trial, part=replace(trial.part, data=replace(trial.part.data, packed=packed)))


def _run_on_worker(trial: Trial, packed: bytes, workers_on_host: int, version: str) -> TrialResult:
    from distributed import get_worker

    if version != __version__:
        return TrialResult.failure(
            f"a worker has structseq {__version__}. Install {version} on it."
        )
    worker = get_worker()
    threads = max(1, thread_count(-1) // workers_on_host)
    # Beside the worker's own folder, which does not outlive it.
    checkpoints = Path(worker.local_directory).parent / "structseq-checkpoints"
    with _one_trial:
        outcome = run_trial(_with_data(trial, packed), checkpoints, threads)
    if "error" not in outcome.record:
        shutil.rmtree(checkpoints / trial.key, ignore_errors=True)
    return outcome
