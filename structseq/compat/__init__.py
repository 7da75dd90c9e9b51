"""Stand-ins for CRFsuite's Python packages, `pycrfsuite` and `sklearn_crfsuite`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from structseq.compat.aliases import PACKAGES, install

if TYPE_CHECKING:
    from structseq.compat import pycrfsuite, sklearn_crfsuite

__all__ = ["install", "pycrfsuite", "sklearn_crfsuite"]


def __getattr__(name: str) -> Any:
    # On first use, so that a program that only tags does not import scikit-learn.
    if name in PACKAGES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
