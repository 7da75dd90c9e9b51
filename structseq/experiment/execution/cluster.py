"""Running trials on a Dask cluster that someone has already started."""

import shutil
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from structseq import __version__
from structseq._util.parallel import thread_count
from structseq._util.text import notify
from structseq.experiment.trials.trial import Outcome, Trial, run_trial

_CONNECT_SECONDS = 3
_one_trial = threading.Lock()  # TensorFlow's seeds and the limits on threads are per process


class Cluster:
    """Like `Serial`, on Dask's workers. Dask runs again whatever a lost worker held."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise ImportError("--scheduler needs Dask: pip install 'structseq[cluster]'") from None
        self._address = address
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ConnectionError(
                f"cannot reach a Dask scheduler at {address} ({error}). Start one with "
                "`dask scheduler`, and give the address that it prints."
            ) from None
        self._workers_per_host = Counter(map(_host, self._client.nthreads()))
        if not self._workers_per_host:
            notify(f"The cluster has no workers yet. Waiting for `dask worker {address}`.")
        self._data: dict[str, Any] = {}
        self._trials: dict[Any, Trial] = {}
        self._futures = distributed.as_completed(loop=self._client.loop)

    def submit(self, trial: Trial, urgent: bool = False) -> None:
        digest = trial.data.digest
        if digest not in self._data:
            # As a task, unlike scattered data, it stays with the scheduler and outlives a worker.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._data[digest] = self._client.submit(
                    bytes, trial.data.packed, key=f"data-{digest}"
                )
        future = self._client.submit(
            _run_on_worker,
            replace(trial, data=replace(trial.data, packed=b"")),
            self._data[digest],
            self._workers_per_host,
            __version__,
            pure=False,
            priority=int(urgent),
        )
        self._trials[future.key] = trial
        self._futures.add(future)

    def finished(self) -> Iterator[tuple[Trial, Outcome]]:
        for future in self._futures:
            try:
                outcome = future.result()
            except BaseException as error:  # a cancelled future does not raise an Exception
                if isinstance(error, KeyboardInterrupt):
                    raise
                if future.cancelled() or self._client.status != "running":
                    raise ConnectionError(
                        f"lost the Dask scheduler at {self._address}. Finished trials are "
                        "stored: run the same command again to go on."
                    ) from None
                outcome = Outcome.failure(f"{type(error).__name__}: {error}")
            yield self._trials.pop(future.key), outcome

    def close(self) -> None:
        self._client.close()


def _host(address: str) -> str:
    return address.rpartition(":")[0]


def _run_on_worker(
    trial: Trial, packed: bytes, workers_per_host: Counter[str], version: str
) -> Outcome:
    from distributed import get_worker

    if version != __version__:
        return Outcome.failure(f"a worker has structseq {__version__}. Install {version} on it.")
    worker = get_worker()
    cores = thread_count(-1)
    sharing = workers_per_host[_host(worker.address)]  # 0 on a host that joined later
    threads = max(1, cores // sharing) if sharing else min(cores, worker.state.nthreads)
    # Beside the worker's own folder, which does not outlive it.
    checkpoints = Path(worker.local_directory).parent / "structseq-checkpoints"
    with _one_trial:
        outcome = run_trial(
            replace(trial, data=replace(trial.data, packed=packed)), checkpoints, threads
        )
    if "error" not in outcome.record:
        shutil.rmtree(checkpoints / trial.key, ignore_errors=True)
    return outcome
