"""The output folder: one file for each finished trial, named by the trial's key."""

import hashlib
import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from structseq._util.files import atomic_write
from structseq._util.text import notify
from structseq.experiment.trials.trial import TrialResult
from structseq.tasks.base import Record

KEEPABLE = {"models": ".model", "predictions": ".json"}


class Store:
    """Records of trials, and the models and predictions kept beside them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.checkpoints = folder / "checkpoints"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system releases the lock if the process dies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            notify(f"Another run is using {self.folder}. Waiting for it to end.")
            lock.acquire()
        try:
            for folder in ("", "trials", "tables", *KEEPABLE):
                for draft in (self.folder / folder).glob(f".{'[0-9a-f]' * 32}.part"):
                    draft.unlink()  # left by a run that was killed while writing
            yield
        finally:
            lock.release()

    def drop_checkpoints(self) -> None:
        for folder in self.checkpoints.glob("[0-9a-f]" * 24):  # a trial's key
            shutil.rmtree(folder, ignore_errors=True)

    def read(self, key: str, keep: Collection[str] = ()) -> Record | None:
        """A trial's record, or None if it is missing, damaged or lacks a file to keep."""
        try:
            stored = json.loads((self.folder / "trials" / f"{key}.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        if not isinstance(stored, dict) or stored.pop("digest", None) != _digest(key, stored):
            return None
        files = {kind: _kept(kind, key) for kind in stored["files"]}
        stored["files"] = {k: name for k, name in files.items() if (self.folder / name).exists()}
        return stored if stored["files"].keys() >= set(keep) else None

    def write(self, key: str, outcome: TrialResult) -> Record:
        """Store a finished trial. Its record goes last, so that it vouches for the rest."""
        files = {kind: _kept(kind, key) for kind in outcome.files}
        for kind, name in files.items():
            write_file(self.folder / name, outcome.files[kind])
        earlier = self.read(key) or {"files": {}}
        record = {"key": key, **outcome.record, "files": earlier["files"] | files}
        sealed = record | {"digest": _digest(key, record)}
        write_file(self.folder / "trials" / f"{key}.json", json.dumps(sealed).encode())
        shutil.rmtree(self.checkpoints / key, ignore_errors=True)
        return record


def write_file(path: Path, contents: bytes) -> None:
    """Replace a file at once. On a full disk the earlier one stays as it was."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(contents)
    except OSError as error:
        raise OSError(
            f"cannot write {path}: {error.strerror or error}. What was stored before is intact: "
            "put this right and run the same command again."
        ) from error


def _digest(key: str, record: Record) -> str:
    """It goes inside the record, which so stays a JSON file."""
    return hashlib.sha256(json.dumps([key, record]).encode()).hexdigest()


def _kept(kind: str, key: str) -> str:
    return f"{kind}/{key}{KEEPABLE[kind]}"
