"""WebAnno TSV 3, which INCEpTION also exports. Each sentence is a text.

#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|value

#Text=Ada King left
1-1     0-3     Ada     PER[1]
1-2     4-8     King    PER[1]
1-3     9-13    left    _
"""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from structseq.data.findings import BadRecord, Findings, WarningKind
from structseq.formats.io.source import Source
from structseq.formats.spans.entry import Annotation, Entry, check_span_count
from structseq.schema.spans import SpanSchema

FIRST_LINE = "#FORMAT=WebAnno TSV 3"
_ID = "#Sentence.id="

_NO_LABEL = WarningKind("Spans without a label", "They are left out")

_TOKEN = re.compile(r"\d+-\d+(?P<part>\.\d+)?\t(?P<start>\d{1,18})-\d+\t(?P<rest>.*)")
_STACKED = re.compile(r"(?:[^\\|]|\\.)+")  # annotations of one token have bars between them
_VALUE = re.compile(r"(?P<label>.*?)(?:(?<!\\)\[(?P<id>\d+)\])?")
_ESCAPE = re.compile(r"\\(->|[\\\[\]|_;*tnrf])")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}

Line = tuple[str, str]  # its place and its text


def span_columns(lines: Iterable[str]) -> list[str]:
    """The full name of each column of a layer of spans, as `LAYER.FEATURE`. These come first."""
    columns = []
    for line in takewhile(lambda line: not line.startswith("#Text="), lines):
        if line.startswith("#T_SP="):
            layer, *features = line.removeprefix("#T_SP=").strip().split("|")
            columns += [f"{layer}.{feature}" for feature in features or [""]]
    return columns


def read_webanno(source: Source, schema: SpanSchema, findings: Findings) -> Iterator[Entry]:
    columns = span_columns(source.peek())
    column = columns.index(schema.spans_key) if schema.spans_key in columns else None
    for lines in _sentences(source):
        try:
            yield _parse(lines, column, findings)
        except BadRecord as fault:
            findings.fault(fault.place or lines[0][0], fault.problem)


def _sentences(source: Source) -> Iterator[list[Line]]:
    """The lines of text and of tokens. Text after tokens opens a new sentence."""
    lines: list[Line] = []
    for number, line in enumerate(source, 1):
        is_text = line.startswith(("#Text=", _ID))
        if is_text and lines and not lines[-1][1].startswith("#"):
            yield lines
            lines = []
        if is_text or (line.strip() and not line.startswith("#")):
            lines.append((source.place(number), line))
    if lines:
        yield lines


def _parse(lines: list[Line], column: int | None, findings: Findings) -> Entry:
    texts = [line.removeprefix("#Text=") for _, line in lines if line.startswith("#Text=")]
    name = next((line.removeprefix(_ID) for _, line in lines if line.startswith(_ID)), None)
    text = _unescape("\n".join(texts))
    spans: dict[object, Annotation] = {}
    for start, end, cells, place in _tokens(text, [each for each in lines if each[1][0] != "#"]):
        if column is None:
            continue
        if column >= len(cells):
            raise BadRecord("the row has fewer columns than the file declares", place=place)
        for value in _STACKED.findall(cells[column].strip()):
            label, id = _VALUE.fullmatch(value).groups()  # type: ignore[union-attr]
            if label == "*":
                findings.add(_NO_LABEL, place)
            elif id in spans:  # the tokens of one span share a number
                spans[id] = spans[id]._replace(pieces=[(spans[id].pieces[0][0], end)])
            elif label != "_":
                spans[id or object()] = Annotation([(start, end)], _unescape(label), None, place)
        check_span_count(len(spans))
    return Entry(text, lines[0][0], list(spans.values()), name=name)


def _tokens(text: str, lines: list[Line]) -> Iterator[tuple[int, int, list[str], str]]:
    """The start, end, further cells and place of each token, and of each marked part of one.

    The file's offsets count UTF-16 units of the whole document. Each token quotes itself, so it is
    found in its sentence instead.
    """
    whole_start = whole_end = whole_offset = 0
    for place, line in lines:
        if not (row := _TOKEN.fullmatch(line)):
            raise BadRecord("a token is written as 1-1, 0-3, Ada, with tabs between", place=place)
        quote, *cells = row["rest"].split("\t")
        earliest = whole_end
        if row["part"]:
            units = text[whole_start:whole_end].encode("utf-16-le")
            before = units[: 2 * (int(row["start"]) - whole_offset)]
            earliest = whole_start + len(before.decode("utf-16-le", "ignore"))
        start = text.find(token := _unescape(quote), earliest)
        if start < 0:
            raise BadRecord(f"the token {token!r:.60} is not in its #Text", place=place)
        if not row["part"]:
            whole_start, whole_end, whole_offset = start, start + len(token), int(row["start"])
        yield start, start + len(token), cells, place


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROLS.get(match[1], match[1]), text)
