"""The options of the tasks. Each is a flag of the commands, and a keyword in Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self

from structseq._util.checks import check_choice, check_integer, check_number, suggest
from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike
from structseq.formats.options import ReadOptions, as_datetime

MAX_NBEST = 10_000
TOOLS = "label-studio", "brat"
RECORD_FORMATS = "csv", "csl-json", "bibtex"
# The values of `--features`, and the class that each stands for.
EXTRACTORS = {"words": "WordFeatures", "references": "ReferenceFeatures", "none": None}


def _option(default: Any, *commands: str) -> Any:
    return field(default=default, metadata={"commands": commands})


@dataclass(frozen=True, kw_only=True)
class Options(ReadOptions):
    """How files are read, and what is done with them. The commands' help describes each."""

    out: PathLike | None = _option(None, "train", "tag", "suggest", "redact")
    model: Any = _option(None, "train", "check")  # a name, a class or an estimator
    set: Mapping[str, Any] | None = _option(None, "train")
    features: str | None = _option(None, "train")
    template: PathLike | None = _option(None, "train")
    encoder: str | None = _option(None, "train")
    vectors: PathLike | None = _option(None, "train")
    fine_tune: bool = _option(False, "train")
    validation: Any = _option(None, "train", "redact")
    no_calibration: bool = _option(False, "train")
    scheduler: str | None = _option(None, "train", "tag", "redact")
    checkpoint: PathLike | None = _option(None, "train")
    terms: Any = _option(None, "train")
    patterns: Any = _option(None, "train")
    unlabelled: Any = _option(None, "train")
    teacher: Any = _option(None, "train")  # a model, its file, or a token classifier's name

    strict: bool = _option(False, "evaluate")
    errors: PathLike | None = _option(None, "evaluate", "audit")
    targets: PathLike | None = _option(None, "evaluate")
    completions: bool | None = _option(None, "evaluate")
    keep_predictions: bool = _option(False)  # for experiments; no command has it

    confidence: bool = _option(False, "tag")
    nbest: int | None = _option(None, "tag")
    jobs: int | None = _option(None, "tag", "redact")
    keep_labels: bool = _option(False, "tag")
    spans: bool = _option(False, "tag")
    to: str | None = _option(None, "tag", "suggest")
    threshold: float | Mapping[str, float] | None = _option(None, "tag", "evaluate")
    exclude: Any = _option(None, "suggest")
    recall: float | None = _option(None, "redact", "evaluate")

    before: float | datetime | None = _option(None, "train", "check")
    after: float | datetime | None = _option(None, "evaluate", "compare", "predict", "score")
    top: int = _option(5, "predict", "suggest")
    complete: bool = _option(False, "predict")
    samples: int = _option(0, "predict")
    only_running: bool = _option(False, "predict")
    false_alarms: float | None = _option(None, "score")
    normal: Any = _option(None, "score")
    unfinished: bool = _option(False, "score")
    live: bool = _option(False, "score")
    report: PathLike | None = _option(None, "score")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("--top", self.top)
        if self.live and (self.report or self.after):
            raise InputError("--live answers each event at once, so it has no --report or --after")
        check_integer("--samples", self.samples, low=0, high=MAX_NBEST)
        for name, when in ("before", self.before), ("after", self.after):
            if when is not None and not isinstance(when, int | float):
                object.__setattr__(self, name, as_datetime(f"--{name}", when))
        if self.recall is not None and not (isinstance(self.recall, float) and 0 < self.recall < 1):
            raise InputError(f"--recall must be above 0 and below 1, not {self.recall!r:.60}")
        if self.set is not None and not isinstance(self.set, Mapping):
            raise InputTypeError(f"set must be a dict, such as {{'c2': 0.1}}, not {self.set!r:.60}")
        if self.features is not None:
            check_choice("features", self.features, EXTRACTORS)
        if self.features and self.template:
            raise InputError("give --features or --template, and not both")
        if self.to is not None:
            check_choice("to", self.to, (*TOOLS, *RECORD_FORMATS))
        if self.threshold is not None and self.to in RECORD_FORMATS:
            raise InputError("--threshold gives rival spans, which do not fit in one record")
        if self.jobs not in (None, -1):
            check_integer("--jobs", self.jobs)
        if self.nbest is not None:
            check_integer("--nbest", self.nbest, high=MAX_NBEST)
        if self.nbest and self.keep_labels:
            raise InputError("give --nbest or --keep-labels, and not both")
        if self.false_alarms is not None:
            check_number("--false-alarms", self.false_alarms, low=1e-9, high=0.99)
        elif self.normal is not None:
            raise InputError("--normal needs a rate, as in --false-alarms=0.01")

    @classmethod
    def names_for(cls, command: str) -> list[str]:
        """The options of one command. Those for reading a file belong to all."""
        return [
            each.name for each in fields(cls) if command in each.metadata.get("commands", [command])
        ]

    @classmethod
    def for_command(cls, command: str, keywords: Mapping[str, Any]) -> Self:
        valid = cls.names_for(command)
        for name in keywords:
            if name not in valid:
                raise InputTypeError(f"{command} has no option {name!r}. {suggest(name, valid)}")
        return cls(**keywords)

    def given(self) -> list[str]:
        """The names of the options that do not have their defaults."""
        return [each.name for each in fields(self) if getattr(self, each.name) is not each.default]
