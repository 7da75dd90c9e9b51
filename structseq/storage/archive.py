"""Model files: an uncompressed ZIP archive of `model.json` and the bytes of its arrays.

In the JSON, anything but a scalar or a list is written `{kind: contents}`. Reading runs no code
from the file. The archive's checksums detect damage, and as nothing is compressed, nothing can
expand.
"""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike, atomic_write
from structseq.storage.nodes import CRFSUITE_MAGIC, NewerFormatError, Node, is_flat
from structseq.storage.upgrade.format2 import upgrade_format_2

FORMAT_VERSION = 3

_PICKLE_STARTS = b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"
_INDEX = "model.json"
_COLLECTIONS: dict[str, type[Any]] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_NUMERIC = "biuf"  # the kinds of dtype that are stored as bytes


def write(path: PathLike, model: object) -> None:
    """Save an object. A failure leaves an earlier file of that name intact."""
    writer = _Writer()
    index = json.dumps({"format": FORMAT_VERSION, "model": writer.encode(model)})
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), index)
        for name, array in writer.arrays.items():
            archive.writestr(zipfile.ZipInfo(name), array.tobytes())


def read(path: PathLike) -> Node:
    """The node in a file of any released format, or CRFsuite's, in the current format's form."""
    with open(path, "rb") as file:
        if file.peek().startswith(_PICKLE_STARTS):
            raise InputError(
                f"{path} is a pickle, which is not opened, since it could run any code. If you "
                "trust it, load it in Python, and save it in structseq's format or CRFsuite's."
            )
        with reporting_damage(path):
            if file.peek().startswith(CRFSUITE_MAGIC):
                from structseq.storage import crfsuite  # each reader loads only when it is needed

                return crfsuite.as_node(crfsuite.SuiteFile.read(file.read()))
            return _read_archive(file)


def _read_archive(file: BinaryIO) -> Node:
    with zipfile.ZipFile(file) as archive:
        reader = _Reader(archive)
        index = json.loads(reader.take(_INDEX))
        version = int(index["format"])
        if version > FORMAT_VERSION:
            raise NewerFormatError(f"format version {version}")
        if version == 1:
            from structseq.storage.upgrade.format1 import read_format_1

            node = read_format_1(index["model"], reader.array)
        else:
            node = reader.decode(index["model"])
        if not isinstance(node, Node) or not isinstance(node.fields.get("state"), dict):
            raise InputError("it holds no model")
        return upgrade_format_2(node) if version <= 2 else node


@contextmanager
def reporting_damage(path: PathLike) -> Iterator[None]:
    """Turn what goes wrong in reading a file, or in building its objects, into one message."""
    try:
        yield
    except ImportError:
        raise
    except NewerFormatError as error:
        raise InputError(
            f"{path} has {error}, from a newer structseq than this one. Upgrade structseq."
        ) from None
    except Exception as error:  # damage can show as almost any error of zipfile or NumPy
        raise InputError(
            f"{path} is damaged or is not a structseq model ({error}). "
            "Restore the file or train the model again."
        ) from error


class _Writer:
    """Turns values into JSON, and collects their arrays."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._numbers: dict[int, int] = {}  # of the objects written so far, by their id
        self._written: list[object] = []  # keeps them alive, so that no id is used again

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, list):
            return value if is_flat(value) else [self.encode(item) for item in value]
        if isinstance(value, range):
            return {"range": {"start": value.start, "stop": value.stop, "step": value.step}}
        for kind, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                return {kind: self.encode(list(value))}
        if isinstance(value, dict):
            if all(isinstance(key, str) for key in value):
                return {"dict": self._by_name(value)}
            return {"pairs": self.encode([list(pair) for pair in value.items()])}
        if isinstance(value, np.ndarray):
            return self._array(value)
        return self._object(value)

    def _by_name(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.kind not in _NUMERIC:
            return self.encode(array.tolist())
        member = f"arrays/{len(self.arrays)}"
        self.arrays[member] = array
        return {"array": {"member": member, "dtype": array.dtype.str, "shape": array.shape}}

    def _object(self, value: Any) -> Any:
        if id(value) in self._numbers:
            return {"same": self._numbers[id(value)]}
        kind = type(value)
        if not hasattr(kind, "_to_fields") or not kind.__module__.startswith("structseq."):
            raise InputTypeError(
                f"a {kind.__name__} cannot be saved in a model file, which holds only data and "
                "structseq's own classes. Use pickle for a model with parts of your own."
            )
        fields = self._by_name(value._to_fields())
        self._numbers[id(value)] = len(self._written)
        self._written.append(value)
        return {"object": {"class": kind.__name__, "fields": fields}}


class _Reader:
    """The inverse of `_Writer`, with nodes in place of objects."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._unread = {member.filename: member for member in archive.infolist()}
        self._nodes: list[Node] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return value if is_flat(value) else [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, contents),) = value.items()
        match kind:
            case "range":
                return range(contents["start"], contents["stop"], contents["step"])
            case "dict":
                return self._by_name(contents)
            case "pairs":
                return dict(self.decode(contents))
            case "array":
                return self.array(contents["member"], contents["dtype"], contents["shape"])
            case "object":
                node = Node(contents["class"], self._by_name(contents["fields"]))
                self._nodes.append(node)
                return node
            case "same":
                return self._nodes[contents]
            case _ if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](self.decode(contents))
        raise InputError(f"unknown entry {kind!r}")

    def array(self, member: str, dtype: str, shape: list[int]) -> np.ndarray:
        if np.dtype(dtype).kind not in _NUMERIC:
            raise InputError(f"it has an array of {dtype!r}")
        return np.frombuffer(self.take(member), dtype).reshape(shape).copy()

    def take(self, name: str) -> bytes:
        # Each member is read once, so memory stays in proportion to the file.
        member = self._unread.pop(name)
        if member.compress_type != zipfile.ZIP_STORED:
            raise InputError("it has been compressed")
        return self._archive.read(member)

    def _by_name(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in values.items()}
