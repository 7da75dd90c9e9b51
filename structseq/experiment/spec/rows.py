"""The rows of the table: from what is written, or given in Python, to checked settings."""

import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq.catalog import MODELS
from structseq.estimator import Estimator
from structseq.experiment.spec.data import DataSet
from structseq.experiment.spec.schema import Experiment, RowSection
from structseq.experiment.spec.yaml_file import YamlFile
from structseq.experiment.trials.models import TOKEN_ALONE, make_model
from structseq.experiment.trials.objects import (
    DEFAULT,
    Given,
    SettingError,
    Settings,
    Types,
    mappings_in,
    with_values,
)
from structseq.experiment.trials.own_code import OwnCode
from structseq.experiment.trials.trial import Trial
from structseq.schema import TaskName

MAX_CANDIDATES = 10_000  # of all searches and sweeps together
MAX_SETTINGS_BYTES = 2**25  # of all rows and candidates written out


@dataclass
class Candidate:
    """Some values of a row's arguments, the `trials` that score them, and the one if they win."""

    values: Settings
    settings: Settings
    trials: list[Trial] = field(default_factory=list)
    final: Trial | None = None


@dataclass
class ModelRow:
    """A row that is run. Its `task` is None if it takes whatever the data is."""

    row: RowSection
    task: TaskName | None
    settings: Settings
    search: list[Candidate]
    sweep: list[Candidate]


