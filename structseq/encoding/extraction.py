"""What structseq's own extractions share: raw tokens in, each token's attribute names out.

An extraction works on a batch of sequences at once. Each column of the tokens is a `Field`, from
which it derives others, such as the suffixes or the previous token's value. It then says, one rule
at a time, which `Names` they make. All of that is compiled, and makes no Python string.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, ClassVar, Self, TypeVar

from structseq._ext.attributes import ColumnReader, Field, Names
from structseq._util.checks import check_integer
from structseq._util.errors import InputError, InputTypeError
from structseq.data.containers import iterate, tokens_in
from structseq.encoding.vectorizer import RAW_SHAPE, Sequences
from structseq.storage import NewerFormatError, Stored

Columns = Sequence[Sequence[str]]  # one sequence on its side: columns[c][t]
Attributes = list[list[str]]  # the names of each token's attributes
Facts = TypeVar("Facts")

_BATCH_TOKENS = 2**15  # enough that most words repeat, and few enough to stay in the cache
_MOST_REMEMBERED = 2**14  # words
_LONGEST_REMEMBERED = 64  # characters


@dataclass(frozen=True, kw_only=True)
class ColumnExtraction(Stored):
    """An extraction from tokens that are strings, or lists of column strings.

    Its code is part of every model that uses it. So whatever changes its output, be it one word of
    a lexicon, must raise `latest_version` and leave the earlier versions' output as it was.
    """

    latest_version: ClassVar[int] = 1

    version: int
    n_columns: int | None  # that every token must have; None leaves it to the first token
    fillers: tuple[int, ...] = ()  # where a token may have further columns, which are ignored

    def extract(self, X: Sequences) -> "Extracted":
        """One batch at a time, so that a model never holds every name of a corpus."""
        return Extracted(map(self._names_of, column_batches(X, self.n_columns, self.fillers)))

    def _names_of(self, batch: ColumnReader) -> Names:
        names = Names(batch)
        if batch.n_tokens:
            self._add_names(names, batch.fields)
        return names

    def _add_names(self, names: Names, columns: list[Field]) -> None:
        """Give the tokens of a batch their attributes."""
        raise NotImplementedError

    def _check(self) -> None:
        check_integer("version", self.version)
        if self.version > self.latest_version:
            raise NewerFormatError(f"version {self.version} of {type(self).__name__}")


class Extracted:
    """An iterator over each sequence's attributes. A vectorizer can take its `batches` instead."""

    def __init__(self, batches: Iterator[Names]) -> None:
        self.batches = batches

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Attributes:
        return next(self._sequences)

    @cached_property
    def _sequences(self) -> Iterator[Attributes]:
        return chain.from_iterable(names.lists() for names in self.batches)


class ColumnBatch:
    """Sequences that are in fields already. An extraction takes those, and others get tuples."""

    def __init__(self, reader: ColumnReader) -> None:
        self.reader = reader

    def __len__(self) -> int:
        return len(self.reader)

    def __iter__(self) -> Iterator[list[tuple[str, ...]]]:
        return (list(zip(*columns, strict=True)) for columns in as_columns(self, None))


def field_of(sequences: Iterable[list[str]]) -> Field:
    """Lists of strings as one field."""
    reader = ColumnReader(n_columns=1)
    for strings in sequences:
        if not reader.add(strings, 1):
            raise TypeError(f"{strings!r:.60} is not a list of strings")
    return reader.fields[0]


def with_word_cache(function: Callable[[str], Facts]) -> Callable[[str], Facts]:
    """The function with a cache of the latest short words, which threads can share."""
    cached = lru_cache(_MOST_REMEMBERED)(function)
    return lambda word: cached(word) if len(word) <= _LONGEST_REMEMBERED else function(word)


def as_columns(X: Sequences, n_columns: int | None) -> Iterator[Columns]:
    """Each sequence turned on its side, after checking that all tokens have as many columns."""
    for batch in column_batches(X, n_columns):
        if batch.n_tokens:
            fields = [field.sequences(field.values()) for field in batch.fields]
            yield from (columns if columns[0] else [] for columns in zip(*fields, strict=True))
        else:
            yield from [[]] * len(batch)


def column_batches(
    X: Sequences, n_columns: int | None, fillers: tuple[int, ...] = ()
) -> Iterator[ColumnReader]:
    if isinstance(X, ColumnBatch) and n_columns in (None, len(X.reader.fields)):
        yield X.reader
        return
    batch = ColumnReader()
    for number, tokens in enumerate(iterate(X, shape=RAW_SHAPE)):
        if type(tokens) is not list:
            tokens = list(tokens_in(tokens, number, named=False, shape=RAW_SHAPE))
        if not batch.add(tokens, n_columns or 0):
            if fillers and n_columns:
                tokens = [_without_fillers(token, fillers, n_columns) for token in tokens]
            rows = _checked_rows(tokens, number, n_columns)
            n_columns = len(rows[0])
            batch.add(rows, n_columns)
        if batch.n_tokens >= _BATCH_TOKENS:
            yield batch
            batch = ColumnReader()
    yield batch


def _without_fillers(token: Any, fillers: tuple[int, ...], n_columns: int) -> Any:
    if not isinstance(token, list | tuple) or len(token) != n_columns + len(fillers):
        return token
    return [cell for position, cell in enumerate(token) if position not in fillers]


def _checked_rows(tokens: list[Any], number: int, n_columns: int | None) -> list[list[str]]:
    """The tokens as plain lists of equal length, or an error that locates the first misfit."""
    rows = [(token,) if isinstance(token, str) else token for token in tokens]
    for position, row in enumerate(rows):
        if not (isinstance(row, list | tuple) and row and all(isinstance(c, str) for c in row)):
            raise InputTypeError(
                f"sequence {number}, token {position}: an extractor takes a string or a list "
                f"of strings, not {row!r:.60}. Tokens that are features already need none."
            )
        n_columns = n_columns or len(row)
        if len(row) != n_columns:
            raise InputError(
                f"sequence {number}, token {position} has {len(row)} column(s), and the "
                f"extractor's other tokens have {n_columns}"
            )
    return list(map(list, rows))
