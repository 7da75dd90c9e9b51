"""The data sets of an experiment: named ones and the user's files, and a part for each run."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq.data.cases import Case
from structseq.data.examples import Examples
from structseq.data.time_splits import split_by_time
from structseq.datasets.named import NAMED, check_sizes
from structseq.experiment.spec.schema import (
    DataSection,
    Experiment,
    Files,
    FilesAndOptions,
    options_of,
    parse_section,
)
from structseq.experiment.spec.yaml_file import YamlFile
from structseq.experiment.trials.columns import COLUMNS
from structseq.experiment.trials.objects import (
    SettingError,
    Settings,
    check_arguments,
    parameters_of,
)
from structseq.experiment.trials.parts import PackedData, Part, TrialData, with_examples
from structseq.formats.dataset import Dataset
from structseq.metrics.ranking import as_target
from structseq.schema import TaskName
from structseq.tasks.inputs import open_data
from structseq.tasks.options import Options
from structseq.tasks.registry import TASKS, choose_task
from structseq.tasks.symbols import targets_for


@dataclass
class DataOrigin:
    """Where a data set comes from: a `name` and its `options`, or `files` in a `folder`."""

    location: tuple[str, ...]  # in the experiment file
    folder: Path
    name: str | None = None
    options: Settings = field(default_factory=dict)
    files: Files | None = None

    @property
    def runs_per_repeat(self) -> int:
        return (self.files and self.files.folds) or 1


def check_data(experiment: Experiment, yaml_file: YamlFile) -> dict[str, DataOrigin]:
    """The origins by the names that they have in the table. Nothing is read yet."""
    sections: dict[tuple[str, ...], DataSection] = {
        ("datasets", name): data for name, data in experiment.datasets.items()
    }
    if experiment.data:
        sections["data",] = experiment.data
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
                _, *options = parameters_of(NAMED[name].load).items()
                check_arguments(given, dict(options), name)
                check_sizes(name, given)
            origin = DataOrigin(location, folder, name, given)
        else:
            files = parse_section(FilesAndOptions, given, yaml_file, *location)
            origin, name = DataOrigin(location, folder, files=files), Path(files.train).stem
        origins[location[1] if experiment.datasets else name] = origin
    return origins


class DataSet:
    """An origin's `parts`, one for each run, and the `metrics` that apply to them.

    Attributes:
        first: The data of the first run.
        same_test: Whether every run has the same training and test data.
        overlap: If the runs are cut from one pool, its test sequences for each training one.
    """

    def __init__(
        self, origin: DataOrigin, wanted: TaskName | None, n_repeats: int, seed: int
    ) -> None:
        self.origin = origin
        self.skipped: list[str] = []
        self.metrics: dict[str, None] = {}  # an ordered set
        if origin.files:
            self.parts = list(self._split(self._read(origin.files, wanted), n_repeats, seed))
            self.same_test = self.parts[0].fold is None and not origin.files.folds
        else:
            self.same_test = NAMED[str(origin.name)].repeats == "same"
            loaded = map(self._load, range(1 if self.same_test else n_repeats))
            self.parts = list(loaded) * (n_repeats if self.same_test else 1)
        self.first = first = self.parts[0].unpack()
        self.columns = COLUMNS[first.task]
        assert first.test is not None
        self.n_train, self.n_test = len(first.training.collect()), len(first.test.collect())
        self.overlap = 0.0 if self.same_test or first.is_generated else self.n_test / self.n_train

    @property
    def description(self) -> Settings:
        """What `results.json` says of the data."""
        digests = dict.fromkeys(part.data.digest for part in self.parts)
        sizes = {"n_train": self.n_train, "n_test": self.n_test}
        return sizes | {"digests": list(digests), "skipped": self.skipped}

    def _load(self, repeat: int) -> Part:
        name = str(self.origin.name)
        named = NAMED[name]
        X_train, y_train, X_test, y_test = named.load(repeat, **self.origin.options)
        if named.task == "symbols":
            X_train, X_test = list(map(Case, X_train)), list(map(Case, X_test))
            y_test = y_test and list(map(as_target, y_test))
        training = Dataset(name, named.schema, [Examples(X_train, y_train)])
        test = with_examples(training, Examples(X_test, y_test))
        return self._whole(TrialData(named.task, Options(), training, test, named.repeats == "new"))

    def _read(self, files: Files, wanted: TaskName | None) -> TrialData:
        options = options_of(files)
        with open_data(self._path("train", files.train), options) as source:
            task = choose_task(source, options, wanted or ("symbols" if files.prefixes else None))
            training = task.read_training(source, [], options)
        self.skipped += training.findings.skipped
        contents = TrialData(task.name, options, training, None)
        if files.prefixes and task.name not in ("symbols", "events"):
            raise SettingError("these are for predictors. Taggers take a test file.", "prefixes")
        if files.test:
            return contents._replace(test=self._read_test(contents, "test", files.test))
        if files.prefixes and files.targets:
            test = self._read_test(contents, "prefixes", files.prefixes)
            prefixes = test.collect()
            targets = targets_for(len(prefixes), self._path("targets", files.targets), options)
            return contents._replace(test=with_examples(test, replace(prefixes, y=targets)))
        return contents

    def _read_test(self, contents: TrialData, key: str, name: str) -> Dataset:
        """As `evaluate` would read it for a model of the training data."""
        like, examples = contents.training.schema, contents.training.collect()
        if examples.y is None:
            like = replace(like, labels=tuple(dict.fromkeys(chain.from_iterable(examples.X))))
        options = replace(contents.options, before=None)
        with open_data(self._path(key, name), options) as source:
            test = TASKS[contents.task].read(source, options, like)
            if not len(test.collect()):
                raise SettingError(f"{source.name} has no sequences.", key)
        test.findings.report()
        self.skipped += test.findings.skipped
        return test

    def _split(self, contents: TrialData, n_repeats: int, seed: int) -> Iterator[Part]:
        files, whole = self.origin.files, self._whole(contents)
        assert files is not None
        examples = contents.training.collect()
        n_test = max(1, round(files.test_size * len(examples)))
        if contents.test:
            yield from [whole] * n_repeats
        elif files.folds:
            for repeat in range(n_repeats):
                yield from whole.folds(seed + repeat, files.folds, files.shuffle)
        elif n_test >= len(examples):
            raise InputError(f"{len(examples)} sequences leave none to train on after the split.")
        elif contents.task == "events" and not files.shuffle:
            cases = split_by_time(examples.X, 1 - n_test / len(examples))  # as for `train --before`
            yield from [self._whole(contents.with_split(*map(Examples, cases)))] * n_repeats
        else:
            yield from (whole.hold_out(seed + repeat, n_test) for repeat in range(n_repeats))

    def _path(self, key: str, name: str) -> Path:
        path = self.origin.folder.absolute() if name == "-" else self.origin.folder
        path /= Path(name).expanduser()
        if not path.exists():
            raise SettingError(
                f"there is no file {path}. Paths start from this file's folder.", key
            )
        return path

    def _whole(self, contents: TrialData) -> Part:
        tested = (contents.test or contents.training).collect()
        self.metrics |= dict.fromkeys(COLUMNS[contents.task].applying_to(tested, contents.outside))
        return Part(PackedData.of(contents))
