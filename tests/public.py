"""The public names: those of the modules that the manual's reference shows."""

import inspect
import re
from importlib import import_module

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


def public_objects(module_name):
    module = import_module(module_name)
    return {name: getattr(module, name) for name in module.__all__}


def own_members(cls):
    """The public methods and properties that a class itself defines."""
    return {
        name: getattr(cls, name)
        for name, member in vars(cls).items()
        if not name.startswith("_") and not re.fullmatch(r"set_\w+_request", name)
        if inspect.isfunction(member)
        or "property" in type(member).__name__
        or isinstance(member, classmethod)
    }


def bases(cls):
    """Its base classes that belong to structseq, nearest first."""
    return [base for base in cls.__mro__[1:] if base.__module__.startswith("structseq")]


def parameters(function):
    """Without `self` and annotations."""
    if isinstance(function, type) and issubclass(function, Exception):
        return []
    found = inspect.signature(function).parameters.values()
    return [each.replace(annotation=each.empty) for each in found if each.name != "self"]
