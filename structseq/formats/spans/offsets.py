"""Checking annotations against their text, and finding the unit in which offsets were counted."""

import unicodedata
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structseq.data.document import DoubtfulSpan, GivenSpan
from structseq.data.findings import Findings, WarningKind
from structseq.formats.spans.entry import Annotation, BadEntry, Entry

_UNLABELLED = "Training leaves their tokens unlabelled, and scores count them as missed"
DISCONTINUOUS = WarningKind("Discontinuous spans", _UNLABELLED)
MISQUOTED = WarningKind("Spans that disagree with their quoted text", _UNLABELLED)
REPEATED = WarningKind("Spans that repeat another", "Each is read once")


class _Unit(NamedTuple):
    """Another way to count: the width of each code point, and the offset of the first."""

    name: str
    widths: Callable[[np.ndarray], np.ndarray]
    origin: int = 0


def _without_carriage_returns(codes: np.ndarray) -> np.ndarray:
    follows_return = np.concatenate([[False], codes[:-1] == ord("\r")])
    return np.where(follows_return & (codes == ord("\n")), 0, 1)


def _without_accents(codes: np.ndarray) -> np.ndarray:
    return np.where((codes >= 0x300) & (codes < 0x370), 0, 1)  # Unicode's combining diacritics


_UTF16 = _Unit("in UTF-16 units, as JavaScript and Java count", lambda codes: 1 + (codes > 0xFFFF))
_UNITS = (
    _UTF16,
    _Unit("in UTF-8 bytes", lambda codes: 1 + np.searchsorted([0x7F, 0x7FF, 0xFFFF], codes)),
    _Unit("with CRLF as one character", _without_carriage_returns),
    _Unit("with each line end as two characters (CRLF)", lambda codes: 1 + (codes == ord("\n"))),
    _Unit("from 1, or after a byte-order mark", np.ones_like, origin=1),
    _Unit("with a letter and its accents as one character", _without_accents),
)


def checked_spans(entry: Entry, findings: Findings) -> dict[GivenSpan, str]:
    """An entry's distinct spans, with offsets that index its text, and the place of each."""
    annotations = _in_characters(entry, findings)
    for annotation in annotations:
        _check_range(entry.text, annotation)
    spans: dict[GivenSpan, str] = {}
    for annotation in annotations:
        span = _as_span(entry.text, annotation, findings)
        if span in spans:
            findings.add(REPEATED, annotation.place)
        else:
            spans[span] = annotation.place
    return spans


def _as_span(text: str, annotation: Annotation, findings: Findings) -> GivenSpan:
    label = unicodedata.normalize("NFC", annotation.label)
    pieces = sorted(annotation.pieces)
    start, end = pieces[0][0], max(end for _, end in pieces)
    if not _agrees(text, annotation):
        contrast = f"{_covered(text, annotation)!r:.60} is quoted as {annotation.quote!r:.60}"
        findings.add(MISQUOTED, f"{annotation.place}, where {contrast}")
        return DoubtfulSpan(start, end, label)
    # brat cuts a span at each line end, which leaves nothing but white space between its pieces.
    if any(text[left[1] : right[0]].strip() for left, right in pairwise(pieces)):
        findings.add(DISCONTINUOUS, annotation.place)
        return DoubtfulSpan(start, end, label)
    return start, end, label


def _in_characters(entry: Entry, findings: Findings) -> list[Annotation]:
    """The annotations, converted from another unit if that makes every quotation right."""
    text = entry.text
    if all(annotation.quote is None for annotation in entry.annotations):
        return _unquoted_in_characters(entry, findings)
    if all(_agrees(text, annotation) for annotation in entry.annotations):
        return entry.annotations
    for unit in _UNITS:
        converted = _converted(text, entry.annotations, unit)
        if converted and all(_agrees(text, annotation) for annotation in converted):
            things = f"Texts whose offsets were counted {unit.name}"
            rule = "The quoted text shows it, and they are converted to characters"
            findings.add(WarningKind(things, rule), entry.place)
            return converted
    return entry.annotations


def _unquoted_in_characters(entry: Entry, findings: Findings) -> list[Annotation]:
    """doccano quotes nothing, and its JavaScript may count an emoji as two characters."""
    text = entry.text
    if all(_is_whole_words(text, annotation) for annotation in entry.annotations):
        return entry.annotations
    converted = _converted(text, entry.annotations, _UTF16)
    if not converted or not all(_is_whole_words(text, annotation) for annotation in converted):
        return entry.annotations
    things = f"Texts whose offsets were counted {_UTF16.name}"
    rule = "Only so do their spans hold whole words, and they are converted to characters"
    findings.add(WarningKind(things, rule), entry.place)
    return converted


def _is_whole_words(text: str, annotation: Annotation) -> bool:
    return all(
        0 <= start < end <= len(text)
        and not (text[start].isspace() or text[end - 1].isspace())
        and not (_cuts_word(text, start) or _cuts_word(text, end))
        for start, end in annotation.pieces
    )


def _cuts_word(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and text[offset - 1 : offset + 1].isalnum()


def _converted(text: str, annotations: list[Annotation], unit: _Unit) -> list[Annotation] | None:
    """The annotations in characters; None if an offset falls inside a character, or outside."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    boundaries = np.cumsum(np.concatenate([[unit.origin], unit.widths(codes)]), dtype=np.int64)
    converted = []
    for annotation in annotations:
        offsets = [offset for piece in annotation.pieces for offset in piece]
        if min(offsets) < unit.origin or max(offsets) > boundaries.item(-1):
            return None
        positions = np.searchsorted(boundaries, offsets, side="right") - 1
        if boundaries[positions].tolist() != offsets:
            return None
        pieces = [(start, end) for start, end in positions.reshape(-1, 2).tolist()]
        converted.append(annotation._replace(pieces=pieces))
    return converted


def _check_range(text: str, annotation: Annotation) -> None:
    for start, end in annotation.pieces:
        if start >= end:
            problem = f"the span from {start} to {end} is empty: its end must come after its start"
            raise BadEntry(problem, annotation.place)
        if start < 0 or end > len(text):
            problem = f"the span from {start} to {end} is outside the text's {len(text)} characters"
            for unit in _UNITS:
                if _converted(text, [annotation], unit):
                    problem += f"; it would fit if it was counted {unit.name}"
                    break
            raise BadEntry(problem, annotation.place)


def _covered(text: str, annotation: Annotation) -> str:
    return " ".join(text[start:end] for start, end in annotation.pieces)


def _agrees(text: str, annotation: Annotation) -> bool:
    if annotation.quote is None:
        return True
    inside = all(0 <= start < end <= len(text) for start, end in annotation.pieces)
    return inside and _words(_covered(text, annotation)) == _words(annotation.quote)


def _words(text: str) -> list[str]:
    """Tools respell the white space in a quotation; Label Studio writes a line end as `\\n`."""
    return unicodedata.normalize("NFC", text).replace("\\n", " ").split()
