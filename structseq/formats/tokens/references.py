"""Tagged references, one a line: `<author> A. Author. </author> <title> A title. </title>`."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from structseq._util.text import printable
from structseq.formats.io.markup import MAX_DEPTH
from structseq.formats.tokens.base import (
    BadRecord,
    Format,
    Options,
    Record,
    Tagging,
    label_text,
    rank_comment,
)
from structseq.formats.tokens.fields import add_words, check_level, check_words, runs

MAX_TAGS = 500_000

_NAME = r"[^\W\d][\w-]*+"
_CONFIDENCE = r'(?: confidence="[0-9.]*+")?'
TAG = re.compile(rf"<(/?)({_NAME}){_CONFIDENCE}>")
_ANY_TAG = re.compile(r"<(/?)([^<>]++)>")
_CLOSING_TAG = re.compile(r"</([^<>]++)>")
_PLAIN_NAME = re.compile(_NAME)
_ENDS_IN_CONFIDENCE = re.compile(r' confidence="[0-9.]*+"$')
_RECORD_MARK = "NEWREFERENCE"
_LOOKS_LIKE_MARKUP = re.compile(rf"&(?=lt;|gt;|amp;)|<(?=/|{_NAME}(?:>|$))")


class _Tag(NamedTuple):
    name: str
    closes: bool
    start: int
    stop: int


class _Piece(NamedTuple):
    """The text between two tags, and the tags that are open around it."""

    text: str
    tags: tuple[str, ...]


class References(Format):
    """Tokens are split on white space, and those outside any tag are unlabelled."""

    name = "references"
    takes = ("label",)
    one_line_each = True

    def __init__(self, options: Options, labelled: bool = True) -> None:
        super().__init__(options, labelled)
        check_level(options.label)

    def describe(self) -> dict[str, str]:
        return {"input": "words", "label": "the tag around each word"}

    def parse(self, record: Record) -> None:
        line = record.lines[0]
        if line.count("<") > MAX_TAGS:
            raise BadRecord(f"this line has more than the limit of {MAX_TAGS:,} tags")
        open_tags: list[str] = []
        pieces, position = [], 0
        for tag in _tags(line):
            pieces.append(_Piece(line[position : tag.start], tuple(open_tags)))
            position = tag.stop
            if tag.name != _RECORD_MARK:
                _follow(open_tags, tag)
        pieces.append(_Piece(line[position:], tuple(open_tags)))
        if len(open_tags) > 1:
            raise BadRecord(f"<{open_tags[0]}> is not closed before <{open_tags[1]}>")
        # A tag with no words after it mislabels nothing.
        if open_tags and any(text.strip() for text, _ in takewhile(_is_inside, reversed(pieces))):
            raise BadRecord(f"<{open_tags[0]}> is not closed")
        for text, tags in pieces:
            add_words(record, _unescape(text), tags, self.options.label)

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        check_words(tokens)
        for label in labels:
            name = "field" if label is None else label_text(label)
            if name == _RECORD_MARK or not _PLAIN_NAME.fullmatch(name):
                raise BadRecord(f"{label!r} cannot be the name of a tag")
        return [_mark_up(tokens, Tagging(list(labels)))]

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        return [*rank_comment(tagging), _mark_up(record.tokens, tagging)]


def has_field(line: str) -> bool:
    """Whether a line has a tag that the line itself closes."""
    return any(f"<{name}>" in line for name in _CLOSING_TAG.findall(line[:10_000]))


def _tags(line: str) -> Iterator[_Tag]:
    """`<book title>` is a tag if `</book title>` is there too. `<http://a.org>` is text."""
    closed = set(_CLOSING_TAG.findall(line))
    opened = set()
    for match in _ANY_TAG.finditer(line):
        closes, name = bool(match[1]), match[2]
        if name.endswith('"'):
            name = _ENDS_IN_CONFIDENCE.sub("", name)
        is_paired = name in opened if closes else name in closed
        if is_paired or _PLAIN_NAME.fullmatch(name) or (closes and _are_words(name)):
            opened.add(name)
            yield _Tag(_unescape(name), closes, match.start(), match.end())


def _are_words(name: str) -> bool:
    return all(map(_PLAIN_NAME.fullmatch, name.split(" ", 10)))


def _follow(open_tags: list[str], tag: _Tag) -> None:
    if not tag.closes:
        if len(open_tags) == MAX_DEPTH:
            raise BadRecord(f"<{open_tags[0]}> is not closed before <{open_tags[1]}>")
        open_tags.append(tag.name)
    elif not open_tags:
        raise BadRecord(f"</{tag.name}> closes a tag that was not opened")
    elif open_tags[-1] != tag.name:
        raise BadRecord(f"<{open_tags[-1]}> is not closed before </{tag.name}>")
    else:
        open_tags.pop()


def _is_inside(piece: _Piece) -> bool:
    return bool(piece.tags)


def _mark_up(tokens: Sequence[str], tagging: Tagging) -> str:
    parts = []
    for run in runs(tokens, tagging):
        text = " ".join(map(_escape, run.words))
        if run.label is not None:
            name = _escape_name(run.label)
            text = f"<{name}{run.attribute}> {text} </{name}>"
        parts.append(text)
    return " ".join(parts)


def _escape(token: str) -> str:
    return _LOOKS_LIKE_MARKUP.sub(lambda match: "&amp;" if match[0] == "&" else "&lt;", token)


def _escape_name(label: Any) -> str:
    return printable(label).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
