"""Learning structure in sequences: taggers that label each token, predictors of the next symbol.

To a predictor, `END` is the symbol after the last, and `UNKNOWN` any outside its alphabet.
"""

from importlib import import_module
from typing import Any

from structseq.catalog import TOP_LEVEL

__version__ = "1.0.0"
__all__ = list(TOP_LEVEL)

_SUBPACKAGES = ("compat", "datasets", "features", "formats", "metrics")


def __getattr__(name: str) -> Any:
    # Names are imported on first use, so that a command pays only for what it needs.
    if name in TOP_LEVEL:
        return getattr(import_module(TOP_LEVEL[name]), name)
    if name in _SUBPACKAGES:
        return import_module(f"structseq.{name}")
    raise AttributeError(f"module 'structseq' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
