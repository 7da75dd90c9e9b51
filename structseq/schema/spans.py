"""How a file of raw text with spans is read."""

from dataclasses import dataclass

from structseq.schema import Schema


@dataclass(frozen=True, kw_only=True)
class SpanSchema(Schema):
    pass
