"""A queue of jobs, which run in this process, in several, or on a Dask cluster.

Each worker has one job at a time, so a worker's death is blamed on exactly that job.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.connection import wait
from typing import Any, NamedTuple

from structseq._util import dask
from structseq._util.parallel import thread_count

ATTEMPTS = 3  # a job whose worker dies this often is taken to be the cause

_POLL_SECONDS = 0.5  # between looks at which workers a cluster has
_THREADED = "torch", "tensorflow", "jax", "pyarrow", "tokenizers"  # with threads Python cannot see
_THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"


@dataclass
class Job:
    """The call `function(shared, threads)`, which is to return its errors and not raise them.

    `shared` is what is large and common to many jobs, such as a model. A worker keeps it until a
    job has another. `threads` is a worker's share of its machine's cores, and None in this process.
    """

    key: Any  # by which the caller knows it
    function: Callable[[Any, int | None], Any]
    shared: Hashable


class Failure(NamedTuple):
    """Why a job has no result."""

    cause: str


class _Death(NamedTuple):
    detail: str = ""


class Workers(ABC):
    """A queue of jobs, and somewhere to run them."""

    def __init__(self) -> None:
        self._queue: deque[Job] = deque()
        self._n_unfinished = 0

    def submit(self, job: Job, urgent: bool = False) -> None:
        """Add a job to the end of the queue, or to its front."""
        self._queue.insert(0 if urgent else len(self._queue), job)
        self._n_unfinished += 1

    def finished(self) -> Iterator[tuple[Any, Any]]:
        """Yield each job's key with its result or a `Failure`. More may be submitted meanwhile."""
        deaths = Counter[Any]()
        put_off = deque[Job]()  # a last attempt runs alone, in case others took the memory
        while self._n_unfinished:
            if self._n_unfinished == len(put_off):
                self._queue.append(put_off.popleft())
            for job, outcome in self._step():
                if isinstance(outcome, _Death):
                    deaths[job.key] += 1
                    if attempts_left := ATTEMPTS - deaths[job.key]:
                        (put_off if attempts_left == 1 else self._queue).appendleft(job)
                        continue
                    cause = f"its worker died {ATTEMPTS} times{outcome.detail}"
                    outcome = Failure(f"{cause}. It may have run out of memory.")
                self._n_unfinished -= 1
                yield job.key, outcome

    @abstractmethod
    def _step(self) -> Iterator[tuple[Job, Any]]:
        """Give each idle worker a job, wait for news, and yield the jobs that have ended."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever is still running."""


def open_workers(n_jobs: int, scheduler: str | None, *, may_fork: bool) -> Workers:
    """Jobs that run the user's code may not be forked, as any library may have threads."""
    if scheduler is not None:
        return _Cluster(scheduler)
    return _Processes(n_jobs, may_fork) if n_jobs > 1 else _Serial()


class _Serial(Workers):
    def _step(self) -> Iterator[tuple[Job, Any]]:
        job = self._queue.popleft()
        yield job, job.function(job.shared, None)


@dataclass
class _Process:
    process: Any
    shared: Hashable = None
    job: Job | None = None


class _Processes(Workers):
    """Local processes, which share the cores. One that dies is replaced."""

    def __init__(self, n_jobs: int, may_fork: bool) -> None:
        super().__init__()
        self._n_jobs, self._may_fork = n_jobs, may_fork
        self._workers: dict[Any, _Process] = {}  # by our end of the pipe
        self._lifeline = multiprocessing.Pipe(duplex=False)  # it breaks when this process ends
        self._pickled = lru_cache(maxsize=1)(pickle.dumps)

    def _step(self) -> Iterator[tuple[Job, Any]]:
        self._hand_out()
        ready: list[Any] = wait(list(self._workers))
        for pipe in ready:
            worker = self._workers[pipe]
            job, worker.job = worker.job, None
            try:
                outcome = pipe.recv()
            except (EOFError, OSError):
                outcome = _Death(f", last with status {self._stop(pipe)}")
            if job is not None:
                yield job, outcome

    def close(self) -> None:
        for pipe in list(self._workers):
            self._stop(pipe)
        for end in self._lifeline:
            end.close()

    def _hand_out(self) -> None:
        idle = [pipe for pipe, worker in self._workers.items() if worker.job is None]
        while len(idle) < len(self._queue) and len(self._workers) < self._n_jobs:
            idle.append(self._start())
        for pipe in idle[: len(self._queue)]:
            worker, job = self._workers[pipe], self._queue.popleft()
            pickled = None if job.shared == worker.shared else self._pickled(job.shared)
            worker.job, worker.shared = job, job.shared
            with suppress(OSError):  # a dead worker shows when its pipe is read
                pipe.send((job.function, pickled))

    def _start(self) -> Any:
        """A fork starts at once, and a new Python in a second."""
        from joblib.externals.loky import backend  # which needs no `if __name__` guard

        forks = self._may_fork and _is_safe_to_fork()
        context = multiprocessing.get_context("fork") if forks else backend.get_context("loky")
        ours, theirs = multiprocessing.Pipe()
        arguments = theirs, *self._lifeline, _share_of_cores(self._n_jobs)
        process = context.Process(target=_serve, args=arguments)
        process.start()
        theirs.close()
        self._workers[ours] = _Process(process)
        return ours

    def _stop(self, pipe: Any) -> int:
        process = self._workers.pop(pipe).process
        if process.is_alive():  # loky's processes cannot `kill`, and Windows has no SIGKILL
            os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        process.join()
        pipe.close()
        return process.exitcode


