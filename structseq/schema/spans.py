"""How a file of raw text with spans is read."""

from dataclasses import dataclass, field
from typing import Literal

from structseq.schema import Schema

Tool = Literal["plain", "doccano", "prodigy", "dataturks", "argilla", "argilla-2", "label-studio"]


@dataclass(frozen=True, kw_only=True)
class SpanSchema(Schema):
    """Where a file has its texts and their spans, and how it counts offsets.

    Attributes:
        tool: What wrote the JSON. None for the formats that are not JSON.
        text_key: The key or the column of the text.
        spans_key: The key of the spans; Label Studio's `from_name`; WebAnno's layer and feature.
        other_keys: Further such keys, if nobody chose one. Their spans are read too.
        to_name: What a Label Studio project calls the text that its spans are in.
        reads_predictions: Label Studio's tasks have no annotations, and were made for import.
        unit: What an offset counts. "composed" takes a letter and its accents for one character.
            None, if nothing showed the unit, counts characters.
        line_ends: "crlf-as-one" is a browser's count. "lf-as-two" is right for a text that has
            since lost its carriage returns. None, if nothing showed it, counts them as written.
        origin: The offset of the first character.
        inclusive_ends: A span's end is the offset of its last character, and not of the next.
        renamed: The new name of each label that `--map` changes.
        outside: The label of annotations that are no spans.
    """

    tool: Tool | None = None
    text_key: str | None = None
    spans_key: str | None = None
    other_keys: tuple[str, ...] = ()
    to_name: str | None = None
    reads_predictions: bool = False

    unit: Literal["characters", "utf-16", "bytes", "composed"] | None = None
    line_ends: Literal["as-written", "crlf-as-one", "lf-as-two"] | None = None
    origin: int = 0
    inclusive_ends: bool = False

    renamed: dict[str, str] = field(default_factory=dict)
    outside: str | None = None
