"""Whether the rows of a table's sequences are mixed up, or each sequence's stand together."""

from itertools import dropwhile, islice

from structseq._util.errors import FormatError
from structseq.formats.io.columns import Field, is_position
from structseq.formats.io.source import start_of
from structseq.formats.io.table import Table
from structseq.formats.tokens.sequence_ids import Id, cells_of, in_order, runs_of_ids

_RUNS_JUDGED = 200_000
_RUNS_SAMPLED = 50
_SHORTEST_SEQUENCES = 3  # rows, on average, if their ids are to be numbered afresh


def is_interleaved(table: Table, ids: Field, order: Field) -> bool:
    """Whether the rows are mixed up. Ids that come again may also be numbered afresh.

    All the rows show that, or for a pipe the first.
    """
    source = table.source
    if not source.can_reread:
        start = Table(start_of(source), layout=table.layout)
        try:
            runs = _Runs(start, ids, order)
        except FormatError:  # the first rows may stop inside a cell
            return False
        is_sorted_by_position = len(runs.first) > 100 and max(runs.first) == 1
        return is_sorted_by_position or runs.are_mixed_up()
    with source.reopen() as again:
        return _Runs(Table(again, layout=table.layout), ids, order).are_mixed_up()


class _Runs:
    """The lengths of the runs of rows that have a `first` id, and of those with an earlier one."""

    def __init__(self, table: Table, ids: Field, order: Field) -> None:
        self.first, self.later = list[int](), list[int]()
        self._n_resumed = self._n_unsorted = 0

        def positions(lines: list[str]) -> dict[int, str]:
            return {row: cells[0] for row, cells in cells_of(table, lines, order)}

        numbered = dropwhile(lambda each: each[0] <= table.header_line, table.lines())
        last_lines: dict[Id, str] = {}
        for id, rows in islice(runs_of_ids(table, numbered, ids), _RUNS_JUDGED):
            (self.later if id in last_lines else self.first).append(len(rows))
            if order and id in last_lines:
                ends = list(filter(is_position, positions([last_lines[id], rows[0][1]]).values()))
                self._n_resumed += len(ends) == 2 and int(ends[1]) == int(ends[0]) + 1
            elif order and len(self.first) <= _RUNS_SAMPLED and len(rows) > 3:
                cells = positions([line for _, line in rows])
                self._n_unsorted += in_order(list(cells), cells) != list(cells)
            last_lines[id] = rows[-1][1] if order else ""

    def are_mixed_up(self) -> bool:
        if self._n_unsorted or 2 * self._n_resumed > len(self.later):
            return True
        kinds = (self.first, self.later) if self.later else ()
        return any(sum(runs) < _SHORTEST_SEQUENCES * len(runs) for runs in kinds)
