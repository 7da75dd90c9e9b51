"""What a fit may use: so much memory, a cluster, and a folder to resume from."""

import re
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from structseq._util.errors import InputError, InputTypeError
from structseq.model.chain.terms import BYTES_A_WEIGHT, SHRINK, check_size
from structseq.training.checkpoint import Checkpoint

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([KMGT])(I?))?B?\s*", re.IGNORECASE)


class BudgetError(InputError):
    """A model does not fit in `max_memory`. That is known before training starts."""


@dataclass(frozen=True)
class Resources:
    """Without a limit or a scheduler, the corpus is one shard in memory."""

    max_memory: int | None = None  # in bytes
    scheduler: str | None = None
    checkpoint: Checkpoint | None = None

    @classmethod
    def of(cls, max_memory: Any, scheduler: Any) -> Self:
        """From a tagger's arguments, which are checked."""
        if scheduler is not None and not isinstance(scheduler, str):
            raise InputTypeError(
                f"scheduler must be an address such as 'tcp://host:8786', not {scheduler!r:.60}"
            )
        return cls(None if max_memory is None else _bytes(max_memory), scheduler)

    @property
    def in_memory(self) -> bool:
        return self.max_memory is None and self.scheduler is None

    def check_weights(
        self, n_weights: int, remedy: str = SHRINK, at_least: bool = False, more_bytes: int = 0
    ) -> None:
        """Refuse a model whose weights, with the optimiser's history of them, do not fit."""
        needed = BYTES_A_WEIGHT * n_weights + more_bytes
        if self.max_memory is not None and needed > self.max_memory:
            bound = "at least " if at_least else ""
            raise BudgetError(
                f"the model has {bound}{n_weights:,} weights. With the optimiser's history they "
                f"need {bound}{_as_text(needed)}, and max_memory is "
                f"{_as_text(self.max_memory)}. {remedy} Or raise max_memory."
            )
        check_size(n_weights, remedy)

    def check_names(self, n_bytes: int) -> None:
        """Refuse a vocabulary that does not fit."""
        if self.max_memory is not None and n_bytes > self.max_memory:
            raise BudgetError(
                f"the attributes' names need more than max_memory, which is "
                f"{_as_text(self.max_memory)}. Use a higher min_count, or raise max_memory."
            )


def _bytes(size: Any) -> int:
    message = f"max_memory must be a size such as '500MB' or '4GiB', or bytes; got {size!r:.40}"
    if isinstance(size, bool) or not isinstance(size, str | Real):
        raise InputTypeError(message)
    if isinstance(size, str):
        match = _SIZE.fullmatch(size)
        if match is None:
            raise InputError(message)
        number, prefix, binary = match.groups()
        power = "KMGT".index(prefix.upper()) + 1 if prefix else 0
        size = float(number) * (1024 if binary else 1000) ** power
    if not 1 <= size < 2**63:  # true for NaN
        raise InputError(message)
    return int(size)


def _as_text(n_bytes: int) -> str:
    if n_bytes < 1e5:
        return f"{n_bytes:,} bytes"
    return f"{n_bytes / 1e6:,.0f} MB" if n_bytes >= 1e7 else f"{n_bytes / 1e6:.2g} MB"
