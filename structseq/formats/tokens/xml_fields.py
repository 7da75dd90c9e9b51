"""XML with an element a sequence, and in it an element a field, as AnyStyle and usaddress have."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from structseq.formats.io.markup import Element, XmlFile, has_xml_prologue
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import BadRecord, Format, Options, Record, Tagging, label_text
from structseq.formats.tokens.fields import add_words, check_level, check_words, runs

# A character that cannot be in an element's name is written as `_x0020_` is for a space.
_NOT_IN_NAMES = re.compile(r"^[^A-Za-z_]|[^A-Za-z0-9_.-]|_(?=x[0-9A-F]{4})")
_ENCODED = re.compile(r"_x(0[0-9A-F]{5}|10[0-9A-F]{4}|(?!D[89A-F])[0-9A-F]{4})_")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_OPENING_TAG = r"\s*+<(?!NEWREFERENCE)([^\W\d][\w:.-]*+)(?:\s[^<>]*+)?>"
_ROOT = re.compile(rf"{_OPENING_TAG}\s*+(?:<|$)")
_THREE_LEVELS = re.compile(_OPENING_TAG * 3)


class _XmlRecord(Record):
    element: Element


class XmlFields(Format):
    """Tokens are split on white space, and those outside any field are unlabelled."""

    name = "xml"
    takes = ("label",)
    one_line_each = True

    def __init__(self, options: Options, labelled: bool = True) -> None:
        super().__init__(options, labelled)
        check_level(options.label)
        self._file: XmlFile | None = None

    def describe(self) -> dict[str, str]:
        return {"input": "words", "label": "the element around each word"}

    def split(self, source: Source) -> Iterator[Record]:
        self._file = XmlFile(source)
        for element in self._file:
            record = _XmlRecord(element.line, [])
            record.element = element
            yield record

    def parse(self, record: Record) -> None:
        assert isinstance(record, _XmlRecord)
        self._add(record, record.element, ())

    def opening(self) -> list[str]:
        return ['<?xml version="1.0" encoding="UTF-8"?>', f"<{self._root_name()}>"]

    def closing(self) -> list[str]:
        return [f"</{self._root_name()}>"]

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        check_words(tokens)
        names = [None if label is None else label_text(label) for label in labels]
        if "" in names or any(_NOT_IN_XML.search(text or "") for text in (*tokens, *names)):
            raise BadRecord("XML cannot hold an empty label or a control character")
        if not tokens:
            return []
        return [_mark_up("sequence", {}, tokens, Tagging(names))]

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        assert isinstance(record, _XmlRecord)
        attributes = dict(record.element.attributes)
        if tagging.rank is not None:
            attributes |= {"rank": str(tagging.rank), "probability": f"{tagging.probability:.6g}"}
        return [_mark_up(record.element.name, attributes, record.tokens, tagging)]

    def _add(self, record: Record, element: Element, tags: tuple[str, ...]) -> None:
        for part in element.content:
            if isinstance(part, str):
                add_words(record, part, tags, self.options.label)
            else:
                self._add(record, part, (*tags, _decode_name(part.name)))

    def _root_name(self) -> str:
        return self._file.root.name if self._file and self._file.root else "dataset"


def is_xml(source: Source, rows: list[str]) -> bool:
    """Whether a file is one XML document. Each line of tagged references closes its own tags."""
    if not rows or not rows[0].lstrip().startswith("<"):
        return False
    if has_xml_prologue(rows[0]) or rows[0].lstrip().startswith("<!--"):
        return True
    root = _ROOT.match(rows[0])
    if not root:
        return False
    if f"</{root[1]}>" not in rows[0]:
        return source.suffix == ".xml" or 2 * sum("</" in row for row in rows) >= len(rows) - 2
    is_one_element = rows[0].rstrip().endswith(f"</{root[1]}>") and len(rows) == 1
    return is_one_element and bool(_THREE_LEVELS.match(rows[0]))


def _mark_up(name: str, attributes: dict[str, str], tokens: Sequence[str], tagging: Tagging) -> str:
    fields = []
    for run in runs(tokens, tagging):
        text = escape(" ".join(run.words), quote=False)
        if run.label is not None:
            field = _encode_name(str(run.label) or "_")
            text = f"<{field}{run.attribute}>{text}</{field}>"
        fields.append(text)
    pairs = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return f"  <{name}{pairs}>{' '.join(fields)}</{name}>"


def _encode_name(label: str) -> str:
    def encode(match: re.Match[str]) -> str:
        code = ord(match[0])
        return f"_x{code:04X}_" if code <= 0xFFFF else f"_x{code:06X}_"

    # expat knows the letters of the older alphabets, such as é, but not every script.
    return _NOT_IN_NAMES.sub(lambda m: m[0] if _is_latin_letter(m[0]) else encode(m), label)


def _is_latin_letter(character: str) -> bool:
    return "\xc0" <= character <= "\xff" and character.isalpha()


def _decode_name(name: str) -> str:
    return _ENCODED.sub(lambda match: chr(int(match[1], 16)), name) if "_x" in name else name
