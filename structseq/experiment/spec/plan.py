"""From an experiment file to its trials. Every mistake in the file is found here."""

import itertools
import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from structseq._util.checks import check_number, suggest
from structseq._util.errors import InputError
from structseq._util.parallel import thread_count
from structseq.catalog import MODELS
from structseq.experiment.spec.data import DataSet, check_data
from structseq.experiment.spec.schema import MAX_TRIALS, Row, parse_experiment
from structseq.experiment.spec.yaml_file import YamlFile
from structseq.experiment.trials.mistake import Mistake
from structseq.experiment.trials.objects import (
    Settings,
    class_named,
    parameters_of,
    resolve,
    with_values,
)
from structseq.experiment.trials.parts import Part
from structseq.experiment.trials.tasks import Task, task_of
from structseq.experiment.trials.trial import Trial

MAX_CANDIDATES = 10_000  # of all searches and sweeps together
MAX_SETTINGS_BYTES = 2**25  # of all rows and candidates written out


@dataclass
class Candidate:
    """Some values of a row's arguments, and the trials that score them."""

    values: Settings
    settings: Settings
    trials: list[Trial] = field(default_factory=list)


@dataclass(eq=False)
class Run:
    """One row on one split: any search and sweep, and the trial that goes in the table."""

    data: str
    model: str
    number: int
    trial: Trial  # a search changes its settings to those that it chose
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


@dataclass
class _Model:
    row: Row
    settings: Settings
    search: list[Candidate]
    sweep: list[Candidate]


