"""Vectors that are kept, so that a search over models embeds its corpus once."""

import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from structseq._util.errors import InputError
from structseq._util.sealed import seal, unseal

Vectors = dict[bytes, bytes]  # from the digest of a sequence and its encoder, to its vectors
Result = TypeVar("Result")

_LEAST_BYTES = 2**26
_LOCK_SECONDS = 600
_SIGNS_OF_DAMAGE = "SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"  # the last, of its schema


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
    """A database in a folder, which processes share and which outlasts them. It only grows.

    A damaged row is not found, and a damaged database is started again.
    """

    def __init__(self, folder: str, name: str = "vectors") -> None:
        self.path = Path(folder).expanduser() / f"{name}.sqlite"

    def find(self, keys: Collection[bytes]) -> Vectors:
        def select(database: sqlite3.Connection) -> Vectors:
            query = "SELECT CAST(data AS BLOB) FROM vectors WHERE key = ?"
            rows = ((key, row[0]) for key in keys for row in database.execute(query, [key]))
            whole = ((key, unseal(key.hex(), stored or b"")) for key, stored in rows)
            return {key: vectors for key, vectors in whole if vectors is not None}

        return self._run(select)

    def keep(self, batch: Vectors) -> None:
        def insert(database: sqlite3.Connection) -> None:
            rows = ((key, seal(key.hex(), vectors)) for key, vectors in batch.items())
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

        self._run(insert)

    def _run(
        self, work: Callable[[sqlite3.Connection], Result], may_restart: bool = True
    ) -> Result:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, _LOCK_SECONDS)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, data)")
                return work(database)
        except sqlite3.Error as error:
            if not (may_restart and error.sqlite_errorname.startswith(_SIGNS_OF_DAMAGE)):
                raise InputError(
                    f"cannot use the cache {self.path}: {error}. Name another folder."
                ) from error
        self.path.unlink(missing_ok=True)
        return self._run(work, may_restart=False)
