"""Telling plain text, a sentence a line, from a table with a token a row.

`Ivo left Oakmere` has the shape of a row of three columns. So a file is a table only if it shows
something that sentences lack: tabs, a header, a column of labels or of codes, or lone words.
"""

import re
from collections.abc import Collection
from typing import Any

from structseq._util.errors import FormatError
from structseq.formats.detect.columns import (
    Roles,
    are_codes,
    cells_under,
    holds_chunk_tags,
    is_numbering,
    open_table,
)
from structseq.formats.detect.trained import are_labels
from structseq.formats.io.source import Source, first_lines, head, most
from structseq.formats.io.table import Table
from structseq.formats.options import ReadOptions
from structseq.schema.dialect import split_on_blanks
from structseq.schema.tokens import TokenSchema

_MANY_ROWS = 6
_SENTENCE_WORDS = 3
# Thai, Khmer, Japanese and Chinese put no spaces between words, and no word is as long as this.
_UNSPACED_SENTENCE = re.compile(r"[\u0e00-\u0e7f\u1780-\u17ff]{20}|[\u3001-\u30ff\u4e00-\u9fff]{8}")


def is_plain_text(source: Source, like: TokenSchema) -> bool:
    """Whether a file to be tagged holds sentences."""
    rows, labels = head(source), like.labels
    if not rows or source.is_sheet or source.suffix in (".csv", ".tsv"):
        return False
    if most(rows, lambda row: "\t" in row.strip()):
        return False
    try:
        table = open_table(source, ReadOptions(), like.header)
    except FormatError:  # such as commas that might separate columns
        return True
    n_rows = sum(not row.lstrip().startswith("#") for row in rows)
    is_even = len(table.sample) + bool(table.header) >= 0.9 * n_rows

    if _has_known_labels(table, like) and 2 * len(table.sample) >= n_rows:
        return False
    if table.width == 1:
        return not _are_lone_words(table, rows, labels)
    if not is_even or not table.sample:
        return not _are_gaps_and_labels(rows, labels)
    if table.header and not table.warnings:
        return False
    return not _is_unlabelled_table(table, like)


def refuse_sentences_as_tokens(table: Table, roles: Roles, labels: Collection[Any]) -> None:
    """Refuse a table whose cells hold whole sentences."""
    if not table.sample:
        return
    positions = [roles.inputs[0][0]]
    if roles.label:
        if are_labels(cells_under(table, roles.label[0]), labels):
            return
        positions.append(roles.label[0])
    if any(most(cells_under(table, position), is_sentence) for position in positions):
        raise FormatError(
            f"{table.source.name} seems to have a whole sentence where a token should be. To tag "
            "a column of texts, give --spans and name it with --columns. If each line is a "
            "sentence, give --format=text; or, if these are tokens, give --format=conll."
        )


def is_sentence(cell: str) -> bool:
    return len(cell.split(maxsplit=5)) >= _SENTENCE_WORDS or bool(_UNSPACED_SENTENCE.search(cell))


def _has_known_labels(table: Table, like: TokenSchema) -> bool:
    if table.width < 2:
        return False
    columns = [cells_under(table, position) for position in range(min(table.width, 100))]
    if any(holds_chunk_tags(cells) and all(cells) for cells in columns[1:] + columns[:1]):
        # A lone row, such as `Take the B-52 home`, must have the shape of the training file's.
        return len(table.sample) > 2 or table.width in (2, like.width)
    if len(table.sample) == 1 and table.width != like.width:
        return False
    position = like.label if table.width == like.width else -1
    position = position if isinstance(position, int) else -1
    return are_labels(cells_under(table, position), like.labels)


def _are_gaps_and_labels(rows: list[str], labels: Collection[Any]) -> bool:
    """Whether rows are lone words, and words with a label."""
    table = list(map(split_on_blanks, rows))
    labelled = [cells[1] for cells in table if len(cells) == 2]
    return all(len(cells) <= 2 for cells in table) and are_labels(labelled, labels)


def _are_lone_words(table: Table, rows: list[str], labels: Collection[Any]) -> bool:
    n_spaced = sum(" " in row.strip() and not row.startswith("#") for row in rows)
    if not n_spaced:
        return bool(table.sample) and not most(rows, lambda row: " " in row.strip())
    if _are_gaps_and_labels(rows, labels):
        return True
    if table.has_blank_rows and 3 * n_spaced < len(rows):
        raise _doubt(table, "--separator=tab")
    return False


def _is_unlabelled_table(table: Table, like: TokenSchema) -> bool:
    """Whether rows that all have one number of cells are columns."""
    columns = [cells_under(table, position) for position in range(min(table.width, 100))]
    is_numbered = is_numbering(columns[0])
    has_codes = all(map(are_codes, columns[2:] if is_numbered else columns[1:]))
    has_blank_rows = table.has_blank_rows or not first_lines(table.source)[-1].strip()
    widths = {like.n_inputs} | ({like.width, like.width - 1} if like.width else set())
    has_many_rows = len(table.sample) >= _MANY_ROWS

    if like.n_inputs > 1:  # text is of no use, so the training file's shape is enough
        return has_codes or has_many_rows or not like.has_codes
    if has_blank_rows and len(table.sample) > 1:
        repeats = has_many_rows and 2 * len(set(columns[-1])) <= len(table.sample)
        if is_numbered or (has_codes and _has_letters(columns[-1])):
            return True
        if repeats and table.has_blank_rows and _has_long_blocks(table):
            raise _doubt(table, "--format=conll")
    if table.width in widths and has_codes:
        if like.width and like.width > 2:
            return True
        if len(table.sample) > 2 and _has_letters(columns[-1]):
            raise _doubt(table, "--format=conll")
    return False


def _has_letters(cells: list[str]) -> bool:
    return most(cells, lambda cell: any(map(str.isalpha, cell)))


def _has_long_blocks(table: Table) -> bool:
    """Text may have a blank line after each sentence, and a table has several rows between."""
    n_blank = sum(not line.strip() for line in first_lines(table.source))
    return len(table.sample) >= 2 * n_blank


def _doubt(table: Table, option: str) -> FormatError:
    return FormatError(
        f"{table.source.name} may have a sentence on each line, or a token. Give --format=text "
        f"for sentences, or {option} for tokens."
    )
