"""Finding a column by its name or its number."""

import re
from collections.abc import Sequence

from structseq._util.checks import suggest
from structseq._util.errors import FormatError
from structseq.formats.detect.headers import columns_called
from structseq.schema import Column

JOINER = "+"

_NUMBER = re.compile(r"-?[0-9]{1,9}")


def find_columns(column: Column, names: Sequence[str], where: str) -> tuple[int, ...]:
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
    if isinstance(column, str) and column not in names and _NUMBER.fullmatch(column):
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
