"""A row of numbers for any word, from a table with a row for each subword."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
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


@dataclass(frozen=True, eq=False)
class WordTable(Stored):
    """A word's row is the mean over its own spelling, its lower case and its title case.

    Its own has the mean of its subwords' `rows`, but for unknown ones. The other two count only if
    the vocabulary has them whole. A word with none of these has zeros. All that is linear, so
    `times` can be taken early.
    """

    lexicon: Lexicon
    rows: np.ndarray  # float16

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
        return replace(self, rows=np.concatenate(products))

    @cached_property
    def _remembered(self) -> dict[str, bytes]:
        return {}

    def _compute(self, words: list[str]) -> np.ndarray:
        words = [word.strip()[:_LONGEST_WORD] for word in words]
        spellings = chain(words, map(str.lower, words), map(str.title, words))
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
        return total

    def _check(self) -> None:
        if not isinstance(self.lexicon, SubwordLexicon | WordLexicon) or self.rows.ndim != 2:
            raise InputError("its word vectors are not valid")
