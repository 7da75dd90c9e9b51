"""Model files: an uncompressed ZIP archive of `model.json` and the bytes of its arrays.

Loading builds only the classes in the catalogue and runs no code from the file. The archive's
checksums detect damage, and as nothing is compressed, nothing can expand.
"""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from structseq import startup
from structseq._util.checks import check_integer
from structseq._util.files import PathLike, atomic_write
from structseq.catalog import CLASSES, find_class

if TYPE_CHECKING or not startup.tags_only:
    from sklearn.base import BaseEstimator
else:
    BaseEstimator = object

FORMAT_VERSION = 1
_INDEX = "model.json"
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_COMPILED = ("_scorer", "_inference", "_sampler", "_columns")
_PLAIN = {type(None), bool, int, float, str}


class Storable(BaseEstimator):
    """An estimator that is saved as its parameters and its fitted state."""

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which `structseq.load` reads.

        A failure leaves an earlier file of that name intact.
        """
        arrays: list[np.ndarray] = []
        index = json.dumps({"format": FORMAT_VERSION, "model": _encode(self, arrays)})
        with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_INDEX), index)
            for number, array in enumerate(arrays):
                archive.writestr(zipfile.ZipInfo(f"arrays/{number}"), array.tobytes())

    def _get_state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _set_state(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __getstate__(self) -> dict[str, Any]:
        # Pickles go the way of files, since compiled parts suit only the process that made them.
        plain = {name: value for name, value in vars(self).items() if name not in _COMPILED}
        return {"plain": plain, "state": self._get_state()}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        self.__dict__.update(pickled["plain"])
        self._set_state(dict(pickled["state"]))

    def _require(self, attribute: str) -> None:
        """Refuse to go on without an attribute that `fit` sets."""
        if attribute not in vars(self):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} is not trained yet. Call fit first.")

    def _chosen(self, name: str, low: int = 1, high: float = np.inf) -> int | None:
        """The value of an integer argument, or None if it is "auto"."""
        value = getattr(self, name)
        if isinstance(value, str):
            if value != "auto":
                raise ValueError(f"{name} must be an integer or 'auto', not {value!r}")
            return None
        check_integer(name, value, low, high)
        return int(value)

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Put the earlier attributes back if the block fails or is interrupted."""
        earlier = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(earlier)
            raise


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. A damaged or foreign file raises `ValueError`."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                unread = {member.filename: member for member in archive.infolist()}
                index = json.loads(_take(archive, unread, _INDEX))
                if (version := int(index["format"])) <= FORMAT_VERSION:
                    model = _decode(index["model"], archive, unread)
                    if not isinstance(model, Storable):
                        raise ValueError("it holds no model")
                    return model
        except ImportError:
            raise
        except Exception as error:  # damage can show as almost any error of zipfile or NumPy
            raise ValueError(
                f"{path} is damaged or is not a structseq model ({error}). "
                "Restore the file or train the model again."
            ) from error
    raise ValueError(
        f"{path} has format version {version}, from a newer structseq; "
        f"this one reads up to version {FORMAT_VERSION}. Upgrade structseq."
    )


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON for a value. Anything but a scalar or a list becomes `{kind: contents}`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return value if _is_flat(value) else [_encode(item, arrays) for item in value]
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    for kind, collection in _COLLECTIONS.items():
        if isinstance(value, collection):
            return {kind: _encode(list(value), arrays)}  # type: ignore[call-overload]
    if isinstance(value, dict):
        return {"dict": [_encode(list(part), arrays) for part in (value, value.values())]}
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            return _encode(value.tolist(), arrays)
        arrays.append(value)
        return {"array": [len(arrays) - 1, value.dtype.str, value.shape]}
    name = type(value).__name__
    if name == "FrozenEstimator":
        return {"frozen": _encode(value.estimator, arrays)}
    if name in CLASSES and type(value) is find_class(name):
        parts = value.get_params(deep=False), value._get_state()
        return {"object": [name, *(_encode(part, arrays) for part in parts)]}
    raise TypeError(
        f"a {name} cannot be saved in a model file, which holds only data and structseq's own "
        "classes. Use pickle for a model with parts of your own."
    )


def _decode(value: Any, archive: zipfile.ZipFile, unread: dict[str, zipfile.ZipInfo]) -> Any:
    if isinstance(value, list):
        return value if _is_flat(value) else [_decode(item, archive, unread) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    contents = _decode(contents, archive, unread)
    match kind, contents:
        case "range", [start, stop, step]:
            return range(start, stop, step)
        case "dict", [keys, values]:
            return dict(zip(keys, values, strict=True))
        case "array", [number, dtype, shape] if np.dtype(dtype).kind in "biuf":
            data = _take(archive, unread, f"arrays/{number}")
            return np.frombuffer(data, dtype).reshape(shape).copy()
        case "frozen", Storable():
            from sklearn.frozen import FrozenEstimator

            return FrozenEstimator(contents)
        case "object", [name, parameters, state]:
            model = find_class(name)(**parameters)
            model._set_state(state)
            return model
        case _, list() if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](contents)
    raise ValueError(f"unknown entry {kind!r}")


def _is_flat(values: list[Any]) -> bool:
    return set(map(type, values)) <= _PLAIN


def _take(archive: zipfile.ZipFile, unread: dict[str, zipfile.ZipInfo], name: str) -> bytes:
    # Each member is read once, so memory stays in proportion to the file.
    member = unread.pop(name)
    if member.compress_type != zipfile.ZIP_STORED:
        raise ValueError("it has been compressed")
    return archive.read(member)
