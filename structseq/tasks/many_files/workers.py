"""Where the files are answered: in this process, in several, or on a Dask cluster."""

import multiprocessing
import os
import pickle
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

from structseq._util import dask
from structseq._util.errors import Style, UserError, collecting_warnings, spelling
from structseq._util.files import atomic_write
from structseq._util.memory import seldom_collecting
from structseq.tasks.base import Model
from structseq.tasks.inputs import open_data
from structseq.tasks.many_files.folder import Pair
from structseq.tasks.many_files.jobs import Job
from structseq.tasks.options import Options

_KILLED = "{}: each process that worked on it was killed, perhaps for lack of memory."
_IDLE_SECONDS = 10  # after which a worker ends, as it must if its parent was killed
_THREADED = "torch", "tensorflow", "jax", "pyarrow", "tokenizers"  # with threads Python cannot see
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class FileResult(NamedTuple):
    """What became of one file. With a `fault`, it has no output."""

    pair: Pair
    fault: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Work:
    """All that a worker needs, which it gets once. `style` is how its messages spell options."""

    job: Job
    model: Model
    options: Options
    style: Style

    def answer(self, pair: Pair) -> FileResult:
        fault = None
        with spelling(self.style), collecting_warnings() as warnings, seldom_collecting():
            try:
                with (
                    open_data(pair.input, self.options) as source,
                    atomic_write(pair.output) as out,
                ):
                    self.job.write(self.model, source, self.options, out)
            except (UserError, OSError) as error:
                fault = str(error) if pair.input in str(error) else f"{pair.input}: {error}"
            except MemoryError:
                fault = f"{pair.input}: out of memory"
            except Exception as error:  # whatever one file sets off, the others go on
                fault = f"{pair.input}: {error!r:.300}. Run it without --out for the details."
        return FileResult(pair, fault, tuple(warnings))


def in_processes(work: Work, pairs: list[Pair], n_jobs: int) -> Iterator[FileResult]:
    """If a process is killed, the files that were in hand are tried again, one at a time."""
    waiting = deque(pairs)
    while waiting:
        in_hand = yield from _until_killed(work, waiting, min(n_jobs, len(waiting)))
        suspects = deque(in_hand)
        while suspects:
            for pair in (yield from _until_killed(work, suspects, 1)):
                yield FileResult(pair, _KILLED.format(pair.input))


def _until_killed(
    work: Work, waiting: deque[Pair], n_jobs: int
) -> Generator[FileResult, None, list[Pair]]:
    """Answer the waiting files. If a process dies, return those that were not finished."""
    from joblib.externals.loky import ProcessPoolExecutor  # which needs no `if __name__` guard

    in_hand: dict[Future[FileResult], Pair] = {}
    start = {"initializer": _receive, "initargs": (pickle.dumps(work),), "env": _ONE_THREAD}
    pool = ProcessPoolExecutor(n_jobs, timeout=_IDLE_SECONDS, context=_quickest_start(), **start)
    try:
        while waiting or in_hand:
            while waiting and len(in_hand) < n_jobs:
                future = pool.submit(_answer_here, waiting[0])
                in_hand[future] = waiting.popleft()
            for future in wait(in_hand, return_when=FIRST_COMPLETED).done:
                yield future.result()
                del in_hand[future]
    except BrokenExecutor:
        pass
    finally:
        pool.shutdown(kill_workers=bool(in_hand))
    return list(in_hand.values())


def _quickest_start() -> Any:
    """A fork starts at once, and a new Python in a second. Only a lone thread is safe to fork."""
    has_threads = threading.active_count() > 1 or not sys.modules.keys().isdisjoint(_THREADED)
    return (
        multiprocessing.get_context("fork") if sys.platform == "linux" and not has_threads else None
    )


_received: list[Work] = []  # in a worker process


def _receive(pickled: bytes) -> None:
    os.environ.update(_ONE_THREAD)  # for the libraries that a fork has yet to load
    _received.append(pickle.loads(pickled))


def _answer_here(pair: Pair) -> FileResult:
    return _received[0].answer(pair)


def on_cluster(work: Work, pairs: list[Pair], address: str) -> Iterator[FileResult]:
    """The work is one task's result, which Dask copies to each worker and makes again if lost."""
    with dask.connect(address) as client, dask.large_tasks_allowed():
        import distributed

        if not client.nthreads():
            dask.announce_waiting(address)
        lost = f"the scheduler at {address} was lost. Run this again to do the remaining files."
        with dask.connected(client, lost):
            shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
            in_hand = {
                client.submit(_answer_there, shared, *map(os.path.abspath, pair), pure=False): pair
                for pair in pairs
            }
            for future in distributed.as_completed(list(in_hand), loop=client.loop):
                pair = in_hand.pop(future)
                try:
                    outcome = future.result()._replace(pair=pair)
                except distributed.KilledWorker:
                    outcome = FileResult(pair, _KILLED.format(pair.input))
                if outcome.fault is None and not os.path.exists(pair.output):
                    fault = f"{pair.output} was written on a worker whose files are not these."
                    outcome = outcome._replace(fault=fault)
                yield outcome


def _answer_there(work: Work, input: str, output: str) -> FileResult:
    return work.answer(Pair(input, output))
