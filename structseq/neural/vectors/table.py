"""A row of numbers for any word, from a table with a row for each subword."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from operator import ne
from typing import Self

import numpy as np

from structseq._util.errors import InputError
from structseq.neural.vectors.lexicons import Lexicon, SubwordLexicon, WordLexicon
from structseq.storage import Stored

_LONGEST_WORD = 48  # characters; the rest of a longer one says nothing more
_WORDS_AT_ONCE = 4096
_REMEMBERED_BYTES = 2**26
_BYTES_A_WORD = 200  # of a dict's entry, beside the row itself
_ROWS_AT_ONCE = 2**14

N_CASES = 12  # see `_cases`
_CASE_VALUE = 0.35  # beside a vector of length 1


@dataclass(frozen=True, eq=False)
class WordTable(Stored):
    """A word's row is the mean over its own spelling, its lower case and its title case.

    Its own has the mean of its subwords' `rows`, but for unknown ones. The other two count only if
    the vocabulary has them whole. A word of letters also gets one of the `case_rows`. All that is
    linear, so `times` can be taken early.
    """

    lexicon: Lexicon
    rows: np.ndarray  # float16
    case_rows: np.ndarray

    @classmethod
    def of_vectors(cls, lexicon: Lexicon, vectors: np.ndarray) -> Self:
        """The first columns of a word's row mark its case, and its vector follows."""
        rows = np.pad(vectors, [(0, 0), (N_CASES, 0)])
        return cls(lexicon, rows, _CASE_VALUE * np.eye(N_CASES, rows.shape[1], dtype=np.float32))

    @property
    def width(self) -> int:
        return self.rows.shape[1]

    def look_up(self, words: list[str]) -> np.ndarray:
        """The rows of some words, in single precision."""
        known = self._remembered
        found = list(map(known.get, words))
        new = [number for number, row in enumerate(found) if row is None]
        if (len(known) + len(new)) * (4 * self.width + _BYTES_A_WORD) > _REMEMBERED_BYTES:
            known.clear()
        for start in range(0, len(new), _WORDS_AT_ONCE):
            numbers = new[start : start + _WORDS_AT_ONCE]
            computed = self._compute([words[number] for number in numbers])
            for number, row in zip(
                numbers, computed.view(f"V{4 * self.width}").ravel().tolist(), strict=True
            ):
                found[number] = row
                if len(words[number]) <= _LONGEST_WORD:
                    known[words[number]] = row
        return np.frombuffer(b"".join(found), np.float32).reshape(-1, self.width)  # type: ignore[arg-type]

    def times(self, matrix: np.ndarray) -> Self:
        """The table in which each word has its row of this one, times the matrix."""
        blocks = np.split(self.rows, range(_ROWS_AT_ONCE, len(self.rows), _ROWS_AT_ONCE))
        single = matrix.astype(np.float32)
        products = [(block.astype(np.float32) @ single).astype(np.float16) for block in blocks]
        return replace(self, rows=np.concatenate(products), case_rows=self.case_rows @ single)

    @cached_property
    def _remembered(self) -> dict[str, bytes]:
        return {}

    def _compute(self, words: list[str]) -> np.ndarray:
        words = [word.strip()[:_LONGEST_WORD] for word in words]
        lowered = list(map(str.lower, words))
        spellings = chain(words, lowered, map(str.title, words))
        found = map(self.lexicon.wholes.get, spellings, repeat(-1))
        wholes = np.fromiter(found, np.int64, 3 * len(words)).reshape(3, -1)
        total, n_spellings = np.zeros((len(words), self.width), np.float32), (wholes >= 0).sum(0)
        for ids in wholes:
            total[ids >= 0] += self.rows[ids[ids >= 0]]

        split = np.flatnonzero(wholes[0] < 0)
        ids, owners = self.lexicon.pieces([words[number] for number in split.tolist()])
        counts = np.bincount(owners, minlength=len(split))
        firsts, longer = np.cumsum(counts) - counts, np.flatnonzero(counts)
        n_spellings[split[longer]] += 1
        for place in range(counts.max(initial=0)):  # several times quicker than reduceat
            longer = longer[counts[longer] > place]
            share = 1 / counts[longer, None].astype(np.float32)
            total[split[longer]] += share * self.rows[ids[firsts[longer] + place]]
        total /= np.maximum(n_spellings, 1)[:, None]

        n_pieces = np.ones(len(words), np.int64)
        n_pieces[split] = counts
        has_capital = np.fromiter(map(ne, words, lowered), bool, len(words))
        is_letters = np.fromiter(map(str.isalpha, words), bool, len(words))
        cases = _cases(has_capital, wholes[1], wholes[2], n_pieces)
        total[is_letters] += self.case_rows[cases[is_letters]]
        return total

    def _check(self) -> None:
        has_tables = self.rows.ndim == 2 and self.case_rows.shape == (N_CASES, self.width)
        if not (isinstance(self.lexicon, SubwordLexicon | WordLexicon) and has_tables):
            raise InputError("its word vectors are not valid")


def _cases(
    has_capital: np.ndarray, lower: np.ndarray, title: np.ndarray, n_pieces: np.ndarray
) -> np.ndarray:
    """How each word is written, and how it usually is: "London" and "Lovely" differ in that.

    `lower` and `title` are the rows of those spellings, or -1. A vocabulary is made from much text
    and lists common words first, so they show which spelling is the usual one.
    """
    has_lower, has_title = lower >= 0, title >= 0
    has_both = has_lower & has_title
    rules = [has_both & (lower < title), has_both, has_lower, has_title, n_pieces > 2]
    usual = np.select(rules, range(len(rules)), default=len(rules))
    return 2 * usual + has_capital
