"""What the formats of spans share: a file is a stream of entries, each an annotated text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from structseq.data.document import GivenSpan, TextSpan
from structseq.data.findings import BadRecord

MAX_TEXT_CHARACTERS = 5_000_000  # of an annotated text; one to be tagged may be longer
MAX_SPANS = 200_000  # of one text
MAX_LAYERS = 100  # how many times over its spans may cover a text

Json = dict[str, Any]


class Annotation(NamedTuple):
    """A span as its file states it."""

    pieces: Sequence[tuple[int, int]]  # start and end; several, if the span is discontinuous
    label: str
    quote: str | None  # what the file says that the text is there
    place: str  # file and line


@dataclass(slots=True)
class Entry:
    """A text, as one annotator marked it.

    Attributes:
        annotations: None if nobody has annotated the text.
        spans: The annotations once they are checked, in characters, each with its place.
        id: What tells the record from others with the same text.
        is_confirmed: The tool shows that someone looked at the text, even if it has no spans.
        is_pass: It is one of Prodigy's passes over the text, which add up.
        name: Of a brat document, a PubTator article or a file.
        title_length: Of a PubTator article, whose text is its title, a space and its abstract.
        fields: The record's other keys or columns, which are written back.
        task: The same for what a Label Studio task has beside its data.
    """

    text: str
    place: str
    annotations: list[Annotation] | None = None
    spans: dict[GivenSpan, str] = field(default_factory=dict)
    id: str | None = None
    annotator: str | None = None
    is_confirmed: bool = False
    is_pass: bool = False
    name: str | None = None
    title_length: int = 0
    fields: Json = field(default_factory=dict)
    task: Json = field(default_factory=dict)


class Tagged(NamedTuple):
    """An entry and what a model found in it. `score` is the probability of that whole labelling."""

    entry: Entry
    spans: list[TextSpan]
    score: float | None = None


def as_offset(value: object, place: str) -> int:
    """A whole number, which a spreadsheet or pandas may have written as "7" or 7.0."""
    if type(value) is int:
        return value
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20:
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    raise BadRecord(f"an offset must be a whole number, not {value!r:.60}", place=place)


def as_id(value: object) -> str | None:
    """An id as text, so that 7, 7.0 and "7" are one."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None or value == "" else str(value)


def extent_of(pieces: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return pieces[0] if len(pieces) == 1 else (min(pieces)[0], max(end for _, end in pieces))


def check_span_count(n_spans: int) -> None:
    if n_spans > MAX_SPANS:
        raise BadRecord(f"the text has more than the limit of {MAX_SPANS:,} spans")


def check_size(entry: Entry) -> None:
    """Work on spans grows with their lengths, so these are bounded by that of the text."""
    if len(entry.text) > MAX_TEXT_CHARACTERS:
        raise BadRecord(f"the text is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters")
    if len(entry.annotations or ()) <= MAX_LAYERS:
        return
    extents = (extent_of(annotation.pieces) for annotation in entry.annotations or ())
    length = len(entry.text)
    n_covered = sum(min(length, end - start) for start, end in extents)
    if n_covered > MAX_LAYERS * max(length, 1000):
        raise BadRecord(f"the spans cover the text more than the limit of {MAX_LAYERS} times over")


def with_fields(own: Json, fields: Json) -> Json:
    """Our keys, and then the user's. One of theirs that is taken, as `text`, is `input_text`."""
    record = dict(own)
    for key, value in fields.items():
        name = key
        while name in record or (name != key and name in fields):
            name = f"input_{name}"
        record[name] = value
    return record
