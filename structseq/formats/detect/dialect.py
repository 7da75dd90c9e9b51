"""Finding a table's separator from its first rows, and its quoting from all of them."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

from structseq._util.errors import FormatError, InputError, InputTypeError
from structseq.data.findings import BadRecord
from structseq.data.tags import are_chunk_tags
from structseq.formats.detect.headers import are_column_names
from structseq.formats.io.decoding import split_lines
from structseq.formats.io.quotes import take_quoted_row
from structseq.formats.io.rows import SHEET_DIALECT
from structseq.formats.io.source import Source, most
from structseq.schema.dialect import BLANKS, TAB, Dialect, split_on_blanks

_NAMED_SEPARATORS = {"tab": TAB, "\\t": TAB, "space": BLANKS}
_USUAL_CHARACTERS = ";,|"  # `;` comes first, as a file that has it may have decimal commas too
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')

_quoting_of: WeakKeyDictionary[Source, bool] = WeakKeyDictionary()  # so a file is searched once


def _parse_separator(separator: str) -> str:
    """The character that a value of `--separator` stands for."""
    if not isinstance(separator, str):
        raise InputTypeError(f"separator must be a string, not {separator!r}")
    character = _NAMED_SEPARATORS.get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n\0':
        raise InputError(f"the separator must be tab, space or one character, not {separator!r}")
    return character


def find_dialect(source: Source, rows: list[str], separator: str | None = None) -> Dialect:
    """The dialect of a file whose first rows, comments aside, are these."""
    if source.is_typed:
        return SHEET_DIALECT
    separator = _find_separator(source, rows) if separator is None else _parse_separator(separator)
    if separator not in (TAB, BLANKS):
        return Dialect(separator, quoted=True)
    if most(rows, lambda row: _is_wrapped(row.strip(" \t"), separator)):
        return Dialect(separator, quoted=True)
    return Dialect(separator, quoted=separator == TAB and _has_needed_quotes(source))


def count_columns(source: Source, dialect: Dialect, rows: list[list[str]]) -> int:
    """The usual number, not counting columns at the right that are always empty."""
    if not rows or source.is_typed:
        return max(map(_width_in_use, rows), default=0)
    n_cells, n_even = Counter(map(len, rows)).most_common(1)[0]
    filled = Counter(sum(1 for cell in cells if cell.strip(" ")) for cells in rows)
    n_filled, n_even_filled = filled.most_common(1)[0]
    if n_even_filled >= n_even and not dialect.is_csv:  # several tabs may align the columns
        return n_filled
    return max(_width_in_use(cells) for cells in rows if len(cells) == n_cells)


def _width_in_use(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip(" "):
        width -= 1
    return width


def _has_needed_quotes(source: Source) -> bool:
    """Whether a file has quotes, all of which wrap cells. A pipe's are judged as they come."""
    if not source.can_reread:
        return False
    if source not in _quoting_of:
        _quoting_of[source] = False
        # A fault is reported when the file is read, in its turn.
        with suppress(FormatError), source.reopen() as again:
            lines = _lines_near_quotes(again)
            for line in lines:
                if '"' in line and not line.startswith("# "):
                    _quoting_of[source] = take_quoted_row(line, lines)[1]
                    if not _quoting_of[source]:
                        break
    return _quoting_of[source]


def _lines_near_quotes(source: Source) -> Iterator[str]:
    """The lines of the chunks that have a quote, or that come while one is open."""
    n_quotes = 0
    for chunk in source.chunks():
        if n_quotes % 2 or '"' in chunk:
            n_quotes += chunk.count('"')
            yield from split_lines(chunk)


def _find_separator(source: Source, rows: list[str]) -> str:
    if most(rows, lambda row: TAB in row.rstrip()):
        return BLANKS if _spaces_separate_too(rows) else TAB
    characters = [each for each in _USUAL_CHARACTERS if _is_in_most(each, rows)]
    if not characters:
        # Rows of a word and an empty label have only a tab at their end.
        has_gaps = most(rows, lambda row: TAB in row) and any(TAB in row.rstrip() for row in rows)
        spaced = any(" " in row.strip() and TAB not in row.rstrip() for row in rows)
        return TAB if has_gaps and not spaced else BLANKS
    character = max(characters, key=lambda each: _agreement(rows, Dialect(each, quoted=True)))
    by_character = _agreement(rows, Dialect(character, quoted=True))
    by_blanks = _agreement(rows, Dialect(BLANKS))
    if min(by_character, by_blanks) < 0.8:
        return character if by_character > by_blanks or source.suffix == ".csv" else BLANKS
    return _settle(source, rows, character)


def _is_in_most(character: str, rows: list[str]) -> bool:
    return most(rows, lambda row: character in row)


def _agreement(rows: list[str], dialect: Dialect) -> float:
    """The share of the rows that have the usual number of cells, if that is two or more."""
    widths = Counter[int]()
    for row in rows:
        try:
            widths[len(dialect.split(row))] += 1
        except BadRecord:
            continue
    return max((n for width, n in widths.items() if width > 1), default=0) / len(rows)


def _settle(source: Source, rows: list[str], character: str) -> str:
    """Choose between blanks and a character, when each cuts the rows evenly."""
    readings = {
        BLANKS: [split_on_blanks(row) for row in rows],
        character: [Dialect(character, quoted=True).filled(row) or [""] for row in rows],
    }
    if source.suffix == ".csv" or most(rows, lambda row: row.split()[0].endswith(character)):
        return character
    if any(map(are_column_names, readings[character][:5])):
        return character
    for separator, table in readings.items():
        if are_chunk_tags(cells[-1] for cells in table):
            return separator
    if most(rows, lambda row: character not in row.split()[0]):  # as in `dogs N;PL`
        return BLANKS
    if most(rows, lambda row: row.split()[0].count(character) > 1):  # as in `7,open,May 3`
        return character
    raise FormatError(
        f"the columns of {source.name} may be separated by spaces or by {character!r}. "
        f"Give --separator=space or --separator='{character}'."
    )


def _spaces_separate_too(rows: list[str]) -> bool:
    """Whether rows are like `word NN<TAB>B-NP`, as when a tool has added a column to a file."""
    by_blanks = [split_on_blanks(row) for row in rows]
    by_tabs = [Dialect(TAB).filled(row) or [row] for row in rows]
    width, n_rows = Counter(map(len, by_blanks)).most_common(1)[0]
    if n_rows < 0.95 * len(rows) or any(len(cells) == width for cells in by_tabs):
        return False
    if any(" " in cells[-1] for cells in by_tabs):
        return are_chunk_tags(cells[-1] for cells in by_blanks)
    return all(len(cells) <= 2 for cells in by_tabs)


def _is_wrapped(row: str, separator: str) -> bool:
    """Whether the first or the last cell is in quotes."""
    first, last = row.partition(separator)[0], row.rpartition(separator)[2]
    opens_and_closes = row.startswith('"') and row.endswith('"') and f'"{separator}"' in row
    return opens_and_closes or bool(_QUOTED_CELL.fullmatch(first) or _QUOTED_CELL.fullmatch(last))
