"""What the commands print."""

from collections.abc import Iterable, Sequence
from typing import Any

from structseq._util.text import notify, printable
from structseq.metrics.calibration import N_BANDS, Calibration
from structseq.metrics.tagging import Score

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


def print_scores(title: str, scores: dict[Any, Score]) -> None:
    rows = [
        (name, f"{score.precision:.4f}", f"{score.recall:.4f}", f"{score.f1:.4f}", score.support)
        for name, score in scores.items()
    ]
    print_table([title, "precision", "recall", "f1", "support"], rows)


def print_calibration(found: Calibration, answers: str) -> None:
    rows = []
    for band, (count, claimed, right) in enumerate(found.bands):
        if count:
            limits = f"{band / N_BANDS:.1f} to {(band + 1) / N_BANDS:.1f}"
            rows.append((limits, int(count), f"{claimed / count:.4f}", f"{right / count:.4f}"))
    if rows:
        print_table(["confidence", answers, "mean", "share right"], rows)
