"""Vectors that are kept, so that a search over models embeds its corpus once."""

import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from structseq._util.errors import InputError

Vectors = dict[bytes, bytes]  # from the digest of a sequence and its encoder, to its vectors

_LEAST_BYTES = 2**26
_LOCK_SECONDS = 600


class MemoryCache:
    """The vectors that were used last. It holds twice the largest batch, so it grows with the job.

    That is room for a training set beside its validation and test sets.
    """

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        self._size, self._capacity = 0, _LEAST_BYTES
        self._lock = threading.Lock()

    def find(self, keys: Collection[bytes]) -> Vectors:
        with self._lock:
            return {key: self._entries[key] for key in keys if key in self._entries}

    def keep(self, batch: Vectors) -> None:
        with self._lock:
            self._capacity = max(self._capacity, 2 * sum(map(len, batch.values())))
            for key, vectors in batch.items():
                self._size += len(vectors) - len(self._entries.pop(key, b""))
                self._entries[key] = vectors
            while self._size > self._capacity:
                _, oldest = self._entries.popitem(last=False)
                self._size -= len(oldest)


class FolderCache:
    """A database in a folder, which processes share and which outlasts them. It only grows."""

    def __init__(self, folder: str) -> None:
        self._path = Path(folder).expanduser() / "vectors.sqlite"

    def find(self, keys: Collection[bytes]) -> Vectors:
        found: Vectors = {}
        with self._transaction() as database:
            for key in keys:
                found.update(database.execute("SELECT key, data FROM vectors WHERE key = ?", [key]))
        return found

    def keep(self, batch: Vectors) -> None:
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", batch.items())

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, _LOCK_SECONDS)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, data)")
                yield database
        except sqlite3.Error as error:
            raise InputError(
                f"cannot use the cache {self._path}: {error}. Delete it, or name another folder."
            ) from error
