"""Cutting a corpus into pieces of raw sequences, each of which becomes a shard."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, zip_longest
from operator import length_hint
from typing import Any, NamedTuple

from structseq._util.errors import InputError, UserError
from structseq.data.containers import iterate
from structseq.data.labels import Labellings, iterate_labellings
from structseq.data.streams import Pair, stream_behind
from structseq.encoding.vectorizer import Sequences

# Long beside the cost of opening a shard, and small beside any budget: about 15 MB.
SHARD_TOKENS = 2**16

_SEQUENCE_NUMBER = re.compile(r"(?<=\bsequence )\d+|(?<=\by\[)\d+")
_MISSING = object()


class PieceStart(NamedTuple):
    """Where a piece starts: at sequence `first` of the corpus, or of a `file`."""

    first: int = 0
    file: str | None = None

    @contextmanager
    def numbering(self) -> Iterator[None]:
        """Make an error that names a sequence of the piece name it as the user counts them."""
        try:
            yield
        except (TypeError, ValueError) as error:
            message, found = _SEQUENCE_NUMBER.subn(
                lambda number: str(self.first + int(number[0])), str(error), count=1
            )
            if found and isinstance(error, UserError):
                error.args = (message if self.file is None else f"{self.file}, {message}",)
            raise


class CorpusPart(NamedTuple):
    """Labelled sequences. Those of a `file` can be read in another process."""

    pairs: Iterable[Pair]
    file: str | None = None


class Piece(NamedTuple):
    """Some sequences. `y` may be whole only once `X` has been read to its end."""

    X: Sequences
    y: Labellings
    origin: PieceStart


def parts_of(X: Sequences, y: Labellings, by_file: bool) -> list[CorpusPart]:
    """The files behind X and y, if there are any and they are wanted, or else one part."""
    stream = stream_behind(X, y)
    if stream is None or not by_file:
        return [CorpusPart(_paired(X, y))]
    return [CorpusPart(part, part.name) for part in stream.parts]


def cut(part: CorpusPart, size: int) -> Iterator[Piece]:
    """Pieces of about `size` tokens. Each must be read before the next is asked for."""
    pairs, first = iter(part.pairs), 0
    for pair in pairs:
        labels: list[Any] = []
        tokens = _tokens(chain([pair], pairs), labels, size)
        yield Piece(tokens, labels, PieceStart(first, part.file))
        first += len(labels)


def _paired(X: Sequences, y: Labellings) -> Iterator[Pair]:
    """Each sequence with its labels."""
    X = iterate(X)
    y = iterate_labellings(y)
    pairs = zip_longest(X, y, fillvalue=_MISSING)
    for number, (tokens, labels) in enumerate(pairs):
        if tokens is _MISSING or labels is _MISSING:
            more = number + 1 + sum(1 for _ in pairs)
            in_X, in_y = (number, more) if tokens is _MISSING else (more, number)
            advice = "" if number else ". Is one a generator that was already used?"
            raise InputError(f"X has {in_X} sequences and y has {in_y}{advice}")
        yield tokens, labels


def _tokens(pairs: Iterator[Pair], labels: list[Any], limit: int) -> Iterator[Any]:
    """Yield sequences until they reach the limit, and add their labels to the list."""
    size = 0
    for tokens, of_tokens in pairs:
        labels.append(of_tokens)
        size += max(length_hint(tokens), length_hint(of_tokens), 1)
        yield tokens
        if size >= limit:
            return
