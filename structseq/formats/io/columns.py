"""Finding a column by its name or its number, and joining several."""

import re
from collections.abc import Iterable, Sequence

from structseq._util.checks import suggest
from structseq._util.errors import FormatError
from structseq.schema import Column

JOINER = "+"

is_position = re.compile(r"-?[0-9]{1,9}").fullmatch

Field = tuple[int, ...]  # the position of a column, or those of several whose cells are joined


def find_columns(column: Column, names: Sequence[str], where: str) -> Field:
    """The position of a column, or those of several that are joined, as in `pos+chunk` or `1+2`.

    Args:
        names: One for each column, which is "" if it has none.
        where: What the file is called in messages.
    """
    if isinstance(column, str) and column not in names:
        return tuple(find_column(part, names, where) for part in column.split(JOINER))
    return (find_column(column, names, where),)


def find_column(column: Column, names: Sequence[str], where: str) -> int:
    """A name may differ in letter case, spaces and punctuation, unless one is exactly so."""
    if isinstance(column, str) and column not in names and is_position(column):
        column = int(column)
    if isinstance(column, int) and -len(names) <= column < len(names):
        return column % len(names)
    if isinstance(column, str) and any(names):
        found = [position for position in columns_called(column, names) if names[position]]
        if len(found) == 1:
            return found[0]
        if found:
            raise FormatError(
                f"{where} has {len(found)} columns called {column!r}. "
                f"Give the number of one: {' or '.join(map(str, found))}."
            )
        advice = suggest(column, list(filter(None, names))[:50])
        raise FormatError(f"{where} has no column {column!r}. {advice}")
    if not names:
        raise FormatError(f"{where} is empty, and so has no column {column!r}")
    raise FormatError(f"{where} has no column {column!r}: they are numbered 0 to {len(names) - 1}")


def plain_name(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def columns_called(wanted: str, names: Sequence[str]) -> list[int]:
    """The positions with exactly this name or, if there are none, with the same plain name."""
    for spell in (str, plain_name):
        spelt = spell(wanted)
        if found := [n for n, name in enumerate(names) if spell(name) == spelt]:
            return found
    return []


def names_among(columns: Iterable[Column | None]) -> list[str]:
    """The names by which a user asked for some columns, which a header must then have."""
    parts = [part for each in columns if isinstance(each, str) for part in each.split(JOINER)]
    return [part for part in parts if part and not is_position(part)]


def as_field(column: Column) -> Field:
    """The positions that a schema writes as 1, or as "1+2"."""
    return tuple(map(int, str(column).split(JOINER)))


def as_column(positions: Field) -> Column:
    return positions[0] if len(positions) == 1 else JOINER.join(map(str, positions))


def describe_field(header: Sequence[str] | None, positions: Field) -> str:
    numbers = f"column {as_column(positions)}"
    if not header:
        return numbers
    return f"{numbers} ({JOINER.join(header[position] for position in positions)})"


def join_columns(columns: list[list[str]]) -> list[str]:
    """Each row's value for a field that has these columns."""
    if len(columns) == 1:
        return columns[0]
    return list(map(JOINER.join, zip(*columns, strict=True)))
