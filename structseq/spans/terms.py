"""A list of terms (a gazetteer), which is cut and folded as the text is, and looked up in it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from structseq._ext.attributes import Field, place_marks
from structseq._util.errors import InputError
from structseq.data.lists import ListedTerm
from structseq.data.sequences import ranges
from structseq.encoding.phrases import Phrases, mark_names
from structseq.encoding.tokenizer import Tokenizer
from structseq.model.runs import ScoredSpans
from structseq.spans.abbreviations import ShortForms, short_forms
from structseq.spans.windows import Windows
from structseq.storage import Stored

_LONGEST_ACRONYM = 4  # letters; a longer word in capitals is seldom another word without them
_MOSTLY_CAPITALS = 0.8  # of a list's terms, above which their case says nothing
_GENERIC_SHARE = 0.02  # of a list's terms, that a word such as "disease" ends
_LEAST_GENERIC = 100  # terms
LEAST_USES = 3  # of a word in the terms, below which it says nothing

# How a term was matched
AS_LISTED, ABBREVIATED, DOUBTFUL = range(3)
_KINDS = "term", "short for term", "doubtful term"


class TermMatches(NamedTuple):
    """The tokens `firsts[k]` to `stops[k] - 1` of a batch stand for term `terms[k]`.

    They are the term as listed, an abbreviation that the text defines by it, or a doubtful match:
    a vague term, "was" or "G6PD" for an acronym, or one that the text defines by other words.
    """

    firsts: np.ndarray
    stops: np.ndarray
    terms: np.ndarray
    kinds: np.ndarray

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in self))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TermList(Stored):
    """Entry k is `phrases[k]`, with the label `labels[codes[k]]` and perhaps `ids[k]`.

    A phrase is folded tokens with NUL between them. One with several labels has an entry for each,
    side by side, and `n_others` says how many more.

    Attributes:
        is_vague: The entry is a digit or two, or the word for the whole class, such as "disease".
        word_marks: For each word that is in several terms, how typical it is of their ends and of
            their other words.
    """

    tokenizer: str
    labels: tuple[str, ...]
    phrases: tuple[str, ...]
    codes: np.ndarray
    ids: tuple[Any, ...]
    n_others: np.ndarray
    is_acronym: np.ndarray
    is_vague: np.ndarray
    word_marks: dict[str, str]

    @classmethod
    def of(cls, terms: Iterable[ListedTerm], tokenizer: Tokenizer) -> Self:
        """Of the terms that fold alike and have one label, the first gives the id."""
        terms = list(terms)
        case_tells = sum(term.text.isupper() for term in terms) <= _MOSTLY_CAPITALS * len(terms)
        entries: dict[str, dict[str, ListedTerm]] = {}
        ordinary = set()
        for phrase, term in zip(_phrases_of(terms, tokenizer), terms, strict=True):
            if phrase:
                entries.setdefault(phrase, {}).setdefault(term.label, term)
                if len(phrase) <= _LONGEST_ACRONYM and not _is_acronym(term.text):
                    ordinary.add(phrase)
        if not entries:
            raise InputError("the list of terms is empty, or none of them has a token")
        kept = [term for own in entries.values() for term in own.values()]
        phrases = tuple(phrase for phrase, own in entries.items() for _ in own)
        numbers = {label: k for k, label in enumerate(sorted({term.label for term in kept}))}
        are_acronyms = (len(each) <= _LONGEST_ACRONYM and each not in ordinary for each in phrases)
        endings = Counter(
            (phrase.rpartition("\0")[2], term.label)
            for phrase, term in zip(phrases, kept, strict=True)
            if "\0" in phrase
        )
        many = max(_GENERIC_SHARE * len(kept), _LEAST_GENERIC)
        vague = {word for (word, _), n in endings.items() if n >= many} | set(map(str, range(100)))
        return cls(
            tokenizer=tokenizer.rule,
            labels=tuple(numbers),
            phrases=phrases,
            codes=np.array([numbers[term.label] for term in kept], np.int32),
            ids=tuple(term.id for term in kept) if any(t.id is not None for t in kept) else (),
            n_others=np.array([len(entries[phrase]) - 1 for phrase in phrases], np.int32),
            is_acronym=np.fromiter(are_acronyms, bool) & case_tells,
            is_vague=np.fromiter(map(vague.__contains__, phrases), bool),
            word_marks=_word_marks(phrases, [term.label for term in kept]),
        )

    def __repr__(self) -> str:
        return f"<{len(self.phrases):,} terms>"

    def matches(self, windows: Windows) -> TermMatches:
        """The leftmost-longest matches, in order. Each is of the first entry of its phrase."""
        return _leftmost_longest(self._all_matches(windows))

    def sure_matches(self, windows: Windows) -> TermMatches:
        """The same, among those that are not doubtful."""
        found = self._all_matches(windows)
        return _leftmost_longest(found.take(found.kinds != DOUBTFUL))

    def ids_of(
        self, windows: Windows, spans: ScoredSpans, labels: Sequence[str]
    ) -> dict[int, str | int]:
        """By its number, the id of each span that is a term, unless that has a rival label."""
        if not (self.ids and len(spans.firsts)):
            return {}
        width, found = windows.batch.n_tokens + 1, self._all_matches(windows)
        found = self._with_all_labels(found.take(found.kinds != DOUBTFUL))
        # A label that no span can have stands for any.
        own = np.array([labels.index(each) if each in labels else -1 for each in self.labels])
        keys = (found.firsts * width + found.stops).tolist(), own[self.codes[found.terms]].tolist()
        entries = zip(*keys, map(self.ids.__getitem__, found.terms.tolist()), strict=True)
        ids = {(key, label): id for key, label, id in reversed(list(entries)) if id is not None}
        places = (spans.firsts * width + spans.stops).tolist(), spans.labels.tolist()
        chosen = [ids.get(key, ids.get((key[0], -1))) for key in zip(*places, strict=True)]
        return {number: id for number, id in enumerate(chosen) if id is not None}

    def marks(self, windows: Windows) -> list[Field]:
        """Columns for `TextFeatures`: each token's place in a match, and in terms at large."""
        found, words = self._with_all_labels(self.matches(windows)), windows.plain_words
        marks = found.kinds * len(self.labels) + self.codes[found.terms]
        spans = np.column_stack([found.firsts, found.stops, marks])
        at_large = windows.folded_words.map(lambda word: self.word_marks.get(word, ""))
        return [place_marks(words, spans, self._mark_names), at_large]

    def _all_matches(self, windows: Windows) -> TermMatches:
        if self not in windows.found:
            found = self._listed(windows)
            uses = short_forms(windows.plain_words, windows.folded_words, windows.batch)
            windows.found[self] = _with_short_forms(found, uses) if len(uses.firsts) else found
        return windows.found[self]

    def _with_all_labels(self, found: TermMatches) -> TermMatches:
        """A match for each entry of each matched phrase."""
        sizes = self.n_others[found.terms] + 1
        if sizes.sum() == len(sizes):
            return found
        repeated = found.take(np.repeat(np.arange(len(sizes)), sizes))
        return repeated._replace(terms=ranges(found.terms, sizes))

    def _listed(self, windows: Windows) -> TermMatches:
        firsts, stops, terms = self._lookup.matches(windows.folded_words)
        is_doubtful = self.is_acronym[terms]
        if is_doubtful.any():
            capitals = self._acronyms.matches(windows.plain_words).firsts
            is_doubtful &= ~np.isin(firsts, capitals[_stand_alone(windows, capitals)])
        is_doubtful |= self.is_vague[terms]
        return TermMatches(firsts, stops, terms, np.where(is_doubtful, DOUBTFUL, AS_LISTED))

    @cached_property
    def _lookup(self) -> Phrases:
        return Phrases(self.phrases)

    @cached_property
    def _acronyms(self) -> Phrases:
        return Phrases([self.phrases[k].upper() for k in np.flatnonzero(self.is_acronym)])

    @cached_property
    def _mark_names(self) -> list[str]:
        return mark_names([f"{kind} {label}" for kind in _KINDS for label in self.labels])

    def _check(self) -> None:
        n = len(self.phrases)
        columns = self.codes, self.n_others, self.is_acronym, self.is_vague, self.ids or self.codes
        sizes = set(map(len, columns))
        if sizes != {n} or not 0 <= self.codes.min() <= self.codes.max() < len(self.labels):
            raise InputError("its terms do not fit their labels")


