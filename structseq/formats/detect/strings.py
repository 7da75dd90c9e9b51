"""Finding the column of a table that holds strings to be parsed, such as addresses."""

from dataclasses import replace
from typing import TypeVar

from structseq._util.errors import FormatError
from structseq.formats.detect.columns import cells_under, columns_option, open_table
from structseq.formats.io.source import Source, head, most
from structseq.formats.io.table import Table
from structseq.formats.options import Column, ReadOptions

AnyOptions = TypeVar("AnyOptions", bound=ReadOptions)


def with_text_column(source: Source, options: AnyOptions) -> AnyOptions | None:
    """The options with the table's format and that column; None if the file is no such table."""
    if (format := _table_format(source, options)) is None:
        return None
    table = open_table(source, replace(options, format=None if source.is_typed else format))
    asked = [table.column(options.columns[0])] if options.columns else range(table.width)
    columns = {position: cells_under(table, position) for position in asked}
    lengths = {
        position: sum(map(len, cells))
        for position, cells in columns.items()
        if _are_strings(cells) or _are_strings(cells[1:])  # the first may be a name
    }
    if not lengths:
        return None
    *others, longest = sorted(lengths, key=lengths.__getitem__)
    column = _name_of(table, longest)
    if any(2 * lengths[each] > lengths[longest] for each in others):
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
    return "csv" if source.suffix == ".csv" or options.separator or options.columns else None


def _are_strings(cells: list[str]) -> bool:
    """Whether cells have several words, where a table of tokens would have one."""
    return most(list(filter(None, cells)), lambda cell: any(mark in cell[1:-1] for mark in " ,;"))


def _name_of(table: Table, position: int) -> Column:
    """Its name in the header. A first row of words alone, above strings, is one too."""
    if table.header:
        return table.header[position] or position
    first, *others = table.sample
    is_header = others and not any(map(str.isdigit, "".join(first))) and "," not in first[position]
    return first[position] if is_header and len(first[position].split()) <= 2 else position
