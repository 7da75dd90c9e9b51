"""Where the files are answered: in this process, in several, or on a Dask cluster."""

import multiprocessing
import os
import pickle
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from functools import partial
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

_IDLE_SECONDS = 10  # after which a worker ends, as it must if its parent was killed
_THREADED = "torch", "tensorflow", "jax", "pyarrow", "tokenizers"  # with threads Python cannot see
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class FileResult(NamedTuple):
    """What became of one file. With a `fault`, it has no output."""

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
        return FileResult(fault, tuple(warnings))


# It answers files that it takes from a queue, and returns those whose worker died.
Attempt = Generator[FileResult, None, list[Pair]]


def in_processes(work: Work, pairs: list[Pair], n_jobs: int) -> Iterator[FileResult]:
    return _despite_deaths(partial(_attempt_in_processes, work, n_jobs), pairs)


def on_cluster(work: Work, pairs: list[Pair], address: str) -> Iterator[FileResult]:
    """The work is one task's result, which Dask copies to each worker and makes again if lost."""
    lost = f"the scheduler at {address} was lost. Run this again to do the remaining files."
    with dask.connect(address) as client, dask.large_tasks_allowed(), dask.connected(client, lost):
        dask.check_versions(client, list(dask.wait_for_workers(client, address)))
        shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
        yield from _despite_deaths(partial(_attempt_on_cluster, client, shared), pairs)


def _despite_deaths(
    attempt: Callable[[deque[Pair]], Attempt], pairs: list[Pair]
) -> Iterator[FileResult]:
    """One worker's death fails other files than the one that caused it, so each is tried alone."""
    waiting = deque(pairs)
    while waiting:
        suspects = yield from attempt(waiting)
        for pair in suspects:
            if (yield from attempt(deque([pair]))):
                cause = "each process that worked on it was killed, perhaps for lack of memory"
                yield FileResult(f"{pair.input}: {cause}.")


def _attempt_in_processes(work: Work, n_jobs: int, waiting: deque[Pair]) -> Attempt:
    """It ends at the first death, which breaks the whole pool."""
    from joblib.externals.loky import ProcessPoolExecutor  # which needs no `if __name__` guard

    n_jobs = min(n_jobs, len(waiting))
    in_hand: dict[Future[FileResult], Pair] = {}
    pool = ProcessPoolExecutor(
        n_jobs,
        timeout=_IDLE_SECONDS,
        context=_quickest_start(),
        initializer=_receive,
        initargs=(pickle.dumps(work),),
        env=_ONE_THREAD,
    )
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


def _attempt_on_cluster(client: Any, work: Any, waiting: deque[Pair]) -> Attempt:
    """Dask moves a dead worker's tasks on together, and gives up on them after a few deaths."""
    import distributed

    in_hand = {
        client.submit(_answer_there, work, *map(os.path.abspath, pair), pure=False): pair
        for pair in waiting
    }
    waiting.clear()
    suspects = []
    for future in distributed.as_completed(list(in_hand), loop=client.loop):
        pair = in_hand.pop(future)
        try:
            result = future.result()
        except distributed.KilledWorker:
            suspects.append(pair)
            continue
        if result.fault is None and not os.path.exists(pair.output):
            fault = f"{pair.output} was written on a worker that does not share this folder."
            result = result._replace(fault=fault)
        yield result
    return suspects


def _answer_there(work: Work, input: str, output: str) -> FileResult:
    return work.answer(Pair(input, output))
