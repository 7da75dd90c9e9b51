"""How a file of labelled tokens is read."""

from dataclasses import dataclass, field
from typing import Any

from structseq.schema import Schema


@dataclass(frozen=True, kw_only=True)
class TokenSchema(Schema):
    layout: dict[str, Any] = field(default_factory=dict)
    n_inputs: int = 0
    n_fillers: int = 0
    takes_attributes: bool = False
    outside: str | None = None
    has_fields: bool = False
