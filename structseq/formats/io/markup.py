"""XML, an element at a time, on expat. Entities are never defined, expanded or fetched."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NoReturn
from xml.parsers import expat

from structseq._util.errors import UserError
from structseq.formats.io.source import Source, TextSource

MAX_DEPTH = 50
MAX_RECORD_ELEMENTS = 500_000
# expat starts an unfinished tag again with each piece that it is fed, which takes quadratic time.
MAX_TAG_CHARACTERS = 1_000_000

_PIECE_CHARACTERS = 65_536
_PROLOGUE = re.compile(r"\s*<(\?xml\s|!DOCTYPE\s)")


class Element:
    """An element, named without any namespace prefix. `content` is its text and its children."""

    __slots__ = ("attributes", "content", "line", "name")

    def __init__(self, name: str, attributes: dict[str, str], line: int) -> None:
        self.name = name
        self.attributes = attributes
        self.line = line
        self.content: list[str | Element] = []

    @property
    def children(self) -> list["Element"]:
        return [part for part in self.content if isinstance(part, Element)]


class XmlFile:
    """Iterating gives each child of the root, whole, and keeps none of them.

    Attributes:
        root: The root without its content, once iteration has reached it.
    """

    def __init__(self, source: Source, keeps_text: bool = True) -> None:
        self.source = source
        self.root: Element | None = None
        self._open: list[Element] = []
        self._finished: list[Element] = []
        self._in_parts: set[Element] = set()  # open elements with a text that came in parts
        self._n_elements = 0  # in the root's current child
        self._n_blank_lines = 0  # before the XML, where expat allows none
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.specified_attributes = True  # a DTD's defaults would be repeated as entities are
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text if keeps_text else None
        parser.EntityDeclHandler = self._refuse_entity
        parser.SkippedEntityHandler = self._refuse_entity
        # From expat 2.6 on, a piece may be put aside unread, which hides how far a tag reaches.
        if hasattr(parser, "SetReparseDeferralEnabled"):
            parser.SetReparseDeferralEnabled(False)

    def __iter__(self) -> Iterator[Element]:
        position, n_unparsed = -1, 0
        for piece in self._pieces():
            self._feed(piece, is_last=False)
            if self._parser.CurrentByteIndex != position:
                position, n_unparsed = self._parser.CurrentByteIndex, 0
            n_unparsed += len(piece)
            if n_unparsed > MAX_TAG_CHARACTERS:
                self._refuse(f"a tag is longer than the limit of {MAX_TAG_CHARACTERS:,} characters")
            yield from self._finished
            self._finished = []
        self._feed(b"", is_last=True)
        yield from self._finished

    def _pieces(self) -> Iterator[str | bytes]:
        """The file's own bytes, for expat to decode as they declare, unless the user has said."""
        source, has_begun = self.source, False
        as_bytes = isinstance(source, TextSource) and source.encoding is None
        for chunk in source.undecoded_chunks() if as_bytes else source.chunks():  # type: ignore
            if not has_begun:
                self._n_blank_lines += chunk.count("\n", 0, len(chunk) - len(chunk.lstrip()))
                chunk = chunk.lstrip()
                has_begun = bool(chunk)
            for start in range(0, len(chunk), _PIECE_CHARACTERS):
                piece = chunk[start : start + _PIECE_CHARACTERS]
                yield piece.encode(errors="surrogateescape") if as_bytes else piece

    def _feed(self, piece: str | bytes, is_last: bool) -> None:
        try:
            self._parser.Parse(piece, is_last)
        except UserError:
            raise
        except (ValueError, LookupError):
            self._refuse("the XML declares an encoding that must be named with --encoding.")
        except expat.ExpatError as error:
            problem = f"this is not well-formed XML ({expat.ErrorString(error.code)})"
            raise self.source.error(
                error.lineno + self._n_blank_lines,
                f"{problem}. Every tag must be closed, and in text & is written &amp; and < &lt;. "
                "A file that is not in the encoding that it declares needs --encoding.",
            ) from None

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        element = Element(name.rpartition(":")[2], attributes, self._line())
        depth = len(self._open)
        if depth == 0:
            self.root = element
        elif depth == 1:
            self._n_elements = 0
        else:
            self._open[-1].content.append(element)
        self._open.append(element)
        self._n_elements += 1
        if depth >= MAX_DEPTH:
            self._refuse(f"the XML is nested deeper than the limit of {MAX_DEPTH} levels")
        if self._n_elements > MAX_RECORD_ELEMENTS:
            self._refuse(f"a record has more than the limit of {MAX_RECORD_ELEMENTS:,} elements")

    def _end(self, name: str) -> None:
        element = self._open.pop()
        if self._in_parts and element in self._in_parts:
            self._in_parts.remove(element)
            element.content = _join_text(element.content)
        if len(self._open) == 1:
            self._finished.append(element)

    def _text(self, text: str) -> None:
        if len(self._open) > 1:
            content = self._open[-1].content
            if content and isinstance(content[-1], str):
                self._in_parts.add(self._open[-1])
            content.append(text)

    def _refuse_entity(self, name: str, *_: object) -> None:
        self._refuse(f"the entity {name[:40]!r} is not expanded. Write its text in its place.")

    def _refuse(self, problem: str) -> NoReturn:
        raise self.source.error(self._line(), problem)

    def _line(self) -> int:
        return self._parser.CurrentLineNumber + self._n_blank_lines


def _join_text(content: list[str | Element]) -> list[str | Element]:
    """expat may hand over one text in several parts, cut anywhere."""
    joined: list[str | Element] = []
    for is_text, parts in groupby(content, lambda part: isinstance(part, str)):
        if is_text:
            joined.append("".join(map(str, parts)))
        else:
            joined += parts
    return joined


def has_xml_prologue(line: str) -> bool:
    """Whether a file's first line declares it to be XML."""
    return bool(_PROLOGUE.match(line))
