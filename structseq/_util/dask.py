"""Connecting to a Dask scheduler that someone has already started."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from structseq._util.errors import MissingExtraError
from structseq._util.text import notify

_CONNECT_SECONDS = 3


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
