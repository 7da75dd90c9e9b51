"""Making the names of CRFsuite's packages lead to the stand-ins."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

PACKAGES = "pycrfsuite", "sklearn_crfsuite"

_HOME = "structseq.compat"


def install() -> None:
    """From now on, `import pycrfsuite` and `import sklearn_crfsuite` give the stand-ins.

    So do their submodules, and the names in pickles. Call it first: a module that has imported
    the real packages already keeps them.
    """
    if _Aliases not in sys.meta_path:
        sys.meta_path.insert(0, _Aliases)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in PACKAGES and getattr(module, "__name__", name) == name:
            del sys.modules[name]


class _Aliases:
    """A finder and a loader for Python's import system."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] in PACKAGES and find_spec(f"{_HOME}.{name}"):
            return ModuleSpec(name, _Aliases)  # type: ignore[arg-type]
        return None

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """An empty module will do, as it is replaced at once."""

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(f"{_HOME}.{module.__name__}")
