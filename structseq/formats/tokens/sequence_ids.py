"""Grouping a table's rows by the id of their sequence."""

from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from operator import itemgetter

from structseq.data.findings import BadRecord
from structseq.formats.io.cells import as_name, is_blank
from structseq.formats.io.columns import Field, is_position
from structseq.formats.io.source import MAX_SEQUENCE_TOKENS, too_long
from structseq.formats.io.table import Table

Id = tuple[str, ...]
Run = tuple[Id, list[tuple[int, str]]]  # lines with one id, and their numbers


def in_order(rows: list[int], cells: Mapping[int, str]) -> list[int]:
    """The rows by their cells, if those are consecutive numbers. Others may be words' codes."""
    numbers = {row: int(cells[row]) for row in rows if row in cells and is_position(cells[row])}
    positions = sorted(numbers.values())
    if len(numbers) < sum(row in cells for row in rows):
        return rows
    if any(after != before + 1 for before, after in pairwise(positions)):
        return rows
    return sorted(rows, key=lambda row: numbers.get(row, 0))


def runs_of_ids(table: Table, lines: Iterator[tuple[int, str]], positions: Field) -> Iterator[Run]:
    """Each run of lines with one id. An empty cell goes on with the id above it."""
    source, current, run = table.source, ("",) * len(positions), list[tuple[int, str]]()
    for batch in source.batches(lines):
        start = 0
        written = cells_of(table, list(map(itemgetter(1), batch)), positions)
        for cells, same in groupby(written, itemgetter(1)):
            pairs = zip(map(as_name, cells), current, strict=True)
            if (id := tuple(old if is_blank(new) else new for new, old in pairs)) != current:
                stop = next(same)[0]
                if run := run + batch[start:stop]:
                    yield current, run
                current, run, start = id, [], stop
        run += batch[start:]
        if len(run) > MAX_SEQUENCE_TOKENS:
            raise too_long(source, run[0][0])
    if run:
        yield current, run


def cells_of(table: Table, lines: list[str], positions: Field) -> list[tuple[int, Id]]:
    """The index of each row among the lines, and its cells under these columns."""
    try:
        rows, _, columns = table.block(lines, list(positions))
    except BadRecord:  # `parse` will say so, for the sequence that the row seems to be in
        if len(lines) > 1:
            each = (cells_of(table, [line], positions) for line in lines)
            return [(index, found[0][1]) for index, found in enumerate(each) if found]
        cells = table.dialect.filled(lines[0])
        return [(0, tuple(cells[n] if n < len(cells) else "" for n in positions))]
    return list(zip(rows, zip(*map(columns.__getitem__, positions), strict=True), strict=True))
