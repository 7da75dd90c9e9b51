"""The spans of the training texts, as a word list that is looked up in any text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from structseq._util.errors import InputError
from structseq.storage import Stored

_LONGEST_PHRASE = 10  # tokens
_LONGEST_NAMED = 4  # a mark tells lengths apart up to this


@dataclass(frozen=True, eq=False)
class KnownSpans(Stored):
    """Each phrase has its tokens between NUL characters, and the label that it had most often."""

    phrases: tuple[str, ...]
    labels: tuple[str, ...]

    @classmethod
    def of(cls, spans: Iterable[tuple[list[str], str]]) -> Self:
        """From the tokens and the label of each span."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for words, label in spans:
            if len(words) <= _LONGEST_PHRASE:
                counts["\0".join(map(_key, words))][label] += 1
        return cls(tuple(counts), tuple(each.most_common(1)[0][0] for each in counts.values()))

    def marks(self, words: list[str]) -> list[str]:
        """For each token, its place in every known phrase that it is part of, between tabs."""
        found = defaultdict(set)
        for first, stop, label in self._matches(list(map(_key, words))):
            if stop - first == 1:
                found[first].add(f"S {label}")
                continue
            length = min(stop - first, _LONGEST_NAMED)
            found[first].add(f"B{length} {label}")
            found[stop - 1].add(f"E{length} {label}")
            for position in range(first + 1, stop - 1):
                found[position].add(f"I {label}")
        marks = [""] * len(words)
        for position, own in found.items():
            marks[position] = "\t".join(sorted(own))
        return marks

    @cached_property
    def _beginnings(self) -> dict[str, str | None]:
        """Each phrase's label, and None for what is only the beginning of one."""
        beginnings: dict[str, str | None] = {}
        for phrase in self.phrases:
            while phrase := phrase.rpartition("\0")[0]:
                beginnings[phrase] = None
        return beginnings | dict(zip(self.phrases, self.labels, strict=True))

    def _matches(self, keys: list[str]) -> Iterator[tuple[int, int, str]]:
        beginnings = self._beginnings
        for first, phrase in enumerate(keys):
            stop = first + 1
            while phrase in beginnings:
                if (label := beginnings[phrase]) is not None:
                    yield first, stop, label
                if stop == len(keys):
                    break
                phrase, stop = f"{phrase}\0{keys[stop]}", stop + 1

    def _check(self) -> None:
        if len(self.phrases) != len(self.labels):
            raise InputError("its known spans do not fit their labels")
        if any(phrase.count("\0") >= _LONGEST_PHRASE for phrase in self.phrases):
            raise InputError("one of its known spans is too long")


def _key(word: str) -> str:
    """Case is ignored, except that "WHO" is not "who"."""
    word = word.replace("\0", "\ufffd")
    return word if word.isupper() else word.casefold()
