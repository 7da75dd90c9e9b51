"""From an experiment file to its trials. Every mistake in the file is found here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from structseq._util.checks import check_number, suggest
from structseq._util.errors import InputError, spelling
from structseq._util.parallel import thread_count
from structseq.experiment.spec.data import DataOrigin, DataSet, check_data
from structseq.experiment.spec.rows import Candidate, PlannedRows
from structseq.experiment.spec.schema import MAX_TRIALS, parse_experiment
from structseq.experiment.spec.yaml_file import YamlFile
from structseq.experiment.trials.columns import COLUMNS, LOSSES, costly
from structseq.experiment.trials.objects import Settings, Types
from structseq.experiment.trials.own_code import load_classes
from structseq.experiment.trials.parts import Part
from structseq.experiment.trials.trial import Trial
from structseq.schema import TaskName


@dataclass(eq=False)
class Run:
    """One row on one split: any search and sweep, and the trial that goes in the table."""

    data: str
    model: str
    number: int
    trial: Trial  # a search replaces it with that of the candidate that it chose
    search: list[Candidate]
    search_metric: str
    sweep: list[Candidate]
    chosen: Candidate | None = None

    def __str__(self) -> str:
        return f"{self.model} on {self.data}, run {self.number + 1}"

    def first_trials(self) -> list[Trial]:
        """The trials that wait for no other."""
        tried = [trial for each in (*self.search, *self.sweep) for trial in each.trials]
        return tried if self.search else [self.trial, *tried]


class Plan:
    """The checked file, the chosen data sets, and the `runs` of the chosen models on them."""

    def __init__(
        self,
        path: Path,
        models: Sequence[str] | None = None,
        data: Sequence[str] | None = None,
        repeats: int | None = None,
        keep: Sequence[str] = (),
        rows: Mapping[str, Any] | None = None,
        code: Sequence[Path] = (),
    ) -> None:
        self.yaml_file = yaml_file = YamlFile(path)
        self.experiment = experiment = parse_experiment(yaml_file)
        self.selection = {"models": models, "data": data, "repeats": repeats}
        self.selection |= {"code": list(map(str, code))} if code else {}
        self._keep = tuple(keep)
        origins = check_data(experiment, yaml_file)
        classes = {name: kind for file in code for name, kind in load_classes(file).items()}
        self.rows = PlannedRows(experiment, yaml_file, Types(classes), rows or {})
        self._models = self.rows.models
        self.ceilings = [n for n, m in self._models.items() if m.settings["type"] == "Ceiling"]
        wanted = self._common_task()
        self._check_references(origins)

        self.models = _chosen("--models", models, self.rows.written)
        self._repeats = {
            name: min(model.row.repeats or experiment.repeats, repeats or MAX_TRIALS)
            for name, model in self._models.items()
            if name in self.models
        }
        if not self._repeats:
            raise InputError("--models names only published rows, so there is nothing to run.")
        chosen = {name: origins[name] for name in _chosen("--data", data, origins)}
        self._check_size(sum(origin.runs_per_repeat for origin in chosen.values()))
        self.datasets: dict[str, DataSet] = {}
        for name, origin in chosen.items():
            self.datasets[name] = self._read(origin, wanted)
        self.columns = next(iter(self.datasets.values())).columns
        self.published = {name: self._published(name, origins) for name in self.rows.written}
        self.metrics = self._check_metrics(whole=data is None)
        self._folds: dict[tuple[Part, int, int], list[Part]] = {}  # which the rows share
        self.runs = [
            self._run(data_name, name, number, part)
            for data_name, dataset in self.datasets.items()
            for number, part in enumerate(dataset.parts)
            for name, n_repeats in self._repeats.items()
            if number < n_repeats * dataset.origin.runs_per_repeat
            and data_name in (self._models[name].row.datasets or [data_name])
        ]
        if not self.runs:
            raise InputError(
                "no row of --models has a data set of --data: there is nothing to run."
            )

    def _common_task(self) -> TaskName | None:
        """The task that the models ask for. A tagger of tokens can also find spans."""
        tasks = {model.task: name for name, model in self._models.items() if model.task}
        if "symbols" in tasks and len(tasks) > 1:
            kinds = " and ".join(f"{n} is for {COLUMNS[task].kind}" for task, n in tasks.items())
            raise self.yaml_file.error(["models"], f"{kinds}. Put them in separate files.")
        return "spans" if "spans" in tasks else next(iter(tasks), None)

    def _read(self, origin: DataOrigin, wanted: TaskName | None) -> DataSet:
        with spelling("keys"), self.yaml_file.at(*origin.location):
            dataset = DataSet(origin, wanted, max(self._repeats.values()), self.experiment.seed)
            task, columns = dataset.first.task, dataset.columns
            if wanted and columns is not COLUMNS[wanted] and (wanted, task) != ("tokens", "spans"):
                raise InputError(
                    f"the models are for {COLUMNS[wanted].kind}, and this data is not."
                )
            for name, other in self.datasets.items():
                if other.columns is not columns:
                    raise InputError(
                        f"this data is for {columns.kind}, and {name} for {other.columns.kind}. "
                        "Put them in separate files."
                    )
        return dataset

    def _published(self, name: str, datasets: Collection[str]) -> dict[str, dict[str, float]]:
        """A row's figures, by data set and then by metric."""
        figures: dict[str, dict[str, float]] = {}
        for metric, value in self.rows.written[name].published.items():
            with self.yaml_file.at("models", name, "published", metric):
                self.columns.check(metric)
                if not isinstance(value, dict) and len(datasets) > 1:
                    raise InputError(f"say which data set: {{{next(iter(datasets))}: {value}}}.")
                by_data = value if isinstance(value, dict) else dict.fromkeys(datasets, value)
                for data, figure in by_data.items():
                    _check_names([data], datasets, "data set")
                    if metric == "seconds":
                        check_number("a time", figure)
                    elif metric.endswith(LOSSES):
                        check_number("a loss", figure)
                    else:
                        check_number("a score, written as a fraction,", figure, high=1)
                    figures.setdefault(data, {})[metric] = figure
        return figures

    def _check_references(self, datasets: Collection[str]) -> None:
        experiment, at = self.experiment, self.yaml_file.at
        with at("jobs"):
            thread_count(experiment.jobs)
        with at("sum_over"):
            if experiment.sum_over not in (None, ["all"]):
                _check_names(experiment.sum_over or [], datasets, "data set")
        for name, model in self._models.items():
            with at("models", name, "datasets"):
                _check_names(model.row.datasets or [], datasets, "data set")
        for index, pair in enumerate(experiment.compare):
            with at("compare", index):
                _check_names(pair, self._models, "row with a type")

    def _check_size(self, runs_per_repeat: int) -> None:
        n_trials = 0
        for name, n_repeats in self._repeats.items():
            model = self._models[name]
            folds = model.row.search_folds or self.experiment.search_folds
            per_run = 1 + len(model.search) * folds + len(model.sweep)
            n_trials += runs_per_repeat * n_repeats * per_run
        if n_trials > MAX_TRIALS:
            raise self.yaml_file.error(
                (),
                f"this makes {n_trials:,} trials, and the limit is {MAX_TRIALS:,}. Run part of it "
                "with --models, --data or --repeats.",
            )

    def _check_metrics(self, whole: bool) -> list[str]:
        offered = [dataset.metrics for dataset in self.datasets.values()]
        usual = [name for name in self.columns.usual if any(name in each for each in offered)]
        metrics = list(dict.fromkeys(self.experiment.metrics or usual))
        for index, metric in enumerate(metrics):
            with self.yaml_file.at("metrics", index):
                self.columns.check(metric)
            if whole and metric != "seconds" and not any(metric in each for each in offered):
                advice = suggest(metric, list(offered[0])[:40])
                message = f"{metric} does not apply to this data. {advice}"
                raise self.yaml_file.error(["metrics", index], message)
        return metrics

    def _run(self, data: str, name: str, number: int, part: Part) -> Run:
        experiment, model, dataset = self.experiment, self._models[name], self.datasets[data]
        seed, metric = experiment.seed + number, self._search_metric(name, dataset)

        def trial_of(settings: Settings, part: Part, **others: Any) -> Trial:
            settings = self.rows.adapt(settings, dataset)
            return Trial(part, settings, seed, self.rows.code_of(settings), **others)

        def final(settings: Settings) -> Trial:
            trial = trial_of(
                settings,
                part,
                costly_metrics=costly([*self.metrics, metric]),
                detailed=True,
                score_training=experiment.drop_worst > 0 or bool(model.sweep),
            )
            # A model file can name only the classes of the catalogue.
            can_save = trial.code is None and name not in self.ceilings
            return replace(trial, keep=tuple(k for k in self._keep if k != "models" or can_save))

        with spelling("keys"), self.yaml_file.at("models", name):
            if number == 0:
                candidates = [each.settings for each in model.search + model.sweep]
                for settings in model.settings, *candidates:
                    self.rows.check_default(self.rows.adapt(settings, dataset), dataset)
            split = part, seed, model.row.search_folds or experiment.search_folds
            if model.search and split not in self._folds:
                self._folds[split] = part.folds(*split[1:])
            search = [
                replace(
                    each,
                    trials=[
                        trial_of(each.settings, fold, costly_metrics=costly([metric]))
                        for fold in self._folds[split]
                    ],
                    final=final(each.settings),
                )
                for each in model.search
            ]
            sweep = [replace(each, trials=[final(each.settings)]) for each in model.sweep]
            return Run(data, name, number, final(model.settings), search, metric, sweep)

    def _search_metric(self, name: str, dataset: DataSet) -> str:
        """What the row's search, sweep and `drop_worst` go by: by default, the first column."""
        own = self._models[name].row.search_metric
        first = next(m for m in (*self.metrics, *dataset.metrics) if m in dataset.metrics)
        metric = own or self.experiment.search_metric or first
        with self.yaml_file.at(*["models", name] * bool(own), "search_metric"):
            if metric not in dataset.metrics:
                _check_names([metric], list(dataset.metrics)[:40], "score for this data")
        return metric


def _check_names(names: Sequence[str], valid: Collection[str], what: str) -> None:
    for index, name in enumerate(names):
        if name not in valid:
            raise InputError(f"there is no {what} called {name!r}. {suggest(name, valid)}")
        if name in names[:index]:
            raise InputError(f"{name!r} is given twice.")


def _chosen(option: str, names: Sequence[str] | None, valid: Collection[str]) -> list[str]:
    """The names that an option picks, in the file's order."""
    for name in names or ():
        if name not in valid:
            raise InputError(f"{option}: the file has no {name!r}. {suggest(name, valid)}")
    return [name for name in valid if not names or name in names]