def _is_acronym(term: str) -> bool:
    return term.isupper() and term.isalpha()


def _stand_alone(windows: Windows, tokens: np.ndarray) -> np.ndarray:
    """Whether each token has no digit right beside it, as "PD" has in "G6PD"."""
    texts = map(windows.texts.__getitem__, windows.batch.sequence_of(tokens).tolist())
    places = zip(
        texts, windows.starts[tokens].tolist(), windows.stops[tokens].tolist(), strict=True
    )
    return np.array(
        [not (t[a - 1 : a].isdigit() or t[b : b + 1].isdigit()) for t, a, b in places], bool
    )


def _phrases_of(terms: list[ListedTerm], tokenizer: Tokenizer) -> list[str]:
    folded = Windows.of([tokenizer.split(term.text) for term in terms]).folded_words
    return list(map("\0".join, folded.sequences(folded.values())))


def _word_marks(phrases: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """Marks such as "head 2 Disease", where the number grows with the log of the word's count."""
    uses: Counter[tuple[str, str, str]] = Counter()
    for phrase, label in zip(phrases, labels, strict=True):
        *inner, last = phrase.split("\0")
        if inner:
            uses["head", last, label] += 1
            for word in inner:
                uses["inner", word, label] += 1
    marks: dict[str, dict[str, str]] = defaultdict(dict)
    for (place, word, label), n in uses.most_common():
        if n >= LEAST_USES and word.isalpha():
            marks[word].setdefault(place, f"{place} {(n // LEAST_USES).bit_length() // 2} {label}")
    return {word: "\t".join(sorted(own.values())) for word, own in marks.items()}


def _with_short_forms(listed: TermMatches, uses: ShortForms) -> TermMatches:
    """A short form stands for the longest term that ends its long form. If none does, any term
    that it equals is in doubt."""
    plain = listed.take(listed.kinds == AS_LISTED)
    ending = dict(zip(plain.stops[::-1].tolist(), plain.terms[::-1].tolist(), strict=True))
    firsts, stops, meanings = uses
    terms = np.array([ending.get(stop, -1) for stop in meanings.tolist()])
    width = max(stops.max(), listed.stops.max(initial=0)) + 1
    is_other = np.isin(listed.firsts * width + listed.stops, (firsts * width + stops)[terms < 0])
    listed = listed._replace(kinds=np.where(is_other, DOUBTFUL, listed.kinds))
    short = TermMatches(firsts, stops, terms, np.full(len(terms), ABBREVIATED)).take(terms >= 0)
    return TermMatches(*map(np.concatenate, zip(short, listed, strict=True)))


def _leftmost_longest(found: TermMatches) -> TermMatches:
    """Of two on the same tokens, the earlier is kept."""
    found = found.take(np.lexsort([-found.stops, found.firsts]))
    following = found.firsts.searchsorted(found.stops).tolist()
    chosen, k = [], 0
    while k < len(following):
        chosen.append(k)
        k = following[k]
    return found.take(np.array(chosen, int))
