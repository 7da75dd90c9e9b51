"""The reader of each format. A new one is listed here, and gets a rule in `detect.recognition`."""

from structseq.data.findings import Findings
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Reader
from structseq.formats.tokens.conllu import Conllu
from structseq.formats.tokens.crfsuite import Crfsuite
from structseq.formats.tokens.inline import InlineTags
from structseq.formats.tokens.jsonl import JsonArray, JsonLines
from structseq.formats.tokens.lists import ListCells
from structseq.formats.tokens.references import References
from structseq.formats.tokens.tables import TableReader
from structseq.formats.tokens.text import PastedBibliography, PlainText
from structseq.formats.tokens.xml_fields import XmlFields
from structseq.schema.tokens import TABLES, TokenSchema

LABELLED: dict[str, type[Reader]] = {
    **dict.fromkeys(TABLES, TableReader),
    "conllu": Conllu,
    "references": References,
    "xml": XmlFields,
    "crfsuite": Crfsuite,
    "jsonl": JsonLines,
    "json": JsonArray,
    "lists": ListCells,
    "inline": InlineTags,
}
UNLABELLED: dict[str, type[Reader]] = {"text": PlainText, "bibliography": PastedBibliography}
READERS = LABELLED | UNLABELLED


def open_reader(schema: TokenSchema, source: Source, findings: Findings) -> Reader:
    return READERS[str(schema.format)](schema, source, findings)
