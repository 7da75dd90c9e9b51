"""Telling texts that have no spans from texts that nobody has looked at."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from structseq._util.errors import FormatError
from structseq.data.findings import Findings, WarningKind
from structseq.formats.spans.entry import Entry

_LEFT_OUT = WarningKind(
    "Texts that are not annotated",
    "They are left out. If they have no spans, give --unannotated=empty",
)

_SHORTEST_RUN = 8
_CHANCE = 1e-6
_NEIGHBOURS = 2  # texts of a kind come together, so this many count as one draw


def annotated(entries: Sequence[Entry], how: str | None, findings: Findings) -> list[Entry]:
    """The entries that say what spans their text has. `how` is the value of `--unannotated`."""
    kept = []
    for entry in entries:
        if entry.annotations is None and how == "empty":
            kept.append(replace(entry, annotations=[]))
        elif entry.annotations is None and how is None:
            findings.add(_LEFT_OUT, entry.place)
        elif entry.annotations or how != "skip":
            kept.append(entry)
    return kept


def refuse_long_empty_run(entries: Sequence[Entry]) -> None:
    """Ask about a run of texts without spans that is too long to be chance.

    If a share p of the other texts have none, such a run of r among n texts has a chance of about
    n p^r.
    """
    entries = [entry for entry in entries if entry.text.strip()]
    runs = groupby(entries, lambda entry: not entry.annotations and not entry.is_confirmed)
    run = max((list(run) for is_empty, run in runs if is_empty), key=len, default=[])
    n_others = len(entries) - len(run)
    n_empty = sum(not entry.annotations for entry in entries) - len(run)
    if len(run) < _SHORTEST_RUN or n_empty == n_others:
        return
    share = (n_empty + 1) / (n_others + 2)
    if len(entries) * math.pow(share, len(run) / _NEIGHBOURS) < _CHANCE:
        raise FormatError(
            f"{run[0].place}: from here on, {len(run):,} texts in a row have no spans, though "
            f"{n_others - n_empty:,} of the other {n_others:,} have some. If nobody has annotated "
            "them, give --unannotated=skip. If they truly have none, give --unannotated=empty."
        )
