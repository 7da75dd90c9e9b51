"""How the lines of a table are cut into cells, and where its header is."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from structseq.data.findings import BadRecord
from structseq.storage import Stored

MAX_COLUMNS = 100_000
TAB = "\t"
BLANKS = " "  # any run of spaces and tabs

_MAX_CELL_CHARACTERS = 50_000_000

# A cell may hold a whole document. The module has one limit for all readers, of 131,072.
csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))


@dataclass(frozen=True)
class Dialect(Stored):
    """What separates cells, and whether they may stand in quotes as in CSV."""

    separator: str
    quoted: bool = False

    @property
    def is_csv(self) -> bool:
        """Whether the separator is a character that can be seen."""
        return self.separator not in (TAB, BLANKS)

    def split(self, line: str) -> list[str]:
        """The cells as they stand, with any empty ones and any spaces around them."""
        self._checked(line)
        if self.quoted and '"' in line:
            trimmed = line.strip(" \t") if self.separator == BLANKS else line.rstrip(" ")
            try:
                return self.unquote([trimmed])
            except BadRecord:
                if self.is_csv:
                    raise
        if self.separator == BLANKS:
            return split_on_blanks(line)
        return line.split(self.separator)

    def reader(self, lines: Iterable[str], exact: bool = False) -> Iterator[list[str]]:
        """With `exact`, the spaces after a separator stay. A quote that follows them is text."""
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=not exact, strict=True)

    def unquote(self, lines: Iterable[str], exact: bool = False) -> list[str]:
        """The cells of the first row. It takes more lines only if a quoted cell goes on."""
        try:
            return next(self.reader(map(self._checked, lines), exact))
        except csv.Error as error:
            problem = f'the quotes of this row are wrong ({error}); a lone " is written """"'
            raise BadRecord(problem) from None

    def filled(self, line: str) -> list[str]:
        """The cells that hold something, or none if the line cannot be split."""
        try:
            cells = self.split(line)
        except BadRecord:
            return []
        return [text for cell in cells if (text := cell.strip(" "))]

    def quote(self, cell: str) -> str:
        """A cell as it must be written."""
        if self.quoted and ('"' in cell or self.separator in cell or "\n" in cell or "\r" in cell):
            return '"' + cell.replace('"', '""') + '"'
        return cell

    def join(self, cells: Iterable[str]) -> str:
        return self.separator.join(map(self.quote, cells))

    def _checked(self, line: str) -> str:
        check_width(line, " \t" if self.separator == BLANKS else self.separator)
        return line


@dataclass(frozen=True)
class TableLayout(Stored):
    """A table's dialect and columns.

    Attributes:
        header: The names of the columns, if they have any.
        header_line: The header, and any title above it, end with this line.
    """

    dialect: Dialect
    width: int
    header: tuple[str, ...] | None = None
    header_line: int = 0


def check_width(line: str, separators: str, row: int = 0) -> None:
    """Refuse a row with too many cells, before they take memory."""
    if len(line) > MAX_COLUMNS and sum(map(line.count, separators)) > MAX_COLUMNS:
        raise BadRecord(f"this row has more than the limit of {MAX_COLUMNS:,} columns", row)


def split_on_blanks(line: str) -> list[str]:
    # Not `split()`: a no-break or ideographic space can be a token, or part of one.
    return list(filter(None, line.replace("\t", " ").split(" ")))
