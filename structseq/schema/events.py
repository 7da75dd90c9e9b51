"""How an event log is read."""

from dataclasses import dataclass, field
from typing import Any

from structseq.schema import Schema


@dataclass(frozen=True, kw_only=True)
class LogSchema(Schema):
    layout: dict[str, Any] = field(default_factory=dict)
