"""What people call their columns, and which row of a table is its header."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from structseq.data.tags import are_chunk_tags, intended_tag, is_chunk_tag
from structseq.formats.io.columns import plain_name
from structseq.formats.io.source import Source
from structseq.schema.dialect import BLANKS, Dialect

_NUMBER = r"(id|ids|idx|index|no|nr|num|number)"
_ROLES = {
    "word": r"words?|tokens?|forms?|wordform|text|tokentext|chars?|characters?",
    "label": r"((ner|ne|bio|iob2?|entity|chunk|gold|true)?(labels?|tags?))|ner|ne|bio|iob2?|"
    r"entity|class|target|gold|y",
    "sentence": rf"(sentence|sent|sequence|seq|utterance|tweet|reference){_NUMBER}?|sid",
    "document": rf"(document|doc|file|article|paragraph|record){_NUMBER}?|textid|filename",
    "position": rf"(token|tok|word|row|line)?{_NUMBER}|position|start|end|begin|offset|unnamed0",
    "other": r"[ux]?pos(tags?)?|lemma|chunk|feats|case(id)?|activity(id)?|event|time(stamp)?",
}
_MAX_TITLE_ROWS = 10
_OPENS_WITH_NUMBER = re.compile(r"[-+]?[0-9]")


class FoundHeader(NamedTuple):
    """`doubt` says why a row without usual names was taken for the header."""

    line: int
    names: list[str]
    doubt: str | None = None


def role_of(name: str) -> str | None:
    """What a column of this name usually holds: one of the keys of `_ROLES`."""
    plain = plain_name(name[:50])
    for role, pattern in _ROLES.items():
        if re.fullmatch(pattern, plain):
            return role
    return None


def names_labels(key: str) -> bool:
    return role_of(key) == "label" or plain_name(key).endswith(("tags", "labels"))


def are_column_names(cells: Sequence[str]) -> bool:
    """Whether at least two of the cells are usual names of columns."""
    return len({plain_name(cell) for cell in cells[:100] if role_of(cell)}) >= 2


def find_header(
    source: Source,
    dialect: Dialect,
    rows: Sequence[tuple[int, list[str]]],
    asked: Sequence[str],
    expected: Sequence[str],
) -> FoundHeader | None:
    """The header is the first full row. In CSV and sheets, a title may look like one.

    Args:
        rows: The first rows, each with its line.
        asked: Names that the user gave. A row with all of them is the header.
        expected: The header of a like file. A row with only names from it is the header too.
    """
    is_spreadsheet, is_first_full_row = dialect.is_csv or source.is_typed, True
    for index, (line, given) in enumerate(rows[:_MAX_TITLE_ROWS]):
        cells = [cell.strip() for cell in given]
        under = [row for _, row in rows[index + 1 :]]
        names = set(map(plain_name, cells))
        is_asked_for = asked and names >= set(map(plain_name, asked))
        is_expected = len(cells) > 1 and names <= set(map(plain_name, expected))
        if is_asked_for or is_expected or _are_usual_names(source, cells, under):
            return FoundHeader(line, cells)
        if not all(cells[1:]):  # pandas leaves its index without a name
            continue
        # In CoNLL columns, an odd first label is likelier than a header.
        if is_first_full_row and (is_spreadsheet or any(map(role_of, cells))):
            for name, column in zip(cells, zip(*under, strict=True), strict=False):
                if _stands_out(name, column, dialect, is_spreadsheet):
                    doubt = f"as {name[:40]!r} is unlike the rest of its column."
                    doubt = f"{source.place(line)} is taken for a header, {doubt}"
                    return FoundHeader(line, cells, doubt)
        if not is_spreadsheet:
            break
        is_first_full_row = False
    return None


def _are_usual_names(source: Source, cells: list[str], under: list[list[str]]) -> bool:
    if len(cells) == 1 and source.suffix in (".csv", ".tsv", ".xlsx"):
        return role_of(cells[0]) == "word"
    is_label = cells[-1] and any(row[-1] == cells[-1] and row != cells for row in under)
    return are_column_names(cells) and not is_label


def _stands_out(name: str, column: Sequence[str], dialect: Dialect, is_spreadsheet: bool) -> bool:
    """Whether a cell is a word above a column of tags, or of numbers."""
    values = [value for value in column if value]
    if not name or len(values) < 3 or is_chunk_tag(name) or intended_tag(name):
        return False
    if are_chunk_tags(values) and len(set(values)) > 1:
        return dialect.separator != BLANKS and name not in "_-"
    are_numbers = all(map(_OPENS_WITH_NUMBER.match, values))
    return are_numbers and is_spreadsheet and not _OPENS_WITH_NUMBER.match(name)