class Plan:
    """The checked file, the chosen data sets, and the `runs` of the chosen models on them."""

    def __init__(
        self,
        path: Path,
        models: Sequence[str] | None = None,
        data: Sequence[str] | None = None,
        repeats: int | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        self.yaml_file = yaml_file = YamlFile(path)
        self.experiment = experiment = parse_experiment(yaml_file)
        self.selection = {"models": models, "data": data, "repeats": repeats}
        self._keep = tuple(keep)
        self._n_candidates = self._settings_bytes = 0
        origins = check_data(experiment, yaml_file)
        with yaml_file.at("features"):
            self._features = resolve(experiment.features)
            _check_extractor(self._features)
        self._models = {
            name: self._check_model(name, row)
            for name, row in experiment.models.items()
            if row.type is not None or row.arguments or row.search or not row.published
        }
        searched = [
            experiment.search_metric,
            *(r.search_metric for r in experiment.models.values()),
        ]
        self.task = self._common_task().for_metrics([*(experiment.metrics or ()), *searched])
        self.ceilings = [n for n, m in self._models.items() if m.settings["type"] == "Ceiling"]
        self.published = {name: self._published(name, origins) for name in experiment.models}
        self._check_references(origins)

        self.models = _chosen("--models", models, experiment.models)
        self._repeats = {
            name: min(model.row.repeats or experiment.repeats, repeats or MAX_TRIALS)
            for name, model in self._models.items()
            if name in self.models
        }
        if not self._repeats:
            raise InputError("--models names only published rows, so there is nothing to run.")
        origins = {name: origins[name] for name in _chosen("--data", data, origins)}
        self._check_size(sum(origin.runs_per_repeat for origin in origins.values()))
        self.datasets: dict[str, DataSet] = {}
        for name, origin in origins.items():
            with yaml_file.at(*origin.location):
                n_repeats = max(self._repeats.values())
                self.datasets[name] = DataSet(origin, self.task, n_repeats, experiment.seed)
        self.metrics = self._check_metrics(whole=data is None)
        self.runs = [
            self._run(data_name, name, number, part)
            for data_name, dataset in self.datasets.items()
            for number, part in enumerate(dataset.parts)
            for name, n_repeats in self._repeats.items()
            if number < n_repeats * dataset.origin.runs_per_repeat
        ]

    def _check_model(self, name: str, row: Row) -> _Model:
        with self.yaml_file.at("models", name):
            if row.type is None:
                raise InputError("a row needs a type, unless it has only published figures.")
            kind = class_named(row.type)
            if kind.__name__ not in (*MODELS, "Ceiling"):
                raise Mistake(f"{row.type} is not a model. {suggest(row.type, MODELS)}", "type")
            for key in row.arguments.keys() - parameters_of(kind).keys():
                advice = suggest(key, [*parameters_of(kind), *Row.model_fields])
                raise Mistake(f"{kind.__name__} has no such option. {advice}", key)
            for key in row.search.keys() & row.arguments.keys():
                raise Mistake("it has a value and is also searched. Remove one.", key)
            settings = {"type": row.type, **row.arguments}
            if "features" in parameters_of(kind) and "features" in self.experiment.model_fields_set:
                settings.setdefault("features", self._features)
            search = self._candidates(settings, row.search, "search")
            sweep = self._candidates(search[0].settings if search else settings, row.sweep, "sweep")
            if row.sweep and row.search.keys() - row.sweep.keys():
                raise Mistake("a row that sweeps can search only the same argument.", "sweep")
            settings = search[0].settings if search else self._resolve(settings)
            return _Model(row, settings, search, sweep)

    def _resolve(self, settings: Settings) -> Settings:
        _check_extractor(settings.get("features"), "features")
        return resolve(settings)

    def _candidates(self, settings: Settings, grid: dict[str, list], key: str) -> list[Candidate]:
        n_combinations = math.prod(map(len, grid.values()))
        self._n_candidates += n_combinations * bool(grid)
        self._settings_bytes += n_combinations * (len(json.dumps(settings)) + _longest(grid))
        if self._n_candidates > MAX_CANDIDATES or self._settings_bytes > MAX_SETTINGS_BYTES:
            raise Mistake(
                f"the file has more than {MAX_CANDIDATES:,} combinations to try, or "
                f"{MAX_SETTINGS_BYTES // 2**20} MiB of settings. Try fewer values.",
                key,
            )
        candidates = []
        for combination in itertools.product(*grid.values()) if grid else ():
            values = dict(zip(grid, combination, strict=True))
            try:
                candidates.append(Candidate(values, self._resolve(with_values(settings, values))))
            except (ValueError, TypeError) as error:
                inner = getattr(error, "location", ())
                if inner and str(inner[0]) not in {name.split(".")[0] for name in grid}:
                    raise
                raise Mistake(f"with {values}: {error}", key) from None
        return candidates

    def _common_task(self) -> Task:
        tasks = {task_of(class_named(m.settings["type"])): n for n, m in self._models.items()}
        if not tasks:
            raise self.yaml_file.error(["models"], "there is no row with a type to run.")
        if len(tasks) > 1:
            kinds = " and ".join(f"{name} is for {task.name}" for task, name in tasks.items())
            raise self.yaml_file.error(["models"], f"{kinds}. Put them in separate files.")
        return next(iter(tasks))

    def _published(self, name: str, datasets: Collection[str]) -> dict[str, dict[str, float]]:
        """A row's figures, by data set and then by metric."""
        figures: dict[str, dict[str, float]] = {}
        for metric, value in self.experiment.models[name].published.items():
            with self.yaml_file.at("models", name, "published", metric):
                self.task.check_metric(metric)
                if not isinstance(value, dict) and len(datasets) > 1:
                    raise InputError(f"say which data set: {{{next(iter(datasets))}: {value}}}.")
                by_data = value if isinstance(value, dict) else dict.fromkeys(datasets, value)
                for data, figure in by_data.items():
                    _check_names([data], datasets, "data set")
                    if metric == "seconds":
                        check_number("a time", figure)
                    elif metric in ("log_loss", "perplexity"):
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
        for index, pair in enumerate(experiment.compare):
            with at("compare", index):
                _check_names(pair, self._models, "row with a type")
        for index, metric in enumerate(experiment.metrics or []):
            with at("metrics", index):
                self.task.check_metric(metric)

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
        usual = [name for name in self.task.usual_metrics if any(name in each for each in offered)]
        metrics = list(dict.fromkeys(self.experiment.metrics or usual))
        for index, metric in enumerate(metrics):
            if whole and metric != "seconds" and not any(metric in each for each in offered):
                advice = suggest(metric, list(offered[0])[:40])
                message = f"{metric} does not apply to this data. {advice}"
                raise self.yaml_file.error(["metrics", index], message)
        return metrics

    def _run(self, data: str, name: str, number: int, part: Part) -> Run:
        experiment, model, dataset = self.experiment, self._models[name], self.datasets[data]
        seed = experiment.seed + number
        scores = [metric for metric in self.task.metrics if metric in dataset.metrics]
        first = next(metric for metric in (*self.metrics, *scores) if metric in scores)
        metric = model.row.search_metric or experiment.search_metric or first
        with self.yaml_file.at(*["models", name] * bool(model.row.search_metric), "search_metric"):
            _check_names([metric], scores, "score for this data")
        with self.yaml_file.at("models", name):
            settings = dataset.adapt(model.settings)
            n_folds = model.row.search_folds or experiment.search_folds
            folds = part.folds(seed, n_folds) if model.search else []
        training = experiment.drop_worst > 0 or bool(model.sweep)
        keep = tuple(k for k in self._keep if k != "models" or settings["type"] in MODELS)
        trial = Trial(self.task, part.data, part.cuts, settings, seed, True, training, keep)
        search, sweep = (
            [Candidate(each.values, dataset.adapt(each.settings)) for each in candidates]
            for candidates in (model.search, model.sweep)
        )
        for each in search:
            each.trials = [Trial(self.task, f.data, f.cuts, each.settings, seed) for f in folds]
        for each in sweep:
            each.trials = [replace(trial, settings=each.settings)]
        return Run(data, name, number, trial, search, metric, sweep)


def _longest(grid: dict[str, list]) -> int:
    return sum(max(len(json.dumps(value)) for value in values) for values in grid.values())


def _check_extractor(value: Any, *location: str) -> None:
    if value is None:
        return
    if isinstance(value, list) and value:
        for item in value:
            _check_extractor(item, *location)
        return
    if not isinstance(value, dict) or "type" not in value:
        raise Mistake("name an extractor, as in {type: WordFeatures}.", *location)
    if not hasattr(class_named(value["type"]), "transform"):
        raise Mistake(f"{value['type']} is not an extractor of features.", *location)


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
