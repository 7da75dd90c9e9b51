"""A prefix of any length as one row of levels, for a model that reads a table."""

import numpy as np

from structseq._ext.prefixes import HIGHEST_COUNT, RECENT_SYMBOLS, extend_summaries
from structseq.data.corpus import MISSING, UNKNOWN_COLUMN, Corpus, Scale

_MOST_SYMBOLS = 255  # that are told apart
_MOST_COUNTED = 40


class Summaries:
    """Makes the rows. Each follows from the row before and one event, so none can see ahead.

    Args:
        commonest: Codes, the commonest first.
        scales: Those of the events' attributes.
    """

    def __init__(self, commonest: np.ndarray, n_codes: int, scales: tuple[Scale, ...]) -> None:
        commonest = commonest[:_MOST_SYMBOLS]
        self._level_of_code = np.full(n_codes, MISSING, np.int32)
        self._level_of_code[commonest] = np.arange(1, len(commonest) + 1)
        self._level_of_code[-1] = -1  # after END, the next sequence starts
        self._n_counted = min(len(commonest), _MOST_COUNTED)
        self._is_category = np.array([not scale.ordered for scale in scales], np.uint8)

        symbol, count = Scale(len(commonest), ordered=False), Scale(HIGHEST_COUNT, ordered=True)
        self.scales = [
            count,  # the length
            *[symbol] * RECENT_SYMBOLS,  # the latest first
            count,  # repeats of the latest symbol, in a row
            symbol,  # the latest before those
            *[count] * self._n_counted,  # of each of the commonest symbols
            *scales * 3,  # the attributes of the latest event, the one before it and the first
            *[count] * int(self._is_category.sum()),  # events in a row with the same category
        ]

    def blank(self, n_rows: int) -> np.ndarray:
        """The rows of empty prefixes."""
        return np.zeros((n_rows, len(self.scales)), np.uint8)

    def after(self, rows: np.ndarray, codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The rows of prefixes that are one event longer."""
        longer = self.blank(len(rows))
        self._extend(rows, codes, levels, longer)
        return longer

    def of(self, corpus: Corpus) -> np.ndarray:
        """The row of the prefix before each position."""
        rows = self.blank(len(corpus.codes) + 1)
        self._extend(rows[:-1], corpus.codes, corpus.levels, rows[1:])
        return rows[:-1]

    def _extend(
        self, rows: np.ndarray, codes: np.ndarray, levels: np.ndarray, longer: np.ndarray
    ) -> None:
        symbols, levels = self._level_of_code[codes], np.ascontiguousarray(levels)
        extend_summaries(rows, symbols, levels, self._is_category, self._n_counted, longer)


def commonest_codes(corpus: Corpus) -> np.ndarray:
    """The codes of the symbols, the commonest first."""
    counts = np.bincount(corpus.codes, minlength=corpus.n_codes)
    return np.argsort(-counts[:UNKNOWN_COLUMN], kind="stable")
