"""What the commands print."""

import os
import stat
import sys
from collections.abc import Iterable, Sequence

from structseq._util.errors import InputError
from structseq._util.text import printable


def print_as_it_comes(pieces: Iterable[str]) -> None:
    """Whoever writes the input may be waiting for each piece."""
    for piece in pieces:
        sys.stdout.write(piece)
        sys.stdout.flush()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], n_left: int = 1) -> None:
    """Print aligned columns and a blank line. The first `n_left` are set left, the rest right."""
    from rich.cells import cell_len

    table = [[printable(cell) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = []
        for number, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if number < n_left else padding + cell)
        print("  ".join(cells).rstrip())
    print()


def check_standard_output(inputs: Iterable[str | None]) -> None:
    """Refuse `tag FILE >> FILE`, which would read its own output until the disk is full."""
    try:
        output = os.fstat(sys.stdout.fileno())
    except (OSError, ValueError):  # not a file at all, as in a notebook
        return
    if not stat.S_ISREG(output.st_mode):
        return
    for name in filter(None, inputs):
        status = os.fstat(0) if name == "-" else os.stat(name)
        if os.path.samestat(output, status):
            what = "standard input" if name == "-" else name
            raise InputError(f"the output goes to the same file as {what}. Write to another file.")
