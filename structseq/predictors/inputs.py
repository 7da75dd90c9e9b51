"""What a predictor is given: lists of symbols, cases, or a frame of events."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple, Self

import numpy as np

from structseq._util.errors import FormatError, InputError
from structseq.data.cases import Case, Event, check_cases, seconds
from structseq.data.containers import is_frame
from structseq.data.symbols import Symbol
from structseq.formats.events.reading import read_log
from structseq.formats.options import ReadOptions
from structseq.schema.events import LogSchema

Sequences = Iterable[Iterable[Symbol]]
Attributes = Iterable[Iterable[Event]] | None


def as_cases(
    sequences: Any, name: str, attributes: Attributes = None, like: LogSchema | None = None
) -> list[Case]:
    """The sequences, checked. A frame of events is read as `like` says."""
    if is_frame(sequences) and sequences.shape[1] == 1:
        sequences = sequences.iloc[:, 0]
    elif is_frame(sequences):
        try:
            sequences = read_log(sequences, ReadOptions(), like)
        except FormatError as error:
            advice = "Such options go to structseq.formats.read_event_log(frame, ...)."
            raise FormatError(f"{error.args[0]} {advice}") from None
    return check_cases(sequences, name, attributes)


def with_attributes(sequences: Sequences, name: str, attributes: Attributes) -> Sequences:
    return sequences if attributes is None else as_cases(sequences, name, attributes)


def fingerprints(cases: list[Case], clock: str | None) -> np.ndarray:
    """A number for each case of a log, which stays the same as it grows; 0 for other sequences.

    It is of the case's name and start or, for want of times, of its name and activities.
    """
    numbers = np.zeros(len(cases), np.uint64)
    for number, case in enumerate(cases):
        if case.name is not None and case.attributes:
            what = round(seconds(case.start)) if clock and case.start else list(map(str, case))
            digest = blake2b(ascii((case.name, what)).encode(), digest_size=8).digest()
            numbers[number] = int.from_bytes(digest)
    return numbers


class FrameRows(NamedTuple):
    """Which rows and cases of a frame some were, to see if a split has parted a case's rows."""

    labels: Any  # the frame's index
    cases: frozenset[str | None]

    @classmethod
    def of(cls, frame: Any, cases: list[Case]) -> Self:
        return cls(frame.index, frozenset(case.name for case in cases) - {None})

    def refuse_split_cases(self, other: "FrameRows") -> None:
        """Frames with a row's label in common are two logs, which may well reuse names."""
        shared = self.cases & other.cases
        if shared and not other.labels.isin(self.labels).any():
            raise InputError(
                f"case {min(map(str, shared))!r} has some rows in the training frame and others in "
                "this one, as when folds are cut from a frame's rows. Cut them from its cases, as "
                "in cross_val_score(model, structseq.formats.read_event_log(frame), "
                "cv=TimeSeriesSplit()), or give groups= and cv=GroupKFold()."
            )
