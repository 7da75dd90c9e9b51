"""`pycrfsuite.Trainer`."""

import operator
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from structseq._util.checks import suggest
from structseq._util.files import PathLike
from structseq.compat.pycrfsuite._logparser import TrainLogParser
from structseq.compat.pycrfsuite.instances import Instances
from structseq.compat.pycrfsuite.parameters import (
    ALGORITHMS,
    PARAMETERS,
    Parameter,
    Value,
    parse,
)

if TYPE_CHECKING:
    from structseq.compat.pycrfsuite.training import Run


class BaseTrainer:
    """Collects sequences, and trains CRFsuite's model on them.

    Args:
        algorithm: "lbfgs" (the default), "l2sgd", "ap", "pa" or "arow".
        params: The algorithm's parameters by name. `params()` lists them, and `help` explains one.
        verbose: Whether to print the log.
    """

    verbose = False
    _algorithm: str
    _given: dict[str, Value]
    _instances: Instances

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Here, as python-crfsuite's subclasses need not call `__init__`.
        trainer = super().__new__(cls)
        trainer._algorithm, trainer._given, trainer._instances = "lbfgs", {}, Instances()
        return trainer

    def __init__(
        self,
        algorithm: str | None = None,
        params: Mapping[str, Any] | None = None,
        verbose: bool = True,
    ) -> None:
        if algorithm is not None:
            self.select(algorithm)
        if params is not None:
            self.set_params(params)
        self.verbose = verbose

    def append(self, xseq: Iterable[Any], yseq: Iterable[Any], group: int = 0) -> None:
        """Add a sequence and its labels. `train` can hold one group out."""
        self._instances.append(xseq, yseq, operator.index(group))

    def clear(self) -> None:
        """Forget the sequences."""
        self._instances = Instances()

    def select(self, algorithm: str, type: str = "crf1d") -> None:
        """Choose the algorithm. Its parameters start at their defaults."""
        name = ALGORITHMS.get(str(algorithm).lower())
        if name is None or type != "crf1d":
            advice = suggest(algorithm, ALGORITHMS) if name is None else "The only type is 'crf1d'."
            raise ValueError(f"Bad arguments: algorithm={algorithm!r}, type={type!r}. {advice}")
        self._algorithm, self._given = name, {}

    def train(self, model: PathLike, holdout: int = -1) -> None:
        """Train, and write a CRFsuite file unless `model` is "".

        The group `holdout` is not learnt from. Its scores are logged after each iteration.
        """
        from structseq.compat.pycrfsuite.training import train_to_file

        path, holdout = os.fsdecode(model), operator.index(holdout)
        if not os.path.isdir(folder := os.path.dirname(path) or os.curdir):
            raise FileNotFoundError(f"cannot write {path}: the folder {folder} does not exist")
        train_to_file(self._start(holdout), self._instances, holdout, path)

    def params(self) -> list[str]:
        """The names of the algorithm's parameters."""
        return list(PARAMETERS[self._algorithm])

    def set(self, name: str, value: Any) -> None:
        """Set one parameter."""
        self._given[name] = parse(name, self._parameter(name), value)

    def get(self, name: str) -> Any:
        """The value of one parameter."""
        return self._given.get(name, self._parameter(name).default)

    def set_params(self, params: Mapping[str, Any]) -> None:
        """Set several parameters."""
        for name, value in params.items():
            self.set(name, value)

    def get_params(self) -> dict[str, Any]:
        """The value of every parameter."""
        return {name: self.get(name) for name in self.params()}

    def help(self, name: str) -> str:
        """What a parameter means."""
        return self._parameter(name).help

    def message(self, message: str) -> None:
        """Receives each piece of the log. An exception stops training."""
        if self.verbose:
            print(message, end="")

    def _start(self, holdout: int) -> "Run":
        from structseq.compat.pycrfsuite.training import Run  # which needs scikit-learn

        self._before_train()
        return Run(self._algorithm, self._given, self.message, holdout)

    def _before_train(self) -> None:
        pass

    def _parameter(self, name: str) -> Parameter:
        known = PARAMETERS[self._algorithm]
        if name not in known:
            raise ValueError(
                f"Parameter not found: {name} cannot be used with algorithm={self._algorithm!r}. "
                f"{suggest(name, known)}"
            )
        return known[name]


class Trainer(BaseTrainer):
    """A `BaseTrainer` that reads its own log. If `verbose`, it calls a hook at each event.

    A hook gets the text since the last event, and by default prints it.

    Attributes:
        logparser: After `train`, its `iterations` has a dict of figures for each iteration.
    """

    logparser: Any = None

    def message(self, message: str) -> None:
        parser = self.logparser
        event = parser.feed(message)
        if self.verbose and event is not None:
            more = {
                "featgen_progress": [parser.featgen_percent],
                "iteration": [parser.last_iteration],
            }
            getattr(self, f"on_{event}")(parser.last_log, *more.get(event, []))

    def on_start(self, log: str) -> None:
        """Training has begun."""
        print(log, end="")

    def on_featgen_progress(self, log: str, percent: int) -> None:
        """The weights are being chosen."""
        print(log, end="")

    def on_featgen_end(self, log: str) -> None:
        """The weights have been chosen."""
        print(log, end="")

    def on_prepared(self, log: str) -> None:
        """The first iteration is about to be reported."""
        print(log, end="")

    def on_prepare_error(self, log: str) -> None:
        """The optimiser could not start. Here that raises an exception instead."""
        print(log, end="")

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        """An iteration has ended. `info` has its figures."""
        print(log, end="")

    def on_optimization_end(self, log: str) -> None:
        """The last iteration has ended."""
        print(log, end="")

    def on_end(self, log: str) -> None:
        """The model has been written."""
        print(log, end="")

    def _before_train(self) -> None:
        self.logparser = TrainLogParser()
