"""PubTator: lines `ID|t|title` and `ID|a|abstract`, then `ID start end quote type` between tabs."""

import re
from collections.abc import Iterator

from structseq.data.findings import BadRecord, Findings
from structseq.formats.io.source import Source
from structseq.formats.spans.entry import Annotation, Entry, as_offset, check_span_count

PASSAGE = re.compile(r"([^|\t]+)\|([ta])\|(.*)", re.DOTALL)

Line = tuple[str, str]  # its place and its text


def read_pubtator(source: Source, findings: Findings) -> Iterator[Entry]:
    """The text of an article is its title, a space and its abstract."""
    for lines in _articles(source):
        try:
            yield _parse(lines)
        except BadRecord as fault:
            findings.fault(fault.place or lines[0][0], fault.problem)


def _articles(source: Source) -> Iterator[list[Line]]:
    """The lines of each article. A title opens one, so blank lines do not matter."""
    lines: list[Line] = []
    for number, line in enumerate(source, 1):
        passage = PASSAGE.match(line)
        if passage and passage[2] == "t" and lines:
            yield lines
            lines = []
        if line.strip():
            lines.append((source.place(number), line))
    if lines:
        yield lines


def _parse(lines: list[Line]) -> Entry:
    (place, first), *rest = lines
    title = PASSAGE.match(first)
    if not title or title[2] != "t":
        raise BadRecord("an article must open with its title, as in 123|t|A title")
    article = title[1].strip()
    check_span_count(len(rest))
    annotations: list[Annotation] = []
    entry = Entry(title[3], place, annotations, name=article)
    abstract = PASSAGE.match(rest[0][1]) if rest else None
    if abstract and abstract[1].strip() == article:
        entry.text += " " + abstract[3]
        del rest[0]
    for place, line in rest:
        cells = [cell.strip() for cell in line.split("\t")]
        if cells[0] != article or len(cells) < 4:
            shape = f"{article}, start, end, text and type, with tabs between"
            raise BadRecord(f"a line of article {article} must hold {shape}", place=place)
        if cells[1][:1].isalpha():  # a relation, such as `CID`, between two concepts
            continue
        if len(cells) < 5 or not cells[4]:
            raise BadRecord("the span has no type", place=place)
        piece = as_offset(cells[1], place), as_offset(cells[2], place)
        annotations.append(Annotation([piece], cells[4], cells[3], place))
    # The offsets count any space at the title's end, unless an editor added it later.
    rest_of_text = entry.text[len(title[3]) :]
    trimmed = title[3].rstrip() + rest_of_text
    if trimmed != entry.text:
        entry.text = max(entry.text, trimmed, key=lambda text: _n_agreeing(text, annotations))
    entry.title_length = len(entry.text) - len(rest_of_text)
    return entry


def _n_agreeing(text: str, annotations: list[Annotation]) -> int:
    return sum(text[slice(*each.pieces[0])] == each.quote for each in annotations)
