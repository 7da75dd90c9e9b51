"""The folder of outputs: their names, and which of them an earlier run has finished."""

import glob
import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike, atomic_write, remove_drafts
from structseq.tasks.inputs import as_inputs

_MANIFEST = ".structseq.json"
# Not ".parquet", which is a usual name for a folder of such files.
_FILE_SUFFIXES = ".jsonl", ".json", ".csv", ".tsv", ".txt", ".conll", ".conllu", ".xlsx", ".bib"


class Pair(NamedTuple):
    input: str
    output: str


class _Input(NamedTuple):
    """What an output was made from. `reading` has the options that say how the file is read."""

    path: str
    stamp: list[int] | None
    reading: list[Any]


class OutputFolder:
    """Its manifest records the work that it is for, and the input behind each output.

    An output appears only once it is whole. So one that exists, and whose input is as recorded,
    is done; and one that exists without being recorded is somebody else's file.

    Args:
        fingerprint: Of the model and the options. The answers of two never share a folder.
    """

    def __init__(self, path: PathLike, fingerprint: str) -> None:
        self.path, self._fingerprint = Path(path), fingerprint
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{path} is a file, and --out must name a folder")
        if self.path.suffix in _FILE_SUFFIXES and not self.path.exists():
            raise InputError(
                f"--out names a folder, and {path} looks like a file. For one file, leave out "
                f"--out, and save what is printed with > {path}."
            )
        self._inputs = self._read_manifest()

    def plan(
        self, data: Any, suffix: Callable[[str], str], reading: list[Any]
    ) -> tuple[list[Pair], list[Pair]]:
        """The outputs that are missing, and those that are done. Stale ones are deleted."""
        inputs, root = _files_and_root(data)
        ours = {os.path.realpath(self.path / name) for name in self._inputs}
        inputs = [path for path in inputs if os.path.realpath(path) not in ours]
        if not inputs:
            raise InputError(f"the files are all outputs in {self.path}. Name their inputs.")
        named = dict(zip(_output_names(inputs, root, suffix), inputs, strict=True))
        for name, path in named.items():
            if os.path.lexists(self.path / name):
                self._check_replaceable(name, path)
        missing, done = list[Pair](), list[Pair]()
        for name, path in named.items():
            output, now = self.path / name, _Input(self._relative(path), _stamp(path), reading)
            if name not in self._inputs or self._inputs[name]._replace(path=now.path) != now:
                output.unlink(missing_ok=True)
            self._inputs[name] = now
            output.parent.mkdir(parents=True, exist_ok=True)
            (done if output.exists() else missing).append(Pair(path, str(output)))
        with atomic_write(self.path / _MANIFEST) as file:
            file.write(json.dumps({"work": self._fingerprint, "inputs": self._inputs}).encode())
        return missing, done

    def tidy(self) -> None:
        """Remove what workers that were killed have left."""
        for folder in {(self.path / name).parent for name in self._inputs}:
            remove_drafts(folder)

    def _check_replaceable(self, name: str, path: str) -> None:
        """An output belongs to its input, which may have been changed, or moved as it was."""
        whose = "structseq did not write"
        if earlier := self._inputs.get(name):
            was_at = os.path.normpath(self.path.resolve() / earlier.path)
            was_moved = not os.path.exists(was_at) and earlier.stamp == _stamp(path)
            if earlier.path == self._relative(path) or was_moved:
                return
            whose = f"holds the answers for {was_at}"
        raise InputError(
            f"--out would overwrite {self.path / name}, which {whose}. Name another folder."
        )

    def _relative(self, path: str) -> str:
        """From this folder, so that the two can be moved together."""
        target, start = Path(path).parent.resolve() / Path(path).name, self.path.resolve()
        return os.path.relpath(target, start) if target.drive == start.drive else str(target)

    def _read_manifest(self) -> dict[str, _Input]:
        try:
            manifest = json.loads((self.path / _MANIFEST).read_bytes())
            work, inputs = manifest["work"], dict(manifest["inputs"])
            inputs = {name: _Input(*each) for name, each in inputs.items()}
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{self.path / _MANIFEST} is damaged. Name another folder.") from None
        if work == self._fingerprint:
            return inputs
        if any((self.path / name).exists() for name in inputs):
            raise InputError(
                f"{self.path} holds the answers of another model, or of other options. Name "
                "another folder with --out, or delete this one."
            )
        return {}


def _files_and_root(data: Any) -> tuple[list[str], str]:
    """The files, and the folder whose subfolders the outputs' follow."""
    given = list(data) if isinstance(data, list | tuple) else [data]
    if not all(isinstance(each, str | os.PathLike) and each != "-" for each in given):
        raise InputTypeError("--out takes files, or a pattern such as 'texts/*.csv'")
    files: dict[str, str] = {}
    roots = []
    for name in map(os.fspath, given):
        if os.path.isdir(name):
            raise InputError(f"{name} is a folder. Name the files in it, as in '{name}/*.csv'.")
        for path in as_inputs(name):
            os.stat(name if path == name else os.path.dirname(path) or ".")  # a mistyped name
            if not os.path.isdir(path):
                files.setdefault(os.path.abspath(path), path)
        root = os.path.dirname(name)
        while not os.path.lexists(name) and glob.escape(root) != root and not os.path.isdir(root):
            root = os.path.dirname(root)
        roots.append(os.path.abspath(root))
    if not files:
        raise InputError(f"no file matches {given[0]}. Check the pattern.")
    return list(files.values()), os.path.commonpath(roots)


def _output_names(inputs: Sequence[str], root: str, suffix: Callable[[str], str]) -> list[str]:
    """`a.csv` gives `a.jsonl`; or `a.csv.jsonl`, if there is an `a.txt` as well."""
    names = [os.path.relpath(path, root) for path in inputs]
    suffixes = list(map(suffix, inputs))
    stems = (os.path.splitext(name.removesuffix(".gz"))[0] for name in names)
    short = [stem + its for stem, its in zip(stems, suffixes, strict=True)]
    counts = Counter(short)
    outputs = [
        brief if counts[brief] == 1 or brief == name else name + its
        for name, brief, its in zip(names, short, suffixes, strict=True)
    ]
    for name, count in Counter(outputs).most_common(1):
        if count > 1:
            raise InputError(f"two of the files would both be written as {name}. Rename one.")
    return outputs


def _stamp(path: str) -> list[int] | None:
    """What changes when a file is changed or replaced. None if it cannot be found."""
    try:
        status = os.stat(path)
    except OSError:  # its worker will say why
        return None
    return [status.st_size, status.st_mtime_ns]
