"""What a kind of data must be able to do."""

import argparse
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from structseq._util.errors import InputError
from structseq.commands.summary import Summary
from structseq.formats.io.source import Source


class Kind(ABC):
    """One kind of data, with the arguments of the command that is running.

    Attributes:
        description: What it is called in messages.
        formats: Its values of `--format`.
        options: The options that it heeds, as named in `args`, among those that some other kind
            does not. Giving such an option to that other kind is an error.
        takes_several_files: Its `train` goes on to read `args.more_files`.
    """

    description: ClassVar[str]
    formats: ClassVar[tuple[str, ...]]
    options: ClassVar[tuple[str, ...]]
    takes_several_files: ClassVar[bool] = False

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args

    @classmethod
    def formats_for(cls, command: str) -> tuple[str, ...]:
        return cls.formats

    @classmethod  # noqa: B027
    def add_arguments(cls, parser: argparse.ArgumentParser, command: str) -> None:
        """Add the options that this kind alone has to "check", "train", "tag" or "evaluate"."""

    @abstractmethod
    def recognises(self, source: Source, model: Any) -> bool:
        """Whether the options, the model and the file's first lines show it to be of this kind.

        `model` is the saved model in `tag` and `evaluate`. In `train` and `check` it is the class
        that `--model` names, or None. `source` may be a folder, which has no lines.
        """

    @abstractmethod
    def check(self, source: Source) -> Summary:
        """Read the file as `train` would, and refuse it if `train` would."""

    @abstractmethod
    def train(self, source: Source, model_class: Any) -> Any:
        """A fitted model, ready to be saved. `model_class` is what `--model` names, or None."""

    @abstractmethod
    def evaluate(self, source: Source, model: Any) -> dict[str, float]:
        """The scores by name. Unless `--json` is given, it may print tables of detail first."""

    def tag(self, source: Source, model: Any) -> None:
        """Write the file to standard output with the model's labels."""
        raise InputError(f"{source.name} is read as {self.description}, which cannot be tagged")
