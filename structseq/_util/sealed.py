"""Stored pieces of work, each with a digest that covers its contents and its key.

A piece that is missing, damaged or filed under another key reads as None, and is computed again.
"""

import hashlib
import os
import pickle
from pathlib import Path

from structseq._util.files import atomic_write

_DIGEST_BYTES = hashlib.sha256().digest_size


def seal(key: str, contents: bytes) -> bytes:
    """What to store. The key names all that the contents were computed from."""
    return _digest(key, contents) + contents


def unseal(key: str, stored: bytes) -> bytes | None:
    """The contents, if they are whole and were sealed under this key."""
    digest, contents = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return contents if digest == _digest(key, contents) else None


def write_sealed(path: Path, key: str, contents: bytes | memoryview) -> None:
    """`seal` into a file, which is replaced in one step."""
    with atomic_write(path) as file:
        file.write(_digest(key, contents))
        file.write(contents)


def read_sealed(path: Path, key: str) -> bytes | None:
    """`unseal` a file, which may be missing."""
    try:
        return unseal(key, path.read_bytes())
    except FileNotFoundError:
        return None


def _digest(key: str, contents: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(hashlib.sha256(key.encode(errors="surrogatepass")).digest())
    digest.update(contents)
    return digest.digest()


def hash_of(given: object, loaded: object) -> "hashlib._Hash":
    """The start of a key: the hash of the file if `given` names one, and else of `loaded`."""
    if isinstance(given, str | os.PathLike):
        with open(given, "rb") as file:
            return hashlib.file_digest(file, "sha256")
    return hashlib.sha256(pickle.dumps(loaded))
