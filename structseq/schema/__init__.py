"""Schemas: frozen values that say all of how a file is read.

`formats/detect/` makes one from a file, a parser follows it, and a model keeps that of its
training data. Each kind of data has a subclass, whose fields are part of the model file's format.
"""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from structseq.storage import Stored

TaskName = Literal["tokens", "spans", "symbols", "events"]
Column = int | str  # by its number or by its name


@dataclass(frozen=True, kw_only=True)
class Schema(Stored):
    """What every schema says.

    Attributes:
        format: The value of `--format`. None in the hint of a model that was fitted in Python.
        labels: In a hint, the labels or symbols that training knew. A file cannot tell 1 from "1".
    """

    format: str | None
    labels: tuple[Any, ...] = ()

    def describe_input(self) -> dict[str, Any]:
        """What an estimator shows as `input_`."""
        return asdict(self)
