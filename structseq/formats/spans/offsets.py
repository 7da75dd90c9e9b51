"""Turning a file's annotations into spans whose offsets index the Python string."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from structseq._util.checks import check_choice
from structseq.data.document import DoubtfulSpan, GivenSpan
from structseq.data.findings import BadRecord, Findings, WarningKind
from structseq.data.spans import trim
from structseq.formats.spans.entry import Annotation, Entry, extent_of
from structseq.schema.spans import SpanSchema

_UNLABELLED = "Training leaves their tokens unlabelled, and scores count them as missed"
DISCONTINUOUS = WarningKind("Discontinuous spans", _UNLABELLED)
MISQUOTED = WarningKind("Spans that disagree with their quoted text", _UNLABELLED)
REPEATED = WarningKind("Spans that repeat another", "Each is read once")
BLANK = WarningKind("Spans that hold only white space", "They are left out")

# The words of `--offsets`: the field of the schema that each sets, its value, and what it means.
COUNTINGS: dict[str, tuple[str, Any, str]] = {
    "characters": ("unit", "characters", "in characters"),
    "utf-16": ("unit", "utf-16", "in UTF-16 units, as JavaScript and Java count"),
    "bytes": ("unit", "bytes", "in UTF-8 bytes"),
    "composed": ("unit", "composed", "with a letter and its accents as one character"),
    "crlf-as-one": ("line_ends", "crlf-as-one", "with CRLF as one character"),
    "lf-as-two": ("line_ends", "lf-as-two", "with each line end as two characters (CRLF)"),
    "from-1": ("origin", 1, "from 1, or after a byte-order mark"),
    "inclusive": ("inclusive_ends", True, "with each end on the span's last character"),
}

Pieces = Sequence[tuple[int, int]]


def counting_fields(words: str) -> dict[str, Any]:
    """The schema's fields for a value of `--offsets`, such as "utf-16,crlf-as-one"."""
    fields = {"unit": "characters", "line_ends": "as-written"}
    for word in str(words).lower().replace("utf16", "utf-16").split(","):
        check_choice("--offsets", word.strip(), COUNTINGS)
        name, value, _ = COUNTINGS[word.strip()]
        fields[name] = value
    return fields


def counting_words(schema: SpanSchema) -> list[str]:
    """The words of `--offsets` in which a schema departs from Python's way to count."""
    words = [word for word, (name, value, _) in COUNTINGS.items() if vars(schema)[name] == value]
    return [word for word in words if word != "characters"]


def in_characters(entry: Entry, schema: SpanSchema) -> Iterator[tuple[Annotation, Pieces | None]]:
    """Each annotation and its pieces. None if one is empty, outside, or in half a character."""
    if not entry.annotations:
        return
    positions = _positions(entry.text, schema)
    length = len(entry.text) if positions is None else len(positions) - 1
    to_start, to_end = -schema.origin, schema.inclusive_ends - schema.origin
    is_as_given = positions is None and not to_start and not to_end
    for annotation in entry.annotations:
        if is_as_given and len(given := annotation.pieces) == 1:
            yield annotation, given if 0 <= given[0][0] < given[0][1] <= length else None
            continue
        pieces = [(start + to_start, end + to_end) for start, end in annotation.pieces]
        fits = all(0 <= start < end <= length for start, end in pieces)
        if fits and positions is not None:
            pieces = [(positions.item(start), positions.item(end)) for start, end in pieces]
            fits = all(0 <= start < end for start, end in pieces)
        yield annotation, pieces if fits else None


def spans_of_entry(entry: Entry, schema: SpanSchema, findings: Findings) -> dict[GivenSpan, str]:
    """An entry's distinct spans, trimmed and in the order of the text, and the place of each."""
    spans: dict[GivenSpan, str] = {}
    for annotation, pieces in in_characters(entry, schema):
        if pieces is None:
            raise BadRecord(_why_impossible(entry.text, annotation), place=annotation.place)
        span = trim(entry.text, _as_span(entry.text, annotation, pieces, findings))
        if entry.text[span[0]].isspace():
            findings.add(BLANK, annotation.place)
        elif span in spans:
            findings.add(REPEATED, annotation.place)
        else:
            spans[span] = annotation.place
    return dict(sorted(spans.items()))


def agrees(text: str, pieces: Pieces, quote: str) -> bool:
    """Whether the pieces hold what the file quotes for them."""
    start, end = pieces[0]
    if len(pieces) == 1 and end - start == len(quote) and text.startswith(quote, start):
        return True
    if sum(end - start for start, end in pieces) > 10 * len(quote) + 1000:
        return False  # without the work of comparing
    found = " ".join(text[start:end] for start, end in pieces)
    return found == quote or _words(found) == _words(quote)


def _positions(text: str, schema: SpanSchema) -> np.ndarray | None:
    """For each offset, the index that it stands for, or -1. None if they are the same."""
    has_unit = schema.unit not in (None, "characters") and not text.isascii()
    if not has_unit and (schema.line_ends in (None, "as-written") or "\n" not in text):
        return None
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    widths = np.ones(len(codes), np.int8)
    if schema.unit == "utf-16":
        widths += codes > 0xFFFF
    elif schema.unit == "bytes":
        for largest in 0x7F, 0x7FF, 0xFFFF:
            widths += codes > largest
    elif schema.unit == "composed":
        widths -= (codes >= 0x300) & (codes < 0x370)  # Unicode's combining diacritics
    is_feed, follows_return = codes == ord("\n"), np.append(False, codes[:-1] == ord("\r"))
    if schema.line_ends == "crlf-as-one":
        widths -= is_feed & follows_return
    elif schema.line_ends == "lf-as-two":
        widths += is_feed & ~follows_return
    boundaries = np.append(0, np.cumsum(widths, dtype=np.int32))
    positions = np.full(boundaries[-1] + 1, -1, np.int32)
    is_last = np.append(widths > 0, True)  # what has no width goes with the character before it
    positions[boundaries[is_last]] = np.flatnonzero(is_last)
    return positions


def _as_span(text: str, annotation: Annotation, pieces: Pieces, findings: Findings) -> GivenSpan:
    label, quote = unicodedata.normalize("NFC", annotation.label), annotation.quote
    start, end = extent_of(pieces)
    if quote is not None and not agrees(text, pieces, quote):
        contrast = f"{text[start : min(end, start + 60)]!r} is quoted as {quote!r:.60}"
        findings.add(MISQUOTED, f"{annotation.place}, where {contrast}")
        return DoubtfulSpan(start, end, label)
    # brat cuts a span at each line end, which leaves nothing but white space between its pieces.
    if pieces[1:] and any(text[a[1] : b[0]].strip() for a, b in pairwise(sorted(pieces))):
        findings.add(DISCONTINUOUS, annotation.place)
        return DoubtfulSpan(start, end, label)
    return start, end, label


def _why_impossible(text: str, annotation: Annotation) -> str:
    start, end = annotation.pieces[0][0], annotation.pieces[-1][1]
    if any(start >= end for start, end in annotation.pieces):
        return f"the span from {start} to {end} is empty: its end must come after its start"
    if start < 0 or end > len(text):
        return f"the span from {start} to {end} is outside the text's {len(text)} characters"
    return f"the span from {start} to {end} does not fit the way in which the file's others count"


def _words(text: str) -> list[str]:
    """Tools respell the white space in a quotation; Label Studio writes a line end as `\\n`."""
    return unicodedata.normalize("NFC", text).replace("\\n", " ").split()
