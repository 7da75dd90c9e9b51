"""How a table's lines are cut into cells, judged from its first rows."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from structseq._util.errors import FormatError, InputError, InputTypeError
from structseq.data.tags import are_chunk_tags
from structseq.formats.detect.headers import are_column_names
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import BadRecord, most

MAX_COLUMNS = 100_000
TAB = "\t"
BLANKS = " "  # any run of spaces and tabs

_NAMED_SEPARATORS = {"tab": TAB, "\\t": TAB, "space": BLANKS}
_USUAL_CHARACTERS = ";,|"  # `;` comes first, as a file that has it may have decimal commas too
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_NEEDS_QUOTES = re.compile(r'".*[",;].*"')


@dataclass(frozen=True)
class Dialect:
    """What separates cells, and whether they may stand in quotes as in CSV."""

    separator: str
    quoted: bool = False

    @property
    def is_csv(self) -> bool:
        """Whether the separator is a character that can be seen."""
        return self.separator not in (TAB, BLANKS)

    def split(self, line: str) -> list[str]:
        """The cells as they stand, with any empty ones and any spaces around them."""
        if len(line) > MAX_COLUMNS and self._count_separators(line) > MAX_COLUMNS:
            raise BadRecord(f"this row has more than the limit of {MAX_COLUMNS:,} columns")
        if self.quoted and '"' in line:
            try:
                return self._unquote(line)
            except csv.Error as error:
                if self.is_csv:
                    raise BadRecord(
                        f'the quotes of this row are wrong ({error}); a lone " is written """"'
                    ) from None
        if self.separator == BLANKS:
            return split_on_blanks(line)
        return line.split(self.separator)

    def filled(self, line: str) -> list[str]:
        """The cells that hold something, or none if the line cannot be split."""
        try:
            cells = self.split(line)
        except BadRecord:
            return []
        return [text for cell in cells if (text := cell.strip(" "))]

    def quote(self, cell: str) -> str:
        """A cell as it must be written."""
        if self.quoted and ('"' in cell or self.separator in cell):
            return '"' + cell.replace('"', '""') + '"'
        return cell

    def _unquote(self, line: str) -> list[str]:
        line = line.strip(" \t") if self.separator == BLANKS else line.rstrip(" ")
        rows = csv.reader([line], delimiter=self.separator, skipinitialspace=True, strict=True)
        return next(rows)

    def _count_separators(self, line: str) -> int:
        if self.separator == BLANKS:
            return line.count(" ") + line.count("\t")
        return line.count(self.separator)


def split_on_blanks(line: str) -> list[str]:
    # Not `split()`: a no-break or ideographic space can be a token, or part of one.
    return list(filter(None, line.replace("\t", " ").split(" ")))


def parse_separator(separator: str) -> str:
    """The character that a value of `--separator` stands for."""
    if not isinstance(separator, str):
        raise InputTypeError(f"separator must be a string, not {separator!r}")
    character = _NAMED_SEPARATORS.get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n\0':
        raise InputError(f"the separator must be tab, space or one character, not {separator!r}")
    return character


def find_dialect(source: Source, rows: list[str], separator: str | None = None) -> Dialect:
    """The dialect of a file whose first rows, comments aside, are these."""
    if source.is_workbook:
        return Dialect(TAB, quoted=True)
    separator = _find_separator(source, rows) if separator is None else parse_separator(separator)
    if separator not in (TAB, BLANKS):
        return Dialect(separator, quoted=True)
    return Dialect(separator, quoted=_are_quoted(rows, separator))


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


def _are_quoted(rows: list[str], separator: str) -> bool:
    """Whether quotes wrap cells. In CoNLL they are text, and often a token of their own."""
    plain = Dialect(separator)
    if most(rows, lambda row: _is_wrapped(row.strip(" \t"), separator)):
        return True
    marked = [cell for row in rows if '"' in row for cell in plain.filled(row) if '"' in cell]
    # Spreadsheets and pandas quote only the cells that need it.
    return (
        separator == TAB
        and bool(marked)
        and all(_QUOTED_CELL.fullmatch(cell) and _NEEDS_QUOTES.match(cell) for cell in marked)
    )


def _is_wrapped(row: str, separator: str) -> bool:
    """Whether the first or the last cell is in quotes."""
    first, last = row.partition(separator)[0], row.rpartition(separator)[2]
    opens_and_closes = row.startswith('"') and row.endswith('"') and f'"{separator}"' in row
    return opens_and_closes or bool(_QUOTED_CELL.fullmatch(first) or _QUOTED_CELL.fullmatch(last))
