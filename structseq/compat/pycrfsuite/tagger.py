"""`pycrfsuite.Tagger`."""

import sys
from collections.abc import Iterable
from contextlib import closing
from functools import cached_property
from typing import Any, Self

import numpy as np

from structseq import catalog, runtime
from structseq._util.files import PathLike
from structseq.compat.pycrfsuite._dumpparser import ParsedDump, describe, dump_lines
from structseq.compat.pycrfsuite.items import as_label, as_labels, as_tokens
from structseq.data.labels import encode_labels
from structseq.model.chain.export import as_suite_file
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import FittedExactTagger
from structseq.storage import reporting_damage
from structseq.storage.crfsuite import MAGIC, Header, SuiteFile, as_node


class Tagger:
    """Tags one sequence at a time. It imports NumPy, and neither SciPy nor scikit-learn."""

    _model: "_Model | None" = None
    _current: "_Sequence | None" = None

    def open(self, name: PathLike) -> closing[Self]:
        """Read a CRFsuite model, or a saved structseq tagger. `with` closes it afterwards."""
        with open(name, "rb") as file:
            if file.peek().startswith(MAGIC):
                return self._open(_read(file.read(), name))
        fitted = runtime.load(name)
        if not isinstance(fitted, FittedExactTagger):
            raise ValueError(f"{name} holds a model that gives no probability for a labelling")
        return self._open(_Model(fitted))

    def open_inmemory(self, value: bytes) -> closing[Self]:
        """Read a CRFsuite model from the bytes of its file."""
        return self._open(_read(memoryview(value).tobytes(), "the model"))

    def close(self) -> None:
        """Let go of the model."""
        self._model = self._current = None

    def labels(self) -> list[Any]:
        """The model's labels."""
        return self._opened().fitted.classes_

    def set(self, xseq: Iterable[Any]) -> None:
        """Choose the sequence that `tag`, `probability` and `marginal` answer for."""
        self._current = _Sequence(self._opened().fitted, xseq)

    def tag(self, xseq: Iterable[Any] | None = None) -> list[Any]:
        """The likeliest labels of this sequence, which is then set, or of the one that is set."""
        if xseq is None:
            return self._sequence().best()
        # Answered from a local, so that threads can share a tagger as they do in python-crfsuite.
        self._current = sequence = _Sequence(self._opened().fitted, xseq)
        return sequence.best()

    def probability(self, yseq: Iterable[Any]) -> float:
        """p(yseq | the sequence that is set); 0 if that is empty."""
        model, rows = self._opened(), self._sequence().rows
        if not rows.batch.n_tokens:
            return 0.0
        labels = list(map(model.known, as_labels(yseq, rows.batch.n_tokens)))
        targets = encode_labels(labels, model.fitted.classes_)
        return float(np.exp(model.fitted.model.log_likelihood(rows, targets)[0]))

    def marginal(self, y: Any, pos: int) -> float:
        """The probability of the label `y` at one position of the sequence that is set."""
        marginals = self._sequence().marginals
        if not marginals:
            return 0.0
        if not 0 <= pos < len(marginals):
            raise ValueError(f"The position {pos} is out of range of {len(marginals)}")
        return marginals[pos][self._opened().number(y)]

    def info(self) -> ParsedDump:
        """The header, the names and the weights, which are rounded to six decimals."""
        if self._model is None:
            raise RuntimeError("The tagger is closed")
        contents = self._model.contents()
        return describe(Header.read(contents), SuiteFile.read(contents))

    def dump(self, filename: PathLike | None = None) -> None:
        """Write `info` as text, to a file or else to standard output."""
        lines = dump_lines(self.info())
        if filename is None:
            sys.stdout.writelines(lines)
            return
        with open(filename, "w", encoding="utf-8", newline="") as file:
            file.writelines(lines)

    @classmethod
    def _of(cls, fitted: FittedExactTagger) -> Self:
        tagger = cls()
        tagger._open(_Model(fitted))
        return tagger

    def _open(self, model: "_Model") -> closing[Self]:
        self._model, self._current = model, None
        return closing(self)

    def _opened(self) -> "_Model":
        if self._model is None:
            raise ValueError("The tagger is not opened")
        return self._model

    def _sequence(self) -> "_Sequence":
        return self._current or _Sequence(self._opened().fitted, [])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_current": None}  # its kernels suit only this process


class _Model:
    def __init__(self, fitted: FittedExactTagger, file: bytes | None = None) -> None:
        self.fitted, self._file = fitted, file
        self._numbers = {label: number for number, label in enumerate(fitted.classes_)}

    def contents(self) -> bytes:
        """The bytes of its CRFsuite file."""
        vectorizer, model = self.fitted.vectorizer, self.fitted.model
        if not isinstance(model, ChainModel):
            raise ValueError("CRFsuite cannot express this model, which is not one chain")
        return self._file or as_suite_file(vectorizer, model).to_bytes()

    def number(self, label: Any) -> int:
        number = self._numbers.get(label)
        return self._numbers[self.known(as_label(label))] if number is None else number

    def known(self, label: str) -> str:
        if label not in self._numbers:
            raise RuntimeError(f"Failed to convert into label identifier: {label}")
        return label


class _Sequence:
    """An encoded sequence. Its marginals are computed when the first is asked for."""

    def __init__(self, fitted: FittedExactTagger, xseq: Iterable[Any]) -> None:
        self._fitted = fitted
        self.rows = fitted.vectorizer.encode([as_tokens(xseq)])

    def best(self) -> list[Any]:
        return self._fitted._predict_rows(self.rows)[0]

    @cached_property
    def marginals(self) -> list[list[float]]:
        return self._fitted.posterior(self.rows).marginals().tolist()


def _read(file: bytes, name: PathLike) -> _Model:
    with reporting_damage(name):
        node = as_node(SuiteFile.read(file)).fields["state"]["fitted"]
    return _Model(catalog.build(node, name), file)
