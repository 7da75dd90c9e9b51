"""The files that a tagger is trained on, as one corpus that is never held as Python objects."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from structseq._util.errors import InputError
from structseq.data.packed import PackedSequences
from structseq.data.streams import LabelledStream
from structseq.formats.detect.layout import layout_of
from structseq.formats.tokens.base import Record
from structseq.formats.tokens.labelled import Labelled, Reading
from structseq.tasks.inputs import Data, open_data
from structseq.tasks.options import Options
from structseq.tasks.tokens.intake import File, Intake, Manner, drop_columns, picked, take_in
from structseq.tasks.tokens.reader import reading_options


class TrainingFiles:
    """It checks and announces each file in turn. Their sequences then wait in a temporary file.

    Attributes:
        reader: That of the first file.
        manner: How to read a further file.
        labels: How many tokens have each label.
        fillers: After `finish`, the positions within a token of the columns that were dropped.
    """

    def __init__(self, options: Options, first: Reading, records: Iterable[Record]) -> None:
        self.reader = first.reader
        self.manner = Manner(reading_options(options), options.skip_bad)
        self.labels = Counter[Any]()
        self.fillers: tuple[int, ...] = ()
        self._options = options
        self._X, self._y = PackedSequences(), PackedSequences()
        self._intakes: list[Intake] = []
        self._files: list[File | None] = []  # None for what cannot be read twice
        self._note(self._file(first.source.path or "-"), take_in(first, records, self._X, self._y))
        self._follow_first()

    def add(self, paths: list[Data], scheduler: str | None) -> None:
        """Take in further files. The workers of a cluster parse them, if there is one."""
        for path in paths:
            if os.path.isdir(path):
                raise InputError(f"{path} is a folder. Name the files in it, as in {path}/*")
        files = list(map(self._file, paths))
        if scheduler is not None and files and all(files):
            self._add_through_workers(list(filter(None, files)), scheduler)
            return
        for path, file in zip(paths, files, strict=True):
            with open_data(path, self._options) as source:
                reading = self.manner.reading(source)
                self._note(file, take_in(reading, reading, self._X, self._y))

    def finish(self) -> Labelled:
        """All the sequences, without the columns that say nothing. Add no file after this."""
        constants = set.intersection(*(each.constants for each in self._intakes))
        columns = drop_columns(self.reader, constants, self._options)
        if columns is not None:
            self.fillers = tuple(sorted(position for position, _ in constants))
            self._X.convert = partial(picked, columns)
            self._files = [file and replace(file, columns=columns) for file in self._files]
            self._follow_first()
        X: Any = self._X  # as good as a list, for reading
        y: Any = self._y
        return Labelled(X, y, self.reader.name, [], weights=self._weights())

    def for_workers(self) -> LabelledStream | None:
        """The files themselves, if other processes can read them."""
        return LabelledStream(list(filter(None, self._files))) if all(self._files) else None

    def _add_through_workers(self, files: list[File], scheduler: str) -> None:
        from structseq.training.corpus.cluster import Cluster

        with closing(Cluster(scheduler)) as cluster:
            checks = [cluster.read(file.check) for file in files]
            for file in files:
                intake, X, y = cluster.result(checks.pop(0))
                self._X.extend(X)
                self._y.extend(y)
                self._note(file, intake)

    def _file(self, data: Data) -> File | None:
        path = os.fspath(data) if isinstance(data, str | os.PathLike) else "-"
        if path == "-" or path.startswith("/dev/") or not os.path.isfile(path):
            return None
        return File(path, os.path.abspath(path), self._options.encoding, self.manner)

    def _note(self, file: File | None, intake: Intake) -> None:
        intake.summary.announce()
        self.labels += intake.summary.labels
        self._intakes.append(intake)
        self._files.append(file and replace(file, n_tokens=intake.summary.tokens))

    def _follow_first(self) -> None:
        layout = layout_of(self.reader)
        self.manner = replace(self.manner, first_layout=layout, first_labels=tuple(self.labels))

    def _weights(self) -> list[float] | None:
        if all(each.weights is None for each in self._intakes):
            return None
        parts = [each.weights or np.ones(each.summary.sequences) for each in self._intakes]
        return np.concatenate(parts).tolist()
