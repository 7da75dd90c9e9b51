"""The user's event logs, as an experiment's data."""

import warnings
from pathlib import Path

from structseq.data.cases import Case
from structseq.experiment.spec.schema import Files
from structseq.formats.events.columns import LogLayout
from structseq.formats.events.reading import LOG_FORMATS, is_log, is_table, open_log
from structseq.formats.io.source import open_source


def holds_log(path: Path, files: Files) -> bool:
    """Whether a predictor's file is an event log, and not a sequence a line."""
    if files.format:
        return files.format in LOG_FORMATS
    if any(column is not None for column in (files.sequence, files.symbol, files.time)):
        return True
    with open_source(path, files.encoding) as source:
        return is_log(source, files.separator) or is_table(source)


class Logs:
    """Reads a training log, and then a test log in the same way."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._trained: LogLayout | None = None

    def read(self, path: Path, skipped: list[str]) -> list[Case]:
        files = self._files
        given = LogLayout(
            files.sequence, files.symbol, files.time, files.columns, files.time_format
        )
        faults: list[str] | None = [] if files.skip_bad else None
        with open_source(path, files.encoding) as source:
            log = open_log(source, files.format, given, faults, files.separator, self._trained)
            cases = log.cases()
        self._trained = self._trained or log.layout
        skipped += faults or []
        for warning in log.warnings:
            warnings.warn(warning, stacklevel=1)
        return cases