class PlannedRows:
    """All the rows as `written`, and the `models` of those that have a type."""

    def __init__(
        self, experiment: Experiment, yaml_file: YamlFile, types: Types, own: Mapping[str, Any]
    ) -> None:
        self._experiment, self._types = experiment, types
        self._n_candidates = self._settings_bytes = 0
        self._codes: dict[tuple[str, ...], OwnCode] = {}
        self._usual_features: dict[DataSet, Any] = {}
        self.written = dict(experiment.models)
        for name, value in own.items():
            self.written[name] = self._own_row(name, value)
        with yaml_file.at("features"):
            self._features = types.resolve(experiment.features)
            self._check_extractor(self._features)
        self.models: dict[str, ModelRow] = {}
        for name, row in self.written.items():
            if row.type is not None or row.arguments or row.search or not row.published:
                with yaml_file.at("models", name):
                    self.models[name] = self._check(row)
        if not self.models:
            raise yaml_file.error(["models"], "there is no row with a type to run.")

    def adapt(self, settings: Settings, dataset: DataSet) -> Settings:
        """A model's settings, with those that depend on the data filled in."""
        if settings["type"] == "Ceiling":
            if dataset.origin.name != "toy2":
                raise InputError("a ceiling is known only for toy2.")
            generator = {
                k: v for k, v in dataset.origin.options.items() if k in ("interior", "rate")
            }
            return settings | {"generator": generator}
        is_default = settings["type"] == DEFAULT
        if dataset.first.task != "tokens" or not (is_default or self._takes_features(settings)):
            return settings
        named = [each["features"] for each in mappings_in(settings) if "features" in each]
        if any(named) or (is_default and not named) or not (usual := self._usual(dataset)):
            return settings
        return settings | {"features": _token_alone(dataset) if named else usual}

    def code_of(self, settings: Settings) -> OwnCode | None:
        """What these settings use of the user's own."""
        used = {each.get("type") for each in mappings_in(settings)}
        key = tuple(name for name in sorted(self._types.own) if name in used)
        if key and key not in self._codes:
            self._codes[key] = OwnCode({name: self._types.own[name] for name in key})
        return self._codes.get(key)

    def have_run(self) -> None:
        for code in self._codes.values():
            code.has_run()

    def check_default(self, settings: Settings, dataset: DataSet) -> None:
        if settings["type"] == DEFAULT:
            make_model(settings, self._types, dataset.first, seed=0)

    def _usual(self, dataset: DataSet) -> Settings | None:
        """The extractor that `train` would take. None if the tokens are attributes already."""
        if dataset not in self._usual_features:
            features = make_model({"type": DEFAULT}, self._types, dataset.first, seed=0).features
            self._usual_features[dataset] = features and {"type": type(features).__name__}
        return self._usual_features[dataset]

    def _own_row(self, name: str, value: Any) -> RowSection:
        """An estimator or its class; or a row's keys, with either as the `type`."""
        keys = dict(value) if isinstance(value, Mapping) else {"type": value}
        kind, describe = keys.pop("type", None), self._types.describe
        if isinstance(kind, type):
            kind = self._types.name_for(kind)
        settings: Settings = {"type": kind} if isinstance(kind, str | None) else describe(kind)
        for key, item in keys.items():
            if key in ("search", "sweep"):
                settings[key] = {path: describe(list(values)) for path, values in item.items()}
            else:
                settings[key] = item if key in RowSection.model_fields else describe(item)
        written = self.written.get(name, RowSection())
        if written.type is not None:
            raise InputError(f"the file has a row {name!r} already. Give yours another name.")
        settings = written.model_dump(exclude_unset=True) | settings
        searched = settings.get("search", {}).keys() - keys.keys()
        return RowSection.model_validate({k: v for k, v in settings.items() if k not in searched})

    def _check(self, row: RowSection) -> ModelRow:
        if row.type is None:
            raise InputError("a row needs a type, unless it has only published figures.")
        settings = {"type": self._types.spelling(row.type), **row.arguments}
        task = None if settings["type"] == DEFAULT else self._check_type(settings)
        for key in row.search.keys() & row.arguments.keys():
            raise SettingError("it has a value and is also searched. Remove one.", key)
        if "features" in self._experiment.model_fields_set and self._takes_features(settings):
            settings.setdefault("features", self._features)
        search = self._candidates(settings, row.search, "search")
        sweep = self._candidates(search[0].settings if search else settings, row.sweep, "sweep")
        if row.sweep and row.search.keys() - row.sweep.keys():
            raise SettingError("a row that sweeps can search only the same argument.", "sweep")
        settings = search[0].settings if search else self._resolve(settings)
        return ModelRow(row, task, settings, search, sweep)

    def _check_type(self, settings: Settings) -> TaskName | None:
        """Refuse what is no model, and an argument that it lacks. Return the model's task."""
        name = settings["type"]
        kind, parameters = self._class_of(name), self._types.parameters(name)
        answers = {"predict", "rank"}.intersection(dir(kind))
        if not answers or not hasattr(kind, "fit"):
            own = name in self._types.own
            advice = "It needs fit, and predict or rank." if own else suggest(name, MODELS)
            raise SettingError(f"{name} is not a model. {advice}", "type")
        for key in settings.keys() - {"type", *parameters}:
            advice = suggest(key, [*parameters, *RowSection.model_fields])
            raise SettingError(f"{name} has no such option. {advice}", key)
        if issubclass(kind, Estimator):
            return kind.task
        return "symbols" if "rank" in answers else None

    def _class_of(self, name: str) -> type:
        kind = self._types.find(name)
        return type(kind.value) if isinstance(kind, Given) else kind

    def _takes_features(self, settings: Settings) -> bool:
        name = settings["type"]
        return name != DEFAULT and "features" in self._types.parameters(name)

    def _resolve(self, settings: Settings) -> Settings:
        self._check_extractor(settings.get("features"), "features")
        return self._types.resolve(settings)

    def _check_extractor(self, value: Any, *location: str) -> None:
        if value is None:
            return
        if isinstance(value, list) and value:
            for item in value:
                self._check_extractor(item, *location)
            return
        if not isinstance(value, dict) or "type" not in value:
            raise SettingError("name an extractor, as in {type: WordFeatures}.", *location)
        if not hasattr(self._class_of(self._types.spelling(value["type"])), "transform"):
            raise SettingError(f"{value['type']} is not an extractor of features.", *location)

    def _candidates(self, settings: Settings, grid: dict[str, list], key: str) -> list[Candidate]:
        n_combinations = math.prod(map(len, grid.values()))
        self._n_candidates += n_combinations * bool(grid)
        self._settings_bytes += n_combinations * (len(json.dumps(settings)) + _longest(grid))
        if self._n_candidates > MAX_CANDIDATES or self._settings_bytes > MAX_SETTINGS_BYTES:
            raise SettingError(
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
                inner = error.location if isinstance(error, SettingError) else ()
                if inner and str(inner[0]) not in {name.split(".")[0] for name in grid}:
                    raise
                raise SettingError(f"with {values}: {error}", key) from None
        return candidates


def _longest(grid: dict[str, list]) -> int:
    return sum(max(len(json.dumps(value)) for value in values) for values in grid.values())


def _token_alone(dataset: DataSet) -> Settings:
    """A template that gives each of a token's own columns, as it is."""
    token = next(itertools.chain.from_iterable(dataset.first.training.collect().X))
    n_columns = 1 if isinstance(token, str) else len(token)
    lines = [f"*{column}:%x[0,{column}]\n" for column in range(n_columns)]
    return {"type": "Template", "text": "".join([TOKEN_ALONE, *lines])}
