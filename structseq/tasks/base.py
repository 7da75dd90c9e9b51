"""What a task must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from structseq._util.errors import InputError
from structseq.data.examples import concatenate
from structseq.formats.dataset import Dataset
from structseq.formats.io.json_values import dump_json
from structseq.formats.io.source import Source
from structseq.metrics.calibration import Calibration
from structseq.metrics.tagging import Score
from structseq.schema import Schema, TaskName
from structseq.tasks.inputs import Data, open_data
from structseq.tasks.options import Options
from structseq.tasks.summary import Summary

if TYPE_CHECKING:
    from structseq.estimator import Estimator

Model = Any  # the part of a trained estimator that predicts; each task knows its class
Record = dict[str, Any]


class Prediction(NamedTuple):
    """One input, with its truth and the model's answer as they were scored."""

    input: Any
    truth: Any  # None for a whole sequence of symbols, whose answer is a `Review`
    answer: Any


@dataclass
class Evaluation:
    """A model's scores by name, and the detail behind them.

    Attributes:
        tables: Under a title such as "label", the score of each label.
        answers: What the calibration counts, such as "spans".
        predictions: One for each example. Without `keep_predictions`, a task may leave them out.
        outside: If the labels are plain types whose runs were scored as spans, the one for none.
    """

    scores: dict[str, float]
    tables: dict[str, dict[Any, Score]] = field(default_factory=dict)
    calibration: Calibration | None = None
    answers: str = ""
    predictions: list[Prediction] = field(default_factory=list)
    outside: Any = None


class Task(ABC):
    """One kind of work. It has no state. To add one, list a subclass in `registry.py`.

    Attributes:
        description: What its data is called in messages.
        formats: Its values of `--format`.
        options: The options that it heeds, among those that some task does not. Giving any other
            is an error.
    """

    name: ClassVar[TaskName]
    description: ClassVar[str]
    formats: ClassVar[tuple[str, ...]]
    options: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def recognises(
        self, source: Source, options: Options, wanted: TaskName | None, like: Schema | None
    ) -> bool:
        """Whether a file is for this task. It may be a folder, which has no lines.

        Args:
            wanted: The `task` of the model that is given or asked for, if there is one.
            like: What that model knows of its input, if it is trained.
        """

    @abstractmethod
    def read(self, source: Source, options: Options, like: Schema | None = None) -> Dataset:
        """Detect the file's schema, with `like` as a hint, and stream its labelled examples."""

    @abstractmethod
    def summarise(self, data: Dataset, options: Options) -> Summary:
        """Count what `read` gave, and refuse a file that cannot be part of the training data."""

    @abstractmethod
    def default_model(self, data: Dataset, options: Options) -> "Estimator":
        """The untrained model that suits the data, as far as the options leave it open."""

    @abstractmethod
    def evaluate(self, model: Model, data: Dataset, options: Options) -> Evaluation:
        """Score the model's answers, a batch at a time."""

    @abstractmethod
    def annotate(self, model: Model, source: Source, options: Options) -> Iterator[list[Record]]:
        """The model's answer to each input of a file, in batches. Labels are not needed."""

    def write(self, model: Model, source: Source, options: Options) -> Iterator[str]:
        """What the command prints of those answers, a batch at a time."""
        for records in self.annotate(model, source, options):
            yield json_lines(records)

    def check(self, first: Source, more: list[Data], options: Options) -> list[Summary]:
        """Read files as for training, and keep only their summaries."""
        summaries = [self.summarise(data, options) for data in self.read_each(first, more, options)]
        self.check_trainable(summaries)
        return summaries

    def check_trainable(self, summaries: list[Summary]) -> None:  # noqa: B027
        """Refuse files that together have nothing to learn from."""

    def read_each(self, first: Source, more: list[Data], options: Options) -> Iterator[Dataset]:
        """Each file while it is open. The later ones are read like the first."""
        yield (data := self.read(first, options))
        for each in more:
            with open_data(each, options) as source:
                yield self.read(source, options, self.hint_from(data))

    def hint_from(self, first: Dataset) -> Schema:
        """What the first file, once it has been read, says of how to read the others."""
        return first.schema

    def read_training(self, first: Source, more: list[Data], options: Options) -> Dataset:
        """Several files as one data set that can be read many times. Each is announced."""
        parts, summaries = [], []
        for data in self.read_each(first, more, options):
            data.collect()
            parts.append(data)
            summaries.append(self.summarise(data, options))
            summaries[-1].announce()
        self.check_trainable(summaries)
        return replace(parts[0], batches=[concatenate([part.collect() for part in parts])])

    def fit(
        self, model: "Estimator", data: Dataset, validation: Dataset | None, options: Options
    ) -> None:
        """Train the model, which then keeps the data's schema."""
        examples = data.collect()
        extras: dict[str, Any] = {
            "sample_weight": examples.weights,
            "checkpoint": options.checkpoint,
        }
        if validation is not None:
            held_out = validation.collect()
            extras |= {"X_val": held_out.X, "y_val": held_out.y}
        extras = {name: value for name, value in extras.items() if value is not None}
        check_fit_takes(model, extras)
        hints = {"groups": examples.groups, "schema": data.schema}  # for a model that tunes itself
        extras |= {name: hints[name] for name in hints.keys() & signature(model.fit).parameters}
        given = data.for_workers or examples
        model.fit(given.X, given.y, **extras)
        model._keep_schema(data.schema)

    def hint(self, model: Model) -> Schema:
        """What a trained model knows of its input, by which a new file is read."""
        return replace(model.schema or Schema(format=None), labels=tuple(model.classes_))


_FIT_ARGUMENTS = {
    "X_val": "--validation",
    "checkpoint": "--checkpoint",
    "sample_weight": "weights, and the data has some",
}


def check_fit_takes(model: "Estimator", arguments: Any) -> None:
    """Refuse, in the user's words, what this model's `fit` has no argument for."""
    for argument, what in _FIT_ARGUMENTS.items():
        if argument in arguments and argument not in signature(model.fit).parameters:
            raise InputError(f"{type(model).__name__} takes no {what}")


def json_lines(records: Iterable[Record]) -> str:
    return "".join(dump_json(record) + "\n" for record in records)


def token_text(token: Any) -> str:
    """A token as people are shown it: its first column, attribute or feature."""
    if isinstance(token, dict):
        token = (f"{name}={value}" for name, value in token.items())
    is_whole = isinstance(token, str) or not isinstance(token, Iterable)
    return str(token if is_whole else next(iter(token), ""))
