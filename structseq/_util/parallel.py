"""Running kernels that release the GIL on several threads."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from structseq._util.checks import check_integer
from structseq._util.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 256


def thread_count(n_jobs: int | None) -> int:
    """How many threads `n_jobs` asks for. As in scikit-learn, -1 is every core and None is one."""
    if n_jobs is None:
        return 1
    check_integer("n_jobs", n_jobs, low=-_MAX_THREADS)
    if n_jobs == 0:
        raise InputError("n_jobs=0 is not valid: give a number of threads, or -1 for every core")
    if n_jobs < 0:
        n_jobs = max(1, _cores() + 1 + n_jobs)
    return min(int(n_jobs), _MAX_THREADS)


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """`[function(item) for item in items]`, with the calling thread as one of the workers.

    An error or Ctrl-C is raised as soon as the items in hand are done.
    """
    if len(items) <= 1 or thread_count(n_jobs) == 1:
        return [function(item) for item in items]
    n_helpers = min(thread_count(n_jobs), len(items)) - 1
    results: list[Any] = [None] * len(items)
    queue = iter(range(len(items)))
    stopped = threading.Event()

    def work() -> None:
        try:
            for index in queue:
                if stopped.is_set():
                    return
                results[index] = function(items[index])
        except BaseException:
            stopped.set()
            raise

    pool = _pool(os.getpid(), flushes_to_zero=sys.float_info.min / 2 == 0)
    helpers = [pool.submit(work) for _ in range(n_helpers)]
    try:
        work()
    finally:
        helpers = [helper for helper in helpers if not helper.cancel()]
        for helper in helpers:
            helper.exception()  # waits
    for helper in helpers:
        helper.result()
    return results


class _BlasLimit:
    """BLAS's thread count is the whole process's, so jobs that overlap must share one limit."""

    def __init__(self) -> None:
        self._lock, self._n_holders = threading.Lock(), 0
        self._original: list[dict[str, Any]] = []  # each library's count before the first job

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._n_holders == 0:
                self._original = _blas().info()
            _set_blas_threads(1)
            self._n_holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_holders -= 1
                if self._n_holders == 0:
                    _set_blas_threads(self._original)


# Keeps BLAS from competing with our threads, and its sums from depending on theirs.
one_blas_thread = _BlasLimit()


def _set_blas_threads(limits: int | list[dict[str, Any]]) -> None:
    _blas().limit(limits=limits)
    # threadpoolctl ignores all other threads until the one that set a limit has left a block.
    with _blas().limit():
        pass


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


@cache
def _pool(process: int, flushes_to_zero: bool) -> "ThreadPoolExecutor":
    """One for each process, since threads do not survive a fork, and for each way of rounding.

    TensorFlow's threads round tiny numbers to zero, and so does any thread that they start.
    """
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="structseq")
