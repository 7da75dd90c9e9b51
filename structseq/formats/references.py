"""Tagged references, one a line: `<author> A. Author. </author> <title> A title. </title>`."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from structseq.formats.base import BadRecord, Format, Record, Tagging, label_text, rank_comment

_NAME = r"[^\W\d][\w-]*+"
TAG = re.compile(rf'<(/?)({_NAME})(?: confidence="[0-9.]*+")?>')
_RECORD_MARK = "NEWREFERENCE"
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_ENTITY = re.compile("|".join(_ENTITIES))
_LOOKS_LIKE_MARKUP = re.compile(rf"&(?=lt;|gt;|amp;)|<(?=/?{_NAME}(?:>|$))")


class References(Format):
    """Tokens are split on white space, and those outside any tag are unlabelled."""

    name = "references"
    one_line_each = True

    def parse(self, record: Record) -> None:
        text, *parts = TAG.split(record.lines[0])
        _add_words(record, text, None)
        field = None
        for closes, name, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            if field is not None and not (closes and name == field):
                raise BadRecord(f"<{field}> is not closed before <{closes}{name}>")
            if field is None and closes and name != _RECORD_MARK:
                raise BadRecord(f"</{name}> closes a tag that was not opened")
            field = None if closes or name == _RECORD_MARK else name
            _add_words(record, text, field)
        if field is not None and text.strip():  # a tag with no words after it mislabels nothing
            raise BadRecord(f"<{field}> is not closed")

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        for token in tokens:
            if not isinstance(token, str) or token.split() != [token]:
                raise BadRecord(f"{token!r} is not a word without white space")
        for label in labels:
            name = "field" if label is None else label_text(label)
            if name == _RECORD_MARK or not re.fullmatch(_NAME, name):
                raise BadRecord(f"{label!r} cannot be the name of a tag")
        return [_mark_up(tokens, Tagging(list(labels)))]

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        return [*rank_comment(tagging), _mark_up(record.tokens, tagging)]


def _add_words(record: Record, text: str, label: str | None) -> None:
    words = _ENTITY.sub(lambda match: _ENTITIES[match[0]], text).split()
    record.tokens += words
    record.labels += [label] * len(words)


def _mark_up(tokens: Sequence[str], tagging: Tagging) -> str:
    """A field's confidence is that of its least certain token."""
    parts = []
    for label, group in groupby(range(len(tokens)), tagging.labels.__getitem__):
        positions = list(group)
        text = " ".join(_escape(tokens[position]) for position in positions)
        if label is not None:
            note = ""
            if tagging.confidences:
                note = f' confidence="{min(tagging.confidences[at] for at in positions):.4f}"'
            text = f"<{label}{note}> {text} </{label}>"
        parts.append(text)
    return " ".join(parts)


def _escape(token: str) -> str:
    return _LOOKS_LIKE_MARKUP.sub(lambda match: "&amp;" if match[0] == "&" else "&lt;", token)
