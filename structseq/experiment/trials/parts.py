"""A data set packed for travel, and the training and test parts that are cut from it."""

import hashlib
import json
import pickle
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from datetime import date, timedelta
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.data.examples import Examples
from structseq.data.findings import Findings
from structseq.data.splitting import Fold, Splitter
from structseq.data.symbols import END
from structseq.data.time_splits import forward_folds
from structseq.formats.dataset import Dataset
from structseq.metrics.ranking import Target
from structseq.schema import TaskName
from structseq.schema.tokens import TokenSchema
from structseq.tasks.options import Options


class TrialData(NamedTuple):
    """Data as a task read it, with the options that it was read by."""

    task: TaskName
    options: Options
    training: Dataset
    test: Dataset | None
    is_generated: bool = False  # so that a repeated sequence is a fair sample, and no copy

    @property
    def outside(self) -> Any:
        """The label that marks no span, if the labels are plain types."""
        schema = self.training.schema
        return schema.outside if isinstance(schema, TokenSchema) else None

    def with_split(self, training: Examples, test: Examples) -> Self:
        return self._replace(
            training=with_examples(self.training, training), test=with_examples(self.training, test)
        )

    def splitter(self, data: Dataset) -> Splitter:
        examples = data.collect()
        if self.is_generated:
            return Splitter.of_keys(range(len(examples)))
        return Splitter.of(examples)


@dataclass(frozen=True)
class PackedData:
    """`TrialData` as bytes, known by a digest of what they hold. They are never written to disk."""

    digest: str
    packed: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, contents: TrialData) -> Self:
        task, options, training, test, _ = contents
        training = with_examples(training, training.collect())
        test = test and with_examples(test, test.collect())
        described: list[Any] = [task, {name: getattr(options, name) for name in options.given()}]
        for data in filter(None, (training, test)):
            examples = data.collect()
            truths = examples.y and list(map(plain_truth, examples.y))
            described += data.schema, replace(examples, y=truths, places=None)
        # Unlike a pickle, JSON is the same for equal data.
        digest = hashlib.sha256(as_json(described).encode()).hexdigest()
        contents = contents._replace(training=training, test=test)
        return cls(digest, zlib.compress(pickle.dumps(contents), level=1))


@lru_cache(maxsize=2)
def _unpacked(data: PackedData) -> TrialData:
    """The latest are remembered, as trials come in their order."""
    return pickle.loads(zlib.decompress(data.packed))


@lru_cache(maxsize=2)
def _splitter(data: PackedData) -> Splitter:
    contents = _unpacked(data)
    return contents.splitter(contents.training)


@dataclass(frozen=True, eq=False)
class Part:
    """What one trial trains and tests on: a fold of the training data, or else the test data."""

    data: PackedData
    fold: Fold | None = None

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps([self.data.digest, self.fold]).encode()).hexdigest()

    def unpack(self) -> TrialData:
        contents = _unpacked(self.data)
        if self.fold is None:
            return contents
        examples = contents.training.collect()
        return contents.with_split(*map(examples.take, self.fold))

    def hold_out(self, seed: int, n_test: int) -> "Part":
        return Part(self.data, _splitter(self.data).hold_out(n_test, seed))

    def folds(self, seed: int, n_folds: int, shuffle: bool = False) -> list["Part"]:
        """Cross-validation inside the training sequences. A log's goes forward, unless shuffled."""
        if not shuffle and (contents := self.unpack()).task == "events":
            folds = forward_folds(contents.training.collect().X, n_folds)
            return [
                Part(PackedData.of(contents.with_split(*map(Examples, fold)))) for fold in folds
            ]
        splitter = _splitter(self.data)
        numbers = np.array(self.fold.training) if self.fold else np.arange(len(splitter.units))
        if n_folds > len(numbers):
            raise InputError(f"{len(numbers)} training sequences cannot make {n_folds} folds.")
        return [
            Part(self.data, Fold(*(numbers[each].tolist() for each in fold)))
            for fold in splitter.take(numbers).folds(n_folds, seed)
        ]


def with_examples(data: Dataset, examples: Examples) -> Dataset:
    """A data set like this one, with these examples and no findings."""
    return replace(data, batches=[examples], findings=Findings(), for_workers=None)


def as_json(value: Any) -> str:
    """Sequences, labels, targets or a schema. The end symbol is written as null."""
    return json.dumps(value, default=_plain)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, date | timedelta):
        return value.isoformat() if isinstance(value, date) else value.total_seconds()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping | Sequence):
        return dict(value) if isinstance(value, Mapping) else list(value)
    return None if value is END else repr(value)


def plain_truth(truth: Any) -> Any:
    """A target as JSON can write it, since its keys may be any symbols."""
    if isinstance(truth, Target):
        return {"ideal": truth.ideal, "probabilities": list(truth.probabilities.items())}
    return list(truth.items()) if isinstance(truth, dict) else truth
