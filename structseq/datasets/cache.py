"""The folder of benchmark files: a file is downloaded once, and checked each time it is used."""

import hashlib
import os
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from structseq._util.checks import check_choice
from structseq.datasets import sources

_TIMEOUT_SECONDS = 30


def data_home() -> Path:
    """The folder that `STRUCTSEQ_DATA` names, or else the user's cache folder."""
    if folder := os.environ.get("STRUCTSEQ_DATA"):
        return Path(folder).expanduser()
    import pooch

    return pooch.os_cache("structseq")


def fetch(name: str) -> Path:
    """The path of a file such as "cora/tagged_references.txt", downloaded if missing or damaged."""
    check_choice("name", name, sources.SHA256)
    path, sha256 = data_home() / name, sources.SHA256[name]
    if path.is_file() and sha256 in (None, hashlib.sha256(path.read_bytes()).hexdigest()):
        return path
    import pooch

    folder = max((each for each in sources.FOLDERS if name.startswith(f"{each}/")), key=len)
    origin, rest = sources.FOLDERS.get(name, sources.FOLDERS[folder]), name[len(folder) + 1 :]
    url = urljoin(sources.HOST, origin + sources.PATHS.get(name, rest))
    try:
        # pooch moves a download into place only once it is whole and its hash is right.
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        state = "does not match its SHA-256" if path.is_file() else "is missing"
        raise OSError(
            f"{path} {state}, and downloading {url} failed ({_reason(error)}). Put a copy there, "
            "or set STRUCTSEQ_DATA to a folder that has one."
        ) from error
    return path


def file_or_named(data: Any) -> Any:
    """The training file of the data set with this name, unless a file or a folder has it."""
    if isinstance(data, str) and data in sources.TRAINING_FILES and not os.path.lexists(data):
        return fetch(sources.TRAINING_FILES[data])
    return data


def _reason(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP status {response.status_code}"
    if "SHA256" in str(error):
        return "what came has the wrong SHA-256"
    return getattr(error, "strerror", None) or type(error).__name__
