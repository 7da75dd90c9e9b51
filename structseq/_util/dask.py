"""Using a Dask cluster that someone has already started."""

import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

from structseq import __version__
from structseq._util.errors import InputError, MissingExtraError
from structseq._util.text import notify

_CONNECT_SECONDS = 3
_POLL_SECONDS = 0.2


def connect(address: str) -> Any:
    """A client, which is not made Dask's default one."""
    try:
        import distributed
    except ImportError:
        raise MissingExtraError(
            "a scheduler needs Dask: pip install 'structseq[cluster]'"
        ) from None
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"cannot reach a Dask scheduler at {address} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None


@contextmanager
def connected(client: Any, message: str) -> Iterator[None]:
    """Turn whatever a client raises when its scheduler has gone into one error."""
    try:
        yield
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | OSError):
            raise
        raise ConnectionError(message) from None


def large_tasks_allowed() -> Any:
    """A context in which Dask does not warn of a task that holds over 10 MB."""
    import dask

    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})


def announce_waiting(address: str) -> None:
    notify(f"The cluster has no workers yet. Waiting for `dask worker {address}`.")


def wait_for_workers(client: Any, address: str) -> dict[str, int]:
    """Each worker's number of threads, once there is a worker."""
    if not (threads := client.nthreads()):
        announce_waiting(address)
    while not threads:
        time.sleep(_POLL_SECONDS)
        threads = client.nthreads()
    return threads


def check_versions(client: Any, workers: list[str]) -> None:
    """Refuse workers whose structseq is not this one."""
    for worker, version in ask(client, workers, "structseq:__version__").items():
        if version != __version__:
            has = f"structseq {version}" if isinstance(version, str) else "no structseq"
            raise InputError(f"the worker {worker} has {has}. Install {__version__} on it.")


def ask(client: Any, workers: list[str], name: str) -> dict[str, Any]:
    """The value of a name on each worker that is still there, or the error of importing it."""
    answers = client.run(resolve_name, name, workers=workers, on_error="return")
    return {at: answer for at, answer in answers.items() if not isinstance(answer, OSError)}
