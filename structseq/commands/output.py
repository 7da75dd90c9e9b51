"""What the commands print."""

from collections.abc import Iterable, Sequence

from structseq._util.text import notify, printable

_SKIPS_SHOWN = 5


def report_skipped(skipped: list[str] | None) -> None:
    if skipped:
        notify(f"Skipped {count(len(skipped), 'faulty record')}:")
        for message in skipped[:_SKIPS_SHOWN]:
            notify(f"  {message}")
        if len(skipped) > _SKIPS_SHOWN:
            notify(f"  and {len(skipped) - _SKIPS_SHOWN:,} more")


def report_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        notify(f"Warning: {warning}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
