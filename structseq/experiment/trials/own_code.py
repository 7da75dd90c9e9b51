"""The user's own classes: loading them, knowing when they change, and sending them to workers."""

import dis
import hashlib
import importlib.util
import pickle
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from structseq._util.errors import InputError
from structseq.catalog import CLASSES

# Python and scikit-learn put these in a class or a module, and they say nothing of what it does.
_BOOKKEEPING = {"__module__", "__dict__", "__weakref__", "__slotnames__", "__firstlineno__"}
_BOOKKEEPING |= {"__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"}
_BOOKKEEPING |= {"__doc__", "__annotations__", "__dataclass_fields__", "__warningregistry__"}
_BOOKKEEPING |= {"_abc_impl"}

# A run may fill the code's caches and counters. This gives, for a digest after it, the one before.
_BEFORE_RUNNING: dict[str, str] = {}


def load_classes(path: Path) -> dict[str, type]:
    """Run a Python file. Return the classes that it defines, or imports from the user's modules."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}.")
    module = ModuleType(f"structseq_code_{path.stem}")
    module.__file__ = str(path := path.resolve())
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    classes = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and _is_own(value.__module__)
    }
    taken = {name.lower() for name in (*CLASSES, "Ceiling", "default")}
    for name in classes:
        if name.lower() in taken:
            raise InputError(f"{path} has a class {name}, as structseq does. Give it another name.")
    return classes


class OwnCode:
    """Classes and other objects by name. They travel by value, so workers need no copy of them."""

    def __init__(self, objects: Mapping[str, Any]) -> None:
        self.objects = objects
        digest, self._modules = _digest(objects)
        self.digest = _BEFORE_RUNNING.get(digest, digest)

    @cached_property
    def objects(self) -> Mapping[str, Any]:
        """A worker unpickles them here, inside the trial, so that an error is the trial's."""
        return pickle.loads(self._pickled)

    def has_run(self) -> None:
        _BEFORE_RUNNING[_digest(self.objects)[0]] = self.digest

    @cached_property
    def _pickled(self) -> bytes:
        import cloudpickle

        modules = self._modules - cloudpickle.list_registry_pickle_by_value()
        for name in modules:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        try:
            return cloudpickle.dumps(self.objects)
        finally:
            for name in modules:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])

    def __getstate__(self) -> dict[str, Any]:
        return {"digest": self.digest, "_pickled": self._pickled}


def _digest(objects: Mapping[str, Any]) -> tuple[str, set[str]]:
    """A digest of all that the objects reach, and the user's modules among it.

    It is taken from the code in memory, which is what will run, so a notebook's cell has one too.
    """
    digest, modules = hashlib.sha256(), set[str]()
    seen: dict[int, tuple[int, Any]] = {}  # which keeps each alive, so that no id is used again
    pending: list[Any] = [dict(objects)]
    while pending:
        value = pending.pop()
        if value is None or isinstance(value, str | bytes | int | float | complex):
            digest.update(repr(value).encode("utf-8", "backslashreplace"))
        elif isinstance(value, tuple):  # Python shares equal ones as it pleases
            pending += *value, len(value)
        elif id(value) in seen:
            digest.update(b"<%d>" % seen[id(value)][0])
        else:
            seen[id(value)] = len(seen), value
            pending.append(tuple(_parts(value, modules)))
    return digest.hexdigest(), modules & sys.modules.keys()


def _parts(value: Any, modules: set[str]) -> Iterator[Any]:
    """What an object's behaviour depends on. A library's counts by its name and version."""
    if isinstance(value, ModuleType | type | FunctionType):
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
        if not _is_own(module):
            package = sys.modules.get(module.partition(".")[0], sys)
            yield from (module, value.__name__, str(vars(package).get("__version__")))
            return
        modules.add(module)
    if isinstance(value, ModuleType | type):
        yield from (item for item in vars(value).items() if item[0] not in _BOOKKEEPING)
        yield from value.__bases__ if isinstance(value, type) else ()
    elif isinstance(value, FunctionType):
        yield from (value.__defaults__, value.__kwdefaults__)
        yield from (cell.cell_contents for cell in value.__closure__ or ())
        yield from _code_parts(value.__code__, value.__globals__)
    elif isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif isinstance(value, property | cached_property):
        yield value.fget if isinstance(value, property) else value.func
    elif isinstance(value, list | dict | set | frozenset):
        items = list(value.items() if isinstance(value, dict) else value)
        yield from sorted(items, key=repr) if isinstance(value, set | frozenset) else items
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest())
    else:
        yield from (type(value), getattr(value, "__dict__", {}).get("__wrapped__"))
        try:
            reduced = value.__reduce_ex__(4)
        except TypeError:  # a lock or an open file, whose type is all that can be said of it
            return
        if not isinstance(reduced, str):
            yield from (list(part) if isinstance(part, Iterator) else part for part in reduced)


def _code_parts(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    yield from (code.co_code, code.co_names, code.co_varnames)
    for constant in code.co_consts:
        yield tuple(_code_parts(constant, namespace)) if type(constant) is CodeType else constant
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield namespace.get(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            yield from _imported_later(instruction.argval or namespace["__package__"])


def _imported_later(module: str) -> Iterator[bytes]:
    """The source of a module or package of the user's, which a function will import."""
    spec = importlib.util.find_spec(module.partition(".")[0])
    if spec is None or _is_library(spec.name, spec.origin):
        return
    folders = spec.submodule_search_locations
    files = [file for folder in folders or () for file in sorted(Path(folder).rglob("*.py"))]
    yield from (file.read_bytes() for file in (files if folders else [Path(str(spec.origin))]))


def _is_own(module: str) -> bool:
    loaded = sys.modules.get(module)
    return module == "__main__" or not _is_library(module, loaded and vars(loaded).get("__file__"))


def _is_library(module: str, file: Any) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file or "").parts)
    return is_installed or module.partition(".")[0] in {"structseq", *sys.stdlib_module_names}
