"""Texts and their true spans, as users give them."""

import math
from numbers import Integral
from typing import Any

from structseq._util.errors import InputError, InputTypeError
from structseq.data.containers import as_list
from structseq.data.document import DoubtfulSpan, GivenSpan
from structseq.data.taught import TaughtSpans

_SHAPE = "Give a list of (start, end, label) for each text, as in [[(0, 3, 'PER')], []]."
# Soft hyphens, spaces without width and marks of direction. No token begins or ends with one.
_UNSEEN = dict.fromkeys(
    [0xAD, 0x61C, 0x200B, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2060, 0x2070), 0xFEFF],
    " ",
)


def as_texts(texts: Any) -> list[str]:
    texts = as_list(texts, "texts", "Give a list of strings; for one, write [text].")
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputTypeError(f"text {number} is {text!r:.40}, and not a string")
    return texts


def checked_spans(texts: list[str], spans: Any) -> list[list[GivenSpan] | None]:
    """Each text's spans as trimmed tuples, or None if it is not annotated.

    A span is `(start, end, label)`, or a dict with those keys.
    """
    spans = as_list(spans, "spans", _SHAPE)
    if len(spans) != len(texts):
        raise InputError(f"there are {len(texts)} texts and {len(spans)} lists of spans. {_SHAPE}")
    checked: list[list[GivenSpan] | None] = []
    for number, (text, own) in enumerate(zip(texts, spans, strict=True)):
        if own is None or (isinstance(own, float) and math.isnan(own)):  # a frame's empty cell
            checked.append(None)
        elif isinstance(own, TaughtSpans):
            checked.append(own)
        else:
            own = as_list(own, f"spans[{number}]", _SHAPE)
            checked.append([trim(text, _checked_span(span, len(text), number)) for span in own])
    return checked


def trim(text: str, span: GivenSpan) -> GivenSpan:
    """The span without white space or unseen marks at its ends, unless it holds nothing else."""
    start, end, label = span
    marked = text[start:end]
    if marked[:1].isalnum() and marked[-1].isalnum():  # as nearly all are
        return span
    if not marked.isascii():
        marked = marked.translate(_UNSEEN)
    if not marked.strip():
        return span
    trimmed = end - len(marked.lstrip()), start + len(marked.rstrip()), label
    return DoubtfulSpan(*trimmed) if isinstance(span, DoubtfulSpan) else trimmed


def _checked_span(span: Any, length: int, number: int) -> GivenSpan:
    match span:
        case [Integral() as start, Integral() as end, str() as label, *_] | {
            "start": Integral() as start,
            "end": Integral() as end,
            "label": str() as label,
        } if label.strip():
            if not 0 <= int(start) < int(end) <= length:
                raise InputError(
                    f"text {number} has {length} characters, and a span from {start} to {end}. "
                    "A span's end must come after its start, and both lie in the text."
                )
            return span if isinstance(span, DoubtfulSpan) else (int(start), int(end), str(label))
    raise InputTypeError(f"text {number} has the span {span!r:.60}. {_SHAPE}")
