"""Writing a file so that a failure leaves the earlier one intact."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only once it is whole and on disk.

    An earlier file's permissions are kept. A pipe or a device is written to, and never replaced.
    """
    write = _write_through if is_stream(Path(path)) else _write_and_replace
    try:
        with write(path) as file:
            yield file
    except OSError as error:
        if error.errno is None or isinstance(error, BrokenPipeError):
            raise
        # The system's message names the draft, or no file at all.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def needing_room(what: str, remedy: str) -> Iterator[None]:
    """If the disk fills up, say what was being written, and what else can be done."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        full = OSError(f"there is no room for {what} ({error.strerror}). Free space, or {remedy}.")
        full.errno = error.errno
        raise full from None


def remove_drafts(folder: Path) -> None:
    """Remove what `atomic_write` has left there in processes that were killed."""
    for draft in folder.glob(f".{'[0-9a-f]' * 32}.part"):
        draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Whether this is a pipe, a device or a socket."""
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def _write_and_replace(path: PathLike) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    draft = target.with_name(f".{os.urandom(16).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _write_through(path: PathLike) -> Iterator[BinaryIO]:
    if Path(path).is_block_device():
        raise OSError(f"cannot write {path}: it is a disk")
    import tempfile

    with tempfile.TemporaryFile() as draft:  # writers may seek, which a pipe cannot
        yield draft
        draft.seek(0)
        with open(path, "wb") as stream:
            shutil.copyfileobj(draft, stream)
