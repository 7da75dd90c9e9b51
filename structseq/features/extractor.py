"""What the public extractors share. Their work is done in `encoding`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, ClassVar, Self

from structseq._util.errors import InputError
from structseq.encoding.extraction import Attributes, ColumnExtraction, Columns, as_columns
from structseq.estimator import Estimator
from structseq.storage import NewerFormatError


class Extractor(Estimator):
    """A scikit-learn transformer of sequences. A token is a string, or a list of column strings.

    Attributes:
        n_columns_: How many columns the training tokens had. Other tokens must have as many.
        version_: The version of its rules. A fitted extractor keeps to it in every later release.
    """

    _kind: ClassVar[type[ColumnExtraction]]
    any_case = False  # as the argument of the extractors that have it
    _fillers_: tuple[int, ...] = ()  # as in the extraction

    def fit(self, X: Iterable[Sequence[Any]], y: Any = None) -> Self:
        """Check the settings and the tokens, and note what `transform` needs. `y` is ignored."""
        for _ in self._fit_lazily(X):
            pass  # each sequence is checked as it is read
        return self

    def transform(self, X: Iterable[Sequence[Any]]) -> list[Attributes]:
        """For each token of each sequence, the names of its attributes."""
        return list(self._extraction().extract(X))

    def fit_transform(self, X: Iterable[Sequence[Any]], y: Any = None) -> list[Attributes]:
        """`fit`, then `transform`."""
        X = list(X)
        return self.fit(X).transform(X)

    def _fit_lazily(self, X: Iterable[Sequence[Any]]) -> Iterator[Columns]:
        """Fit on no more of X than is needed, and return the rest."""
        self._check_parameters()
        sequences = filter(None, as_columns(X, None))
        first = next(sequences, None)
        if first is None:
            raise InputError("X has no tokens. Is it a generator that was already used?")
        self._learn(len(first), chain([first], sequences))
        self.n_columns_, self.version_ = len(first), self._kind.latest_version
        self.__dict__.pop("_fillers_", None)
        return sequences

    def _extraction(self) -> ColumnExtraction:
        """The same rules as plain data, for a fitted tagger to hold."""
        self._check_parameters()
        return self._kind(
            version=self._version(),
            n_columns=getattr(self, "n_columns_", None),
            fillers=self._fillers_,
            **self._settings(),
        )

    def _version(self) -> int:
        return vars(self).get("version_", self._kind.latest_version)

    def _settings(self) -> dict[str, Any]:
        """The extraction's own fields."""
        raise NotImplementedError

    def _learn(self, n_columns: int, sequences: Iterator[Columns]) -> None:
        pass

    def _set_state(self, state: dict[str, Any]) -> None:
        if state.get("version_", 1) > self._kind.latest_version:
            raise NewerFormatError(f"version {state['version_']} of {type(self).__name__}")
        super()._set_state(state)
