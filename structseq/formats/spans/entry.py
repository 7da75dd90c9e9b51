"""What the formats of spans share: a file is a stream of entries, each an annotated text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from structseq.data.findings import Findings
from structseq.formats.io.faults import report_fault


class Annotation(NamedTuple):
    """A span as its file states it."""

    pieces: Sequence[tuple[int, int]]  # start and end; several, if the span is discontinuous
    label: str
    quote: str | None  # what the file says that the text is there
    place: str  # file and line


@dataclass
class Entry:
    """A text and its annotations."""

    text: str
    place: str
    annotations: list[Annotation] = field(default_factory=list)
    name: str | None = None  # of a brat document or a PubTator article
    fields: dict[str, Any] = field(default_factory=dict)  # what else to keep when writing it back


class BadEntry(Exception):
    """What is wrong with an entry, and where, if that is known better than the entry's place."""

    def __init__(self, problem: str, place: str | None = None) -> None:
        self.problem, self.place = problem, place


@dataclass
class SpanReading:
    """The options of one reading, and what it has met so far."""

    encoding: str | None = None
    skip_bad: bool = False
    text_key: str | None = None
    spans_key: str | None = None
    texts_only: bool = False  # annotations are ignored, and no text is left out for lack of them
    skipped: list[str] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)

    def fault(self, fault: BadEntry, place: str) -> None:
        """Raise the error of one entry, or note it in `skipped`."""
        message = f"{fault.place or place}: {fault.problem}"
        report_fault(message, self.skipped if self.skip_bad else None)


def as_offset(value: object, place: str) -> int:
    """A whole number, which a spreadsheet or pandas may have written as "7" or 7.0."""
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20:
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) is int:
        return value
    raise BadEntry(f"an offset must be a whole number, not {value!r:.60}", place)
