"""Text that has no letter case to go by, since it is all in lower case or all in capitals.

Such a sequence is read in lower case, and gets further attributes that say so. Training adds
copies in lower case, from which their weights learn what capitals would otherwise have told.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, compress, count, pairwise, tee
from typing import Any

from structseq._ext.attributes import Field, Names
from structseq.data.examples import Examples
from structseq.data.streams import CorpusFile, LabelledStream, Pair, stream_behind
from structseq.encoding.extraction import as_columns

_ALL_COPIED = 30_000  # tokens; a larger corpus has as many copied,
_LEAST_SHARE = 0.2  # or this share


def in_one_case(word: Field, caseless: Field | None) -> Field:
    """The words, which are in lower case wherever their sequence is `caseless`."""
    return word if caseless is None else word.where(caseless, word.only(caseless).casefolded())


def add_caseless(names: Names, caseless: Field, form: Field, shape: Field) -> None:
    form, shape = form.only(caseless), shape.only(caseless)
    names.add("caseless", caseless)
    names.add("caseless word=", form)
    names.add("caseless suffix=", form.suffix(3))
    names.add("caseless shape=", shape)
    names.add("caseless long shape=", form.shape(run=4))
    for offset in -1, 1:
        names.add(f"caseless word[{offset}]=", form.at(offset))
        names.add(f"caseless shape[{offset}]=", shape.at(offset))


def with_caseless_copies(examples: Examples) -> Examples:
    """The examples, and after them an even spread of those that have both cases, in lower case.

    A copy is in one group with its original, so that no fold parts them. X and y are read afresh
    for each pass, and never held.
    """
    assert examples.y is not None
    stream = stream_behind(examples.X, examples.y)
    chosen = _choose(examples.X if stream is None else stream.tokens)
    lengths = [] if stream else [sum(1 for _ in examples.y)]
    lengths += [len(each) for each in (examples.weights, examples.groups) if each is not None]
    if any(length != len(chosen) for length in lengths):
        return examples  # which training refuses, in its own words
    groups = list(examples.groups or [None] * len(chosen))
    for number in compress(count(), chosen):
        groups[number] = (number,) if groups[number] is None else groups[number]
    X: Any = _WithCopies(examples.X, chosen, _lowered)
    y: Any = _WithCopies(examples.y, chosen, iter)
    if stream is not None:
        ends = pairwise([0, *accumulate(map(len, stream.parts))])
        copies = map(_CopiedPart, stream.parts, (chosen[start:stop] for start, stop in ends))
        stream = LabelledStream([*stream.parts, *copies], X)
        X, y = stream.X, stream.y
    weights = (
        None if examples.weights is None else list(_WithCopies(examples.weights, chosen, iter))
    )
    return Examples(X, y, weights, list(_WithCopies(groups, chosen, iter)))


@dataclass(frozen=True)
class _WithCopies:
    """All the items, and then what `copy` makes of the chosen ones."""

    items: Iterable[Any]
    chosen: list[bool]
    copy: Callable[[Iterable[Any]], Iterator[Any]]

    def __iter__(self) -> Iterator[Any]:
        yield from self.items
        yield from self.copy(compress(self.items, self.chosen))


@dataclass(frozen=True)
class _CopiedPart:
    """The copies from one file, which a worker of a cluster makes."""

    part: CorpusFile
    chosen: list[bool]

    @property
    def name(self) -> str:
        return f"{self.part.name} in lower case"

    def __len__(self) -> int:
        return sum(self.chosen)

    def __iter__(self) -> Iterator[Pair]:
        X, y = tee(compress(self.part, self.chosen))
        return zip(_lowered(tokens for tokens, _ in X), (labels for _, labels in y), strict=True)


def _choose(X: Iterable[Any]) -> list[bool]:
    """For each sequence, whether it is copied."""
    n_tokens, has_both = 0, []
    for columns in as_columns(X, None):
        words = columns[0] if columns else []
        text = "".join(words)
        n_tokens += len(words)
        has_both.append(text.lower() != text != text.upper())
    share = max(_LEAST_SHARE, _ALL_COPIED / max(n_tokens, 1))
    return [both and int((n + 1) * share) > int(n * share) for n, both in enumerate(has_both)]


def _lowered(X: Iterable[Any]) -> Iterator[list[Any]]:
    for first, *others in as_columns(X, None):
        words = [word.lower() for word in first]
        yield list(zip(words, *others, strict=True)) if others else words
