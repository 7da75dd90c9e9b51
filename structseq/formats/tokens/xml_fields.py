"""XML with an element a sequence, and in it an element a field, as AnyStyle and usaddress have."""

import re
from collections.abc import Iterator
from html import escape

from structseq.data.document import OUTSIDE
from structseq.data.findings import Findings
from structseq.formats.io.markup import Element, XmlFile
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord
from structseq.formats.tokens.fields import TextNode, read_pieces, runs
from structseq.schema.tokens import TokenSchema

PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>'

# A character that cannot be in an element's name is written as `_x0020_` is for a space.
_NOT_IN_NAMES = re.compile(r"^[^A-Za-z_]|[^A-Za-z0-9_.-]|_(?=x[0-9A-F]{4})")
_ENCODED = re.compile(r"_x(0[0-9A-F]{5}|10[0-9A-F]{4}|(?!D[89A-F])[0-9A-F]{4})_")


class XmlFields(Reader):
    takes = ("label",)
    one_line_each = True

    def __init__(self, schema: TokenSchema, source: Source, findings: Findings) -> None:
        super().__init__(schema, source, findings)
        self._file = XmlFile(source)

    @staticmethod
    def describe(schema: TokenSchema) -> dict[str, str]:
        return {"input": "words", "label": "the element around each word"}

    def split(self) -> Iterator[TokenRecord]:
        return (TokenRecord(element.line, [], content=element) for element in self._file)

    def parse(self, record: TokenRecord) -> None:
        read_pieces(record, list(_pieces(record.content, ())), self.schema)

    def metadata(self, record: TokenRecord) -> dict[str, str]:
        return dict(record.content.attributes)

    def opening(self) -> list[str]:
        root = self._root()
        return [PROLOGUE, f"<{root.name}{_attributes(root.attributes)}>"]

    def closing(self) -> list[str]:
        return [f"</{self._root().name}>"]

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        attributes = self.metadata(record)
        if tagging.rank is not None:
            attributes |= {"rank": str(tagging.rank), "probability": f"{tagging.probability:.6g}"}
        bare = self.schema.outside or OUTSIDE
        return [mark_up(record.content.name, attributes, record, tagging, bare)]

    def _root(self) -> Element:
        return self._file.root or Element("dataset", {}, 0)


def mark_up(
    name: str, attributes: dict[str, str], record: TokenRecord, tagging: Tagging, bare: str | None
) -> str:
    """One element with the fields in it. Words with the label `bare` are in none."""
    fields = []
    for run in runs(record, tagging):
        text = escape(run.text, quote=False)
        if run.label != bare:
            field = _encode_name(str(run.label) or "_")
            text = f"<{field}{run.attribute}>{text}</{field}>"
        fields.append(text)
    return f"  <{name}{_attributes(attributes)}>{' '.join(fields)}</{name}>"


def _attributes(attributes: dict[str, str]) -> str:
    return "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())


def _pieces(element: Element, tags: tuple[str, ...]) -> Iterator[TextNode]:
    for part in element.content:
        if isinstance(part, str):
            yield part, tags
        else:
            yield from _pieces(part, (*tags, _decode_name(part.name)))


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
