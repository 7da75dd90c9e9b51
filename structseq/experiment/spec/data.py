"""The data sets of an experiment: named ones and the user's files, and a part for each run."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from structseq import formats
from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq.data.cases import split_by_time
from structseq.data.symbols import END
from structseq.datasets import Split
from structseq.datasets.named import NAMED, check_sizes
from structseq.experiment.spec.logs import Logs, holds_log
from structseq.experiment.spec.schema import DataSection, Experiment, Files, parse_section
from structseq.experiment.spec.yaml_file import YamlFile
from structseq.experiment.trials.ceiling import POSTERIORS
from structseq.experiment.trials.mistake import Mistake
from structseq.experiment.trials.objects import (
    Settings,
    check_arguments,
    class_named,
    parameters_of,
)
from structseq.experiment.trials.parts import Packed, Part
from structseq.experiment.trials.tasks import Prediction, Spans, Tagging, Task
from structseq.formats.detect.layout import layout_of, reader_like
from structseq.formats.detect.recognition import TABLES, open_reader
from structseq.formats.io.source import open_source
from structseq.formats.tokens.base import Layout, Options
from structseq.formats.tokens.labelled import Labelled, Reading
from structseq.formats.usual import EXTRACTORS, usual_features
from structseq.metrics.ranking import Target


@dataclass
class Origin:
    """Where a data set comes from: a `name` and its `options`, or `files` in a `folder`."""

    location: tuple[str, ...]  # in the experiment file
    folder: Path
    name: str | None = None
    options: Settings = field(default_factory=dict)
    files: Files | None = None

    @property
    def runs_per_repeat(self) -> int:
        return (self.files and self.files.folds) or 1


def check_data(experiment: Experiment, yaml_file: YamlFile) -> dict[str, Origin]:
    """The origins by the names that they have in the table. Nothing is read yet."""
    sections: dict[tuple[str, ...], DataSection] = (
        {("data",): experiment.data} if experiment.data else {}
    )
    sections |= {("datasets", name): data for name, data in experiment.datasets.items()}
    origins, folder = {}, yaml_file.path.parent
    for location, data in sections.items():
        given = data.model_dump(exclude_unset=True)
        if name := given.pop("name", None):
            with yaml_file.at(*location):
                if name not in NAMED:
                    raise InputError(
                        f"there is no data set called {name!r}. {suggest(name, NAMED)} "
                        "For your own files, write {train: FILE}."
                    )
                _, *options = parameters_of(NAMED[name]).items()
                check_arguments(given, dict(options), name)
                check_sizes(name, given)
            origin = Origin(location, folder, name, given)
        else:
            files = parse_section(Files, given, yaml_file, *location)
            origin, name = Origin(location, folder, files=files), Path(files.train).stem
        origins[location[1] if experiment.datasets else name] = origin
    return origins


class DataSet:
    """An origin's `parts`, one for each run, and the `metrics` that apply to them."""

    def __init__(self, origin: Origin, task: Task, n_repeats: int, seed: int) -> None:
        self.origin, self._task = origin, task
        self.skipped: list[str] = []
        self.metrics: dict[str, None] = {}  # an ordered set
        self._format: str | None = None
        self._layout: Layout | None = None  # of the training file
        self._logs: Logs | None = None  # if the files are event logs
        self._extractor: str | None = None
        self.parts = list(self._read(n_repeats, seed) if origin.files else self._load(n_repeats))

    @property
    def description(self) -> dict[str, Any]:
        """What `results.json` says of the data."""
        digests = dict.fromkeys(part.data.digest for part in self.parts)
        sizes = {"n_train": self.parts[0].n_train, "n_test": self.parts[0].n_test}
        return sizes | {"digests": list(digests), "skipped": self.skipped}

    def adapt(self, settings: Settings) -> Settings:
        """A model's settings, with those that depend on the data filled in."""
        if settings["type"] == "Ceiling":
            if self.origin.name not in POSTERIORS:
                raise InputError(f"a ceiling is known only for {', '.join(POSTERIORS)}.")
            return settings | {"problem": self.origin.name}
        takes_features = "features" in parameters_of(class_named(settings["type"]))
        if self._extractor and takes_features and not _names_features(settings):
            return settings | {"features": {"type": self._extractor}}
        return settings

    def _load(self, n_repeats: int) -> Iterator[Part]:
        load = NAMED[str(self.origin.name)]
        if "_repeat" in parameters_of(load):  # every repeat has the same split
            yield from [self._whole(load(0, **self.origin.options))] * n_repeats
        else:
            yield from (self._whole(load(r, **self.origin.options)) for r in range(n_repeats))

    def _read(self, n_repeats: int, seed: int) -> Iterator[Part]:
        files = self.origin.files
        assert files is not None
        training = self._file("train")
        if files.test or files.prefixes:
            yield from [self._whole(Split(*training, *self._test(training[0])))] * n_repeats
            return
        whole = self._whole(Split(*training, [], []))
        n_test = max(1, round(files.test_size * whole.n_train))
        if n_test >= whole.n_train:
            raise InputError(f"{whole.n_train} sequences leave none to train on after the split.")
        if self._logs and not files.folds:  # a log is tested on its latest cases
            earlier, later = split_by_time(training[0], 1 - n_test / whole.n_train)
            yield from [self._whole(Split(earlier, None, later, None))] * n_repeats
            return
        for repeat in range(n_repeats):
            if files.folds:
                yield from whole.folds(seed + repeat, files.folds)
            else:
                yield whole.hold_out(seed + repeat, 0, n_test)

    def _test(self, X_train: list[Any]) -> tuple[Any, Any]:
        files = self.origin.files
        assert files is not None
        if files.prefixes and not isinstance(self._task, Prediction):
            raise Mistake("these are for predictors. Taggers take a test file.", "prefixes")
        X, y = self._file("test" if files.test else "prefixes")
        ours, theirs = self._shape(X_train), self._shape(X)
        if theirs and ours != theirs:
            raise InputError(f"the training file has {ours} and the test file has {theirs}.")
        if files.test:
            return self._task.as_test(X, y)
        targets = formats.read_targets(self._path("targets"), encoding=files.encoding)
        if len(targets) != len(X):
            raise InputError(f"there are {len(X):,} prefixes and {len(targets):,} targets.")
        return X, list(map(_with_strings, targets)) if ours == "words" else targets

    def _shape(self, X: list[Any]) -> str | None:
        """What the tokens of a file are, in words."""
        token = _first_token(X)
        if self._format in (*TABLES, "conllu"):
            return "1 input column" if isinstance(token, str) else f"{len(token)} input columns"
        kinds = {str: "words", int: "numbers", type(None): None}
        return kinds.get(type(token), "attributes")

    def _file(self, key: str) -> tuple[Any, Any]:
        files, path = self.origin.files, self._path(key)
        assert files is not None
        options: dict[str, Any] = {"encoding": files.encoding, "skip_bad": files.skip_bad}
        X: list[Any]
        if isinstance(self._task, Tagging):
            X, y = labelled = self._labelled(path, files)
            self._format = labelled.format
            self.skipped += labelled.skipped
        elif isinstance(self._task, Spans):
            keys = {"text": files.columns[0] if files.columns else None, "label": files.label}
            X, y = annotated = formats.read_spans(path, files.format, **options, **keys)
            self.skipped += annotated.skipped
        elif self._logs or (key == "train" and holds_log(path, files)):
            self._logs = self._logs or Logs(files)
            X, y = self._logs.read(path, self.skipped), None
        else:
            X, y = formats.read_sequences(path, files.format or self._format, **options), None
            self._format = "symbols" if isinstance(_first_token(X), str) else None
        if not X:
            raise Mistake(f"{path} has no sequences.", key)
        return X, y

    def _labelled(self, path: Path, files: Files) -> Labelled:
        """The training file; or the test file, read as that was."""
        options = Options(**files.model_dump(include=set(Options.__dataclass_fields__)))
        trained = self._layout
        with open_source(path, files.encoding) as source:
            if trained is None:
                reader = open_reader(source, options)
            else:
                reader = reader_like(trained, source, options, n_inputs=0, labels=())
            reading = Reading(reader, source, files.skip_bad, trained is None, checked=True)
            data = reading.collect()
        self._layout = trained or layout_of(reader)
        for warning in data.warnings:
            warnings.warn(warning, stacklevel=1)
        return data

    def _path(self, key: str) -> Path:
        path = self.origin.folder / Path(getattr(self.origin.files, key)).expanduser()
        if not path.is_file() and not (path.is_dir() and isinstance(self._task, Spans)):
            raise Mistake(f"there is no file {path}. Paths start from this file's folder.", key)
        return path

    def _whole(self, split: Split) -> Part:
        if _task_for(split) is not type(self._task):
            raise InputError(f"the models are for {self._task.name}, and this data is not.")
        test = split[2:] if split.X_test else split[:2]
        self.metrics |= dict.fromkeys(self._task.metrics_for(*test))
        self._extractor = EXTRACTORS[usual_features(split.X_train, split.y_train, self._format)]
        return Part(Packed.of(split), (), len(split.X_train), len(split.X_test))


def _task_for(split: Split) -> type[Task]:
    if split.y_train is None:
        return Prediction
    return Spans if isinstance(split.X_train[0], str) else Tagging


def _first_token(X: list[Any]) -> Any:
    return next((sequence[0] for sequence in X if len(sequence)), None)


def _names_features(value: Any) -> bool:
    """Whether a model, or one inside it, says what its features are."""
    if isinstance(value, dict):
        return "features" in value or _names_features(list(value.values()))
    return isinstance(value, list) and any(map(_names_features, value))


def _with_strings(target: Target) -> Target:
    """A file of targets cannot tell the word "7" from the number."""
    chances = {s if s is END else str(s): p for s, p in target.probabilities.items()}
    return Target(target.ideal, chances)  # type: ignore[arg-type]
