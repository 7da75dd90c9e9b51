"""The spans of the training texts, as a word list that is looked up in any text."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from structseq._ext.attributes import Field
from structseq._util.checks import check_integer
from structseq._util.errors import InputError
from structseq.encoding.phrases import LATEST_VERSION, LabelledPhrases, as_phrases, keys_of
from structseq.storage import Stored

_LONGEST_PHRASE = 10  # tokens


@dataclass(frozen=True, eq=False)
class KnownSpans(Stored):
    """Each phrase has the label that it had most often."""

    phrases: tuple[str, ...]
    labels: tuple[str, ...]
    version: int = LATEST_VERSION

    @classmethod
    def of(cls, spans: Iterable[tuple[list[str], str]]) -> Self:
        """From the tokens and the label of each span."""
        spans = [span for span in spans if len(span[0]) <= _LONGEST_PHRASE]
        phrases = as_phrases(words for words, _ in spans)
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for phrase, (_, label) in zip(phrases, spans, strict=True):
            counts[phrase][label] += 1
        return cls(tuple(counts), tuple(each.most_common(1)[0][0] for each in counts.values()))

    def marks(self, words: Field) -> Field:
        """For each token, its place in every known phrase that it is part of."""
        marks = self._lookup.marks(keys_of(words, self.version))
        if self.version > 1 and (caseless := words.caseless()) is not None:
            keys = keys_of(words.only(caseless)).casefolded()
            marks = marks.where(caseless, self._caseless_lookup.marks(keys))
        return marks

    @cached_property
    def _lookup(self) -> LabelledPhrases:
        return LabelledPhrases(self.phrases, self.labels)

    @cached_property
    def _caseless_lookup(self) -> LabelledPhrases:
        return LabelledPhrases([phrase.casefold() for phrase in self.phrases], self.labels)

    def _check(self) -> None:
        check_integer("the version of its known spans", self.version, high=LATEST_VERSION)
        if len(self.phrases) != len(self.labels):
            raise InputError("its known spans do not fit their labels")
        if any(phrase.count("\0") >= _LONGEST_PHRASE for phrase in self.phrases):
            raise InputError("one of its known spans is too long")
