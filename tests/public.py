"""The public names: those of the modules that the manual's reference shows."""

import inspect
import re
from importlib import import_module
from importlib.util import find_spec

MODULES = [
    "structseq",
    "structseq.features",
    "structseq.runtime",
    "structseq.metrics",
    "structseq.formats",
    "structseq.datasets",
    "structseq.experiment",
    "structseq.experiment.plots",
    "structseq.compat",
    "structseq.compat.pycrfsuite",
    "structseq.compat.sklearn_crfsuite",
    "structseq.compat.sklearn_crfsuite.metrics",
    "structseq.compat.sklearn_crfsuite.scorers",
    "structseq.compat.sklearn_crfsuite.utils",
]
# Those that can be imported only with a framework.
LAYERS = {"structseq.layers.torch": "torch", "structseq.layers.keras": "keras"}


def missing_layers():
    return [module for module, framework in LAYERS.items() if find_spec(framework) is None]


def public_objects(module_name):
    module = import_module(module_name)
    return {name: getattr(module, name) for name in module.__all__}


def own_members(cls):
    """The public methods and properties that a class itself defines."""
    return {
        name: getattr(cls, name)
        for name, member in vars(cls).items()
        if not name.startswith("_") and not re.fullmatch(r"set_\w+_request", name)
        if inspect.isroutine(getattr(cls, name)) or "property" in type(member).__name__
    }


def bases(cls):
    """Its base classes that belong to structseq, nearest first."""
    return [base for base in cls.__mro__[1:] if base.__module__.startswith("structseq")]


def parameters(function):
    """Without `self` and annotations."""
    if isinstance(function, type) and issubclass(function, Exception):
        return []
    if isinstance(function, type) and function.__init__ is not object.__init__:
        function = function.__init__  # and not a `__new__` that takes anything
    found = inspect.signature(function).parameters.values()
    return [each.replace(annotation=each.empty) for each in found if each.name != "self"]
