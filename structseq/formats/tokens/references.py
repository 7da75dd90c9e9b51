"""Tagged references, one a line: `<author> A. Author. </author> <title> A title. </title>`."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from structseq._util.text import printable
from structseq.data.document import OUTSIDE
from structseq.data.findings import BadRecord
from structseq.formats.io.markup import MAX_DEPTH
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord
from structseq.formats.tokens.fields import TextNode, read_pieces, runs
from structseq.schema.tokens import TokenSchema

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


class References(Reader):
    takes = ("label",)
    one_line_each = True

    @staticmethod
    def describe(schema: TokenSchema) -> dict[str, str]:
        return {"input": "words", "label": "the tag around each word"}

    def parse(self, record: TokenRecord) -> None:
        line = record.lines[0]
        if line.count("<") > MAX_TAGS:
            raise BadRecord(f"this line has more than the limit of {MAX_TAGS:,} tags")
        open_tags: tuple[str, ...] = ()
        pieces: list[TextNode] = []
        position = 0
        for name, closes, start, stop in _tags(line):
            pieces.append((_unescape(line[position:start]), open_tags))
            position = stop
            if name != _RECORD_MARK:
                open_tags = _closed(open_tags, name) if closes else _opened(open_tags, name)
        pieces.append((_unescape(line[position:]), open_tags))
        if len(open_tags) > 1:
            raise BadRecord(f"<{open_tags[0]}> is not closed before <{open_tags[1]}>")
        # A tag with no words after it mislabels nothing.
        if open_tags and any(text.strip() for text, _ in takewhile(_is_inside, reversed(pieces))):
            raise BadRecord(f"<{open_tags[0]}> is not closed")
        read_pieces(record, pieces, self.schema)

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        return [*tagging.rank_comment(), mark_up(record, tagging, self.schema.outside or OUTSIDE)]


def mark_up(record: TokenRecord, tagging: Tagging, bare: str | None) -> str:
    """The words in their tags. Those with the label `bare` get none."""
    parts = []
    for run in runs(record, tagging):
        text = " ".join(map(_escape, run.text.split(" ")))
        if run.label != bare:
            name = _escape_name(run.label)
            text = f"<{name}{run.attribute}> {text} </{name}>"
        parts.append(text)
    return " ".join(parts)


def without_tags(line: str) -> str:
    """The text of a line, whether or not its tags are well nested."""
    edges = [0, *(edge for _, _, *ends in _tags(line) for edge in ends), len(line)]
    text = "".join(line[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
    return " ".join(_unescape(text).split())


def is_name(name: str) -> bool:
    return name != _RECORD_MARK and bool(_PLAIN_NAME.fullmatch(name))


def has_field(line: str) -> bool:
    """Whether a line has a tag that the line itself closes."""
    return any(f"<{name}>" in line for name in _CLOSING_TAG.findall(line[:10_000]))


def _tags(line: str) -> Iterator[tuple[str, bool, int, int]]:
    """Each tag's name, whether it closes, its start and its stop.

    `<book title>` is a tag if `</book title>` is there too. `<http://a.org>` is text.
    """
    closed = set(_CLOSING_TAG.findall(line))
    opened = set()
    for match in _ANY_TAG.finditer(line):
        closes, name = bool(match[1]), match[2]
        if name.endswith('"'):
            name = _ENDS_IN_CONFIDENCE.sub("", name)
        is_paired = name in opened if closes else name in closed
        if is_paired or _PLAIN_NAME.fullmatch(name) or (closes and _are_words(name)):
            opened.add(name)
            yield _unescape(name), closes, match.start(), match.end()


def _are_words(name: str) -> bool:
    return all(map(_PLAIN_NAME.fullmatch, name.split(" ", 10)))


def _opened(open_tags: tuple[str, ...], name: str) -> tuple[str, ...]:
    if len(open_tags) == MAX_DEPTH:
        raise BadRecord(f"<{open_tags[0]}> is not closed before <{open_tags[1]}>")
    return (*open_tags, name)


def _closed(open_tags: tuple[str, ...], name: str) -> tuple[str, ...]:
    if not open_tags:
        raise BadRecord(f"</{name}> closes a tag that was not opened")
    if open_tags[-1] != name:
        raise BadRecord(f"<{open_tags[-1]}> is not closed before </{name}>")
    return open_tags[:-1]


def _is_inside(piece: TextNode) -> bool:
    _, tags = piece
    return bool(tags)


def _escape(token: str) -> str:
    return _LOOKS_LIKE_MARKUP.sub(lambda match: "&amp;" if match[0] == "&" else "&lt;", token)


def _escape_name(label: Any) -> str:
    return printable(label).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _unescape(text: str) -> str:
    if "&" not in text:
        return text
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