def _is_safe_to_fork() -> bool:
    has_threads = threading.active_count() > 1 or not sys.modules.keys().isdisjoint(_THREADED)
    return sys.platform == "linux" and not has_threads


def _share_of_cores(n_workers: int) -> int:
    return max(1, thread_count(-1) // n_workers)


def _serve(pipe: Any, lifeline: Any, parents_end: Any, threads: int) -> None:
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops us
    parents_end.close()
    threading.Thread(target=_exit_with_parent, args=[lifeline], daemon=True).start()
    threadpool_limits(threads)
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))  # for libraries yet to load
    with suppress(EOFError, ConnectionError):
        while True:
            function, pickled = pipe.recv()
            if pickled is not None:
                shared, pickled = pickle.loads(pickled), None
            pipe.send(function(shared, threads))


def _exit_with_parent(lifeline: Any) -> None:
    """A parent that is killed outright cannot stop its workers."""
    wait([lifeline])
    os._exit(1)


class _Cluster(Workers):
    """Dask blames a death on all the tasks that the worker held, and moves them on together.

    So a job is submitted only when a worker is idle, and no other worker may take it.
    """

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address, self._client = address, dask.connect(address)
        self._pickled: dict[Hashable, Any] = {}  # a future for each shared object
        self._held: dict[str, tuple[Hashable, Any]] = {}  # each worker's, with its future
        self._running: dict[str, tuple[Job, Any]] = {}  # each worker's job, with its future
        self._news = threading.Event()
        if not self._client.nthreads():
            dask.announce_waiting(address)

    def _step(self) -> Iterator[tuple[Job, Any]]:
        lost = (
            f"lost the Dask scheduler at {self._address}. What is finished is kept: run the same "
            "command again to go on."
        )
        with dask.connected(self._client, lost):
            workers = list(self._client.nthreads())
            self._hand_out(workers)
            self._news.wait(_POLL_SECONDS)
            self._news.clear()
            for worker, (job, future) in list(self._running.items()):
                if future.done() or worker not in workers:
                    del self._running[worker]
                    outcome = self._outcome(future, worker)
                    if isinstance(outcome, _Death):
                        del self._held[worker]
                    yield job, outcome

    def close(self) -> None:
        self._client.close()

    def _hand_out(self, workers: list[str]) -> None:
        idle = [worker for worker in workers if worker not in self._running][: len(self._queue)]
        if new := [worker for worker in idle if worker not in self._held]:
            dask.check_versions(self._client, new)
        hosts = Counter(map(_host, workers))
        for worker in idle:
            job = self._queue.popleft()
            arguments = job.function, self._copy_on(worker, job.shared), hosts[_host(worker)]
            future = self._client.submit(_call, *arguments, pure=False, workers=[worker])
            future.add_done_callback(lambda _: self._news.set())
            self._running[worker] = job, future

    def _copy_on(self, worker: str, shared: Hashable) -> Any:
        """The result of a task of that worker's own, as Dask drops a replica between jobs."""
        submit = self._client.submit
        if shared not in self._pickled:
            with dask.large_tasks_allowed():  # unlike scattered data, a task outlives its worker
                self._pickled[shared] = submit(bytes, pickle.dumps(shared), pure=False)
        if worker not in self._held or self._held[worker][0] != shared:
            copy = submit(pickle.loads, self._pickled[shared], pure=False, workers=[worker])
            self._held[worker] = shared, copy
        return self._held[worker][1]

    def _outcome(self, future: Any, worker: str) -> Any:
        """The worker may die even after the job is done, before it has handed over the result."""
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
            if not isinstance(error, KilledWorker):
                return Failure(f"{type(error).__name__}: {error}")
            break
        future.cancel()
        self._pickled = {k: task for k, task in self._pickled.items() if task.status != "error"}
        return _Death()


def _host(address: str) -> str:
    return address.rpartition(":")[0]


def _call(function: Callable[[Any, int], Any], shared: Any, workers_on_host: int) -> Any:
    return function(shared, _share_of_cores(workers_on_host))
