"""The compiled kernels, for the fastest instruction set or the one that STRUCTSEQ_SIMD names."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from structseq._util.checks import check_choice

try:
    from structseq._ext.cpu import instruction_sets
except ModuleNotFoundError as error:
    raise ImportError(
        "structseq was imported from a source tree whose extensions have not been built. "
        "Run `pip install -e .` there, or start Python in another folder to use an installed copy."
    ) from error

AVAILABLE = [name for name in instruction_sets() if find_spec(f"{__name__}.{name}")]
SELECTED = os.environ.get("STRUCTSEQ_SIMD") or AVAILABLE[0]
check_choice("STRUCTSEQ_SIMD", SELECTED, AVAILABLE)

kernels: Any = import_module(f"{__name__}.{SELECTED}")
