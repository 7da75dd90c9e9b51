"""Finding the column of a table that holds strings to be parsed, such as addresses."""

import re
from dataclasses import replace
from typing import TypeVar

from structseq._util.errors import FormatError
from structseq.formats.detect.columns import cells_under, columns_option, open_table
from structseq.formats.detect.headers import role_of
from structseq.formats.io.source import Source, head, most
from structseq.formats.io.table import Table
from structseq.formats.options import ReadOptions
from structseq.schema import Column

AnyOptions = TypeVar("AnyOptions", bound=ReadOptions)

_USUAL_NAME = re.compile(r"addr|adres|reference|citation|string|text|raw", re.IGNORECASE)
_NAME = re.compile(r"|[^\W\d]\w*(?: \w+)?")
_SEVERAL_WORDS = re.compile(r".[ ,;].")
_DIGIT = re.compile(r"\d")


def with_text_column(source: Source, options: AnyOptions) -> AnyOptions | None:
    """The options with the table's format and that column; None if the file is no such table."""
    if (format := _table_format(source, options)) is None:
        return None
    table = open_table(source, replace(options, format=None if source.is_typed else format))
    asked = [table.column(options.columns[0])] if options.columns else range(table.width)
    columns = {position: cells_under(table, position) for position in asked}
    # The first cell may be a name.
    found = [n for n, cells in columns.items() if _are_strings(cells) or _are_strings(cells[1:])]
    if not found and len(head(source)) == 1:  # an export with nothing but its header
        found = [n for n in asked if _USUAL_NAME.search(str(_name_of(table, n)))]
    named = [n for n in found if _USUAL_NAME.search(str(_name_of(table, n)))]
    with_digits = [n for n in named or found if most(columns[n][1:], _DIGIT.search)]
    if not (likeliest := with_digits or named or found):
        return None
    column = _name_of(table, max(likeliest, key=lambda n: sum(map(len, columns[n]))))
    if len(likeliest) > 1:
        raise FormatError(
            f"{source.name} has several columns of strings. Name the one to be parsed, as in "
            f"{columns_option([str(column)])}. If each line is one string, give --format=text."
        )
    return replace(options, format=format, columns=[column])


def _table_format(source: Source, options: ReadOptions) -> str | None:
    if options.format is not None:
        return options.format if options.format in ("csv", "tsv", "xlsx", "parquet") else None
    if source.format is not None:
        return "csv" if source.is_sheet else None
    rows = head(source)
    if not rows or rows[0].lstrip()[0] in "{<" or source.suffix == ".json":
        return None
    if source.suffix == ".tsv" or most(rows, lambda row: "\t" in row.strip()):
        return "tsv"
    is_told = source.suffix == ".csv" or options.separator or options.columns
    return "csv" if is_told or _is_header(rows[0]) else None


def _is_header(row: str) -> bool:
    """Whether a row is like `id,address`, which shows a table that has no suffix."""
    names = [name.strip('"') for name in re.split("[,;]", row[:1000])]
    are_names = len(names) > 1 and all(map(_NAME.fullmatch, names))
    return are_names and any(_USUAL_NAME.search(name) or role_of(name) for name in names)


def _are_strings(cells: list[str]) -> bool:
    """Whether cells have several words, where a table of tokens would have one."""
    has_letters = any(map(str.isalpha, "".join(cells)))  # as a column of times has not
    return has_letters and most(list(filter(None, cells)), _SEVERAL_WORDS.search)


def _name_of(table: Table, position: int) -> Column:
    """Its name in the header. A first row of words alone, above strings, is one too."""
    if table.header:
        return table.header[position] or position
    first, *others = table.sample
    is_header = not any(map(str.isdigit, "".join(first))) and "," not in first[position]
    is_header = is_header and bool(others or _USUAL_NAME.search(first[position]))
    return first[position] if is_header and len(first[position].split()) <= 2 else position
