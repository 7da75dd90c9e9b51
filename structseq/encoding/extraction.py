"""What structseq's own extractions share: raw tokens in, each token's attribute names out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

from structseq._util.checks import check_integer
from structseq.encoding.encoder import Sequences
from structseq.storage import NewerFormatError, Stored

Columns = Sequence[Sequence[str]]  # one sequence on its side: columns[c][t]
Attributes = list[list[str]]  # the names of each token's attributes


@dataclass(frozen=True, kw_only=True)
class ColumnExtraction(Stored):
    """An extraction from tokens that are strings, or lists of column strings.

    Its code is part of every model that uses it. So whatever changes its output, be it one word of
    a lexicon, must raise `latest_version` and leave the earlier versions' output as it was.
    """

    latest_version: ClassVar[int] = 1

    version: int
    n_columns: int | None  # that every token must have; None leaves it to the first token

    def extract(self, X: Sequences) -> Iterator[Attributes]:
        """One sequence at a time, so that a model never holds every name of a corpus."""
        extract_one = self._start()
        sequences = as_columns(X, self.n_columns)
        return (extract_one(columns) if columns else [] for columns in sequences)

    def _start(self) -> Callable[[Columns], Attributes]:
        """A function of one sequence. It may remember words, as it lasts for one `extract`."""
        raise NotImplementedError

    def _check(self) -> None:
        check_integer("version", self.version)
        if self.version > self.latest_version:
            raise NewerFormatError(f"version {self.version} of {type(self).__name__}")


def as_columns(X: Sequences, n_columns: int | None) -> Iterator[Columns]:
    """Each sequence turned on its side, after checking that all tokens have as many columns."""
    for number, tokens in enumerate(X):
        if isinstance(tokens, str | bytes | Mapping) or not isinstance(tokens, Iterable):
            raise TypeError(
                "X must hold a list of tokens for each sequence, as in [['It', 'rains'], ['Oh']]; "
                f"sequence {number} is {tokens!r:.60}"
            )
        tokens = list(tokens)
        columns = _plain_columns(tokens)
        if not columns or n_columns not in (None, len(columns)):
            columns = _checked_columns(tokens, number, n_columns)
        if columns:
            n_columns = len(columns)
        yield columns


def _plain_columns(tokens: list[Any]) -> Columns | None:
    """The usual cases, without a loop in Python: all strings, or equally long lists of them."""
    kinds = set(map(type, tokens))
    if kinds == {str}:
        return [tokens]
    are_rows = kinds <= {list, tuple} and len(set(map(len, tokens))) == 1
    if are_rows and set(map(type, chain(*tokens))) == {str}:
        return list(zip(*tokens, strict=True))
    return None


def _checked_columns(tokens: list[Any], number: int, n_columns: int | None) -> Columns:
    rows = [(token,) if isinstance(token, str) else token for token in tokens]
    for position, row in enumerate(rows):
        if not (isinstance(row, list | tuple) and row and all(isinstance(c, str) for c in row)):
            raise TypeError(
                f"sequence {number}, token {position}: an extractor takes a string or a list "
                f"of strings, not {row!r:.60}. Tokens that are features already need none."
            )
        n_columns = n_columns or len(row)
        if len(row) != n_columns:
            raise ValueError(
                f"sequence {number}, token {position} has {len(row)} column(s), and the "
                f"extractor's other tokens have {n_columns}"
            )
    return list(zip(*rows, strict=True))
