"""`scipy.sparse`, imported on first use: that takes longer than tagging a short file does."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):  # tools probe modules for such names
        raise AttributeError(name)
    return getattr(import_module("scipy.sparse"), name)
