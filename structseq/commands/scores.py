"""The tables that `evaluate` prints."""

from typing import Any

from structseq.commands.output import print_table
from structseq.metrics.calibration import N_BANDS, Calibration
from structseq.metrics.tagging import Score


def print_scores(title: str, scores: dict[Any, Score]) -> None:
    rows = [
        (name, *(f"{value:.4f}" for value in score[:3]), score.support)
        for name, score in scores.items()
    ]
    print_table([title, "precision", "recall", "f1", "support"], rows)


def print_calibration(calibration: Calibration, answers: str) -> None:
    rows = []
    for band, (count, claimed, right) in enumerate(calibration.bands):
        if count:
            limits = f"{band / N_BANDS:.1f} to {(band + 1) / N_BANDS:.1f}"
            rows.append((limits, int(count), f"{claimed / count:.4f}", f"{right / count:.4f}"))
    if rows:
        print_table(["confidence", answers, "mean", "share right"], rows)
