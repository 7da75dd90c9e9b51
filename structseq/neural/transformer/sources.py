"""Where an encoder's files are, and which they are. Nothing here needs PyTorch."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from structseq._util.checks import check_integer
from structseq._util.errors import InputError, InputTypeError, MissingExtraError, warn_of_data
from structseq._util.files import PathLike, atomic_write
from structseq.storage import Stored

# The files that transformers reads: settings, vocabularies and weights.
_SUFFIXES = ".json", ".txt", ".model", ".safetensors"
_ALIAS = re.compile(r"([^/\\]*)@[0-9a-f]{12}")


@dataclass(frozen=True, eq=False, kw_only=True)
class PackedNetwork(Stored):
    """An encoder as plain data. The last four fields are those of a `SubwordTokenizer`."""

    config: str  # JSON, as transformers writes it
    weights: dict[str, np.ndarray]
    tokenizer: str  # JSON, as tokenizers writes it
    window: int
    padding: int
    unknown: int
    by_offsets: bool = False

    def _check(self) -> None:
        check_integer("window", self.window, low=4)
        check_integer("padding", self.padding, low=0)
        check_integer("unknown", self.unknown, low=0)


class EncoderSource(NamedTuple):
    """A folder, or else a name on the hub with one of its commits."""

    name: str
    commit: str | None = None


def check_source(name: object, revision: object) -> None:
    if not isinstance(name, str | os.PathLike) or not os.fspath(name):
        raise InputTypeError(
            f"name must be a folder, or a name such as 'FacebookAI/roberta-base'; got {name!r:.60}"
        )
    if not isinstance(revision, str | None):
        raise InputTypeError(f"revision must be a branch, a tag or a commit; got {revision!r:.60}")


def locate(
    name: PathLike, revision: str | None = None, exists: Callable[[str], bool] = os.path.isdir
) -> EncoderSource:
    """The folder that the name stands for, or a copy in STRUCTSEQ_ENCODERS, or else the hub."""
    name = os.path.expanduser(name)
    alias = _ALIAS.fullmatch(name)
    last_part = alias[1] if alias else Path(name).name
    folders = [name]
    if alias and _note_of(name).is_file():
        folders.append(os.fsdecode(_note_of(name).read_bytes()))
    if copies := os.environ.get("STRUCTSEQ_ENCODERS"):
        folders.append(os.path.join(copies, last_part))
    if alias:
        folders.append(last_part)
    for folder in filter(exists, folders):
        return EncoderSource(os.path.abspath(folder))
    if alias or os.path.isabs(name) or name.startswith(os.curdir):
        missing = last_part if alias else name
        raise InputError(f"cannot load the encoder {missing!r}: no folder has that name.")
    return EncoderSource(name, _commit_on_hub(name, revision))


def as_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """An estimator's arguments as a file holds them: without the paths of this machine."""
    stored = parameters | {"name": name_for_file(parameters["name"])}
    if os.path.isabs(parameters.get("cache") or ""):
        stored["cache"] = None
    return stored


def fingerprint_of_files(name: PathLike, revision: str | None = None) -> str:
    """A digest that changes with an encoder's weights, its tokenizer's settings or its revision.

    It loads nothing. A hub's commit stands for all its files, and a folder's are each read once.
    """
    source = locate(name, revision, exists=os.path.exists)  # word vectors may be one file
    parts = source.commit or [(file.name, _digest(file, at)) for file, at in file_stamps(source)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def file_stamps(source: EncoderSource) -> tuple[tuple[Path, tuple[int, ...]], ...]:
    """A folder's files, each with numbers that change when it does."""
    if source.commit is not None:
        return ()
    path = Path(source.name)
    files = [path] if path.is_file() else sorted(f for f in path.iterdir() if f.suffix in _SUFFIXES)
    found = {file: file.stat() for file in files if file.is_file()}
    return tuple((file, (s.st_size, s.st_mtime_ns, s.st_ctime_ns)) for file, s in found.items())


def name_for_file(name: PathLike) -> str:
    """The name as a model's file holds it: an absolute path becomes an alias, such as `bert@0f...`.

    The path itself goes into a note on this machine, by which `locate` finds the folder again.
    """
    if not os.path.isabs(name):
        return os.fspath(name)
    folder = Path(os.path.abspath(name))
    alias = f"{folder.name}@{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    try:
        _note_of(alias).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(_note_of(alias)) as file:
            file.write(bytes(folder))
    except OSError as error:  # no reason to lose a trained model
        warn_of_data(
            f"cannot note where the encoder is ({error}). To use this model, set "
            f"STRUCTSEQ_ENCODERS={folder.parent}"
        )
    return alias


def _note_of(alias: str) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "structseq", "encoders", alias)


def _commit_on_hub(name: str, revision: str | None) -> str:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise MissingExtraError(
            f"{name!r} is no file or folder, and the hub needs huggingface_hub ({error}). Install "
            "it with: pip install 'structseq[vectors]', or 'structseq[transformers]' for an encoder"
        ) from error
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception as error:  # of the hub's library, or of whichever HTTP library it uses
        wanted = repr(name) if revision is None else f"{name!r} at the revision {revision!r}"
        raise InputError(
            f"cannot load the encoder {wanted}: {first_line(error)}. No folder has that name. "
            "Check the spelling, and that the hub can be reached."
        ) from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


@lru_cache(maxsize=256)
def _digest(file: Path, _stamp: object) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
