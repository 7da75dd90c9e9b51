"""What an experiment file may hold."""

from typing import Annotated, Any, Self, get_type_hints

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    model_validator,
)

from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq.experiment.spec.yaml_file import YamlFile
from structseq.tasks.options import Options

FORMAT_VERSION = 1
MAX_TRIALS = 100_000

_SHAPES_OF_FEATURES = "dict[str,any]", "list[dict[str,any]]"  # pydantic lists them among the keys

Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
Names = Annotated[list[Name], Field(min_length=1)]
Repeats = Annotated[int, Field(ge=1, le=MAX_TRIALS)]
Folds = Annotated[int, Field(ge=2, le=MAX_TRIALS)]
Grid = dict[str, Annotated[list[Any], Field(min_length=1)]]


class _Section(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow")

    @property
    def arguments(self) -> dict[str, Any]:
        """The keys that are not the runner's own."""
        return dict(self.model_extra or {})


class DataSection(_Section):
    """A named data set, whose other keys are its options, or the user's files."""

    name: str | None = None
    train: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class Files(_Section):
    """The user's files, and how they are split."""

    train: Name
    test: Name | None = None
    prefixes: Name | None = None
    targets: Name | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.2
    folds: Folds | None = None
    shuffle: bool = False  # a log's cases too, as other data always is

    @model_validator(mode="after")
    def _one_way_to_test(self) -> Self:
        ways = [way for way in ("test", "prefixes", "test_size", "folds") if self._has(way)]
        if len(ways) > 1:
            raise InputError(f"give only one of {' and '.join(ways)}")
        if self._has("prefixes") != self._has("targets"):
            raise InputError("give both prefixes and targets")
        return self

    def _has(self, key: str) -> bool:
        return key in self.model_fields_set and getattr(self, key) is not None


# Its other keys are the options of `structseq check`, which say how a file is read.
_READING: dict[str, Any] = {
    name: (hint, getattr(Options(), name))
    for name, hint in get_type_hints(Options).items()
    if name in Options.names_for("check") and name != "model"
}
FilesAndOptions = create_model("FilesAndOptions", __base__=Files, **_READING)


def options_of(files: Files) -> Options:
    return Options(**{name: value for name, value in files if name in _READING})


class RowSection(_Section):
    """A row of the table. Its other keys go to the constructor of its type."""

    type: str | None = None
    search: Grid = {}
    sweep: Annotated[Grid, Field(max_length=1)] = {}
    published: dict[str, Any] = {}
    datasets: Names | None = None
    repeats: Repeats | None = None
    search_folds: Folds | None = None
    search_metric: str | None = None


class Experiment(_Section):
    """The whole file."""

    version: Annotated[int, Field(ge=1)] = FORMAT_VERSION
    title: Name | None = None
    description: str = ""
    afterword: str = ""
    data: DataSection | None = None
    datasets: dict[str, DataSection] = {}
    features: dict[str, Any] | list[dict[str, Any]] | None = None
    models: dict[str, RowSection] = {}
    metrics: Names | None = None
    repeats: Repeats = 1
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    search_folds: Folds = 3
    search_metric: str | None = None
    drop_worst: Annotated[float, Field(ge=0, lt=1)] = 0.0
    sum_over: Annotated[Names | None, BeforeValidator(lambda v: [v] if v == "all" else v)] = None
    compare: list[Annotated[Names, Field(min_length=2, max_length=2)]] = []
    jobs: int = 1


def parse_experiment(yaml_file: YamlFile) -> Experiment:
    """Check the shape of a file. What its names refer to is checked when it is planned."""
    contents = yaml_file.contents
    if not isinstance(contents, dict):
        raise yaml_file.error((), "an experiment file needs the keys data and models.")
    version = contents.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise yaml_file.error(
            ["version"],
            f"version {version} is from a newer structseq; this one reads up to version "
            f"{FORMAT_VERSION}. Upgrade structseq.",
        )
    experiment: Experiment = parse_section(Experiment, contents, yaml_file)
    if (experiment.data is None) == (not experiment.datasets):
        raise yaml_file.error((), "give either data, for one data set, or datasets, for several.")
    return experiment


def parse_section(
    section: type[_Section], contents: dict[str, Any], yaml_file: YamlFile, *location: str
) -> Any:
    """Check a mapping that may have only the keys of `section`."""
    for key in contents:
        if key not in section.model_fields:
            advice = suggest(key, section.model_fields)
            raise yaml_file.error((*location, key), f"unknown key. {advice}")
    try:
        return section.model_validate(contents)
    except ValidationError as errors:
        error = errors.errors()[0]
        message = error["msg"].removeprefix("Value error, ")
        keys = [key for key in error["loc"] if key not in _SHAPES_OF_FEATURES]
        if error["type"] == "missing":
            message = "this key is required"
        elif error["type"] in ("model_type", "dict_type"):
            message = "Input should be a mapping of keys to values"
            if keys == ["features"] or (len(keys) == 2 and keys[0] == "models"):
                message += ", as in {type: NAME}"
            elif keys == ["models"]:
                message += ", with a name for each row, as in {first: {type: CRF}, ...}"
        elif error["type"] in ("list_type", "too_short", "too_long") and keys[:1] == ["compare"]:
            message = "Input should be a list of pairs of rows, as in [[CRF, baseline]]"
        if not isinstance(error["input"], dict):
            message += f"; got {error['input']!r:.60}"
        raise yaml_file.error((*location, *keys), f"{message}.") from None
