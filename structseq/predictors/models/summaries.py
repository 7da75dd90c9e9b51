"""A prefix of any length as one row of levels, for a model that reads a table."""

import numpy as np

from structseq.data.corpus import MISSING, UNKNOWN_COLUMN, Corpus, Scale

_RECENT_SYMBOLS = 5
_RECENT_EVENTS = 2  # whose attributes are kept
_MOST_SYMBOLS = 255  # that are told apart
_MOST_COUNTED = 40
_HIGHEST_COUNT = 31


class Summaries:
    """Makes the rows. Each follows from the row before and one event, so none can see ahead.

    Args:
        commonest: Codes, the commonest first.
        scales: Those of the events' attributes.
    """

    def __init__(self, commonest: np.ndarray, n_codes: int, scales: tuple[Scale, ...]) -> None:
        commonest = commonest[:_MOST_SYMBOLS]
        self._level_of_code = np.full(n_codes, MISSING, np.uint8)
        self._level_of_code[commonest] = np.arange(1, len(commonest) + 1)
        self._n_attributes = len(scales)
        self._n_counted = min(len(commonest), _MOST_COUNTED)
        self._is_category = np.array([not scale.ordered for scale in scales], bool)

        symbol, count = Scale(len(commonest), ordered=False), Scale(_HIGHEST_COUNT, ordered=True)
        self.scales: list[Scale] = []
        self._length = self._add([count])
        self._symbols = self._add([symbol] * _RECENT_SYMBOLS)  # the latest first
        self._repeats = self._add([count])  # of the latest symbol, in a row
        self._other = self._add([symbol])  # the latest symbol before those
        self._counts = self._add([count] * self._n_counted)
        self._events = self._add([*scales] * _RECENT_EVENTS)  # the latest first
        self._first_event = self._add([*scales])
        # For each category, how many of the latest events in a row have had the same.
        self._unchanged = self._add([count] * int(self._is_category.sum()))

    def blank(self, n_rows: int) -> np.ndarray:
        """The rows of empty prefixes."""
        return np.zeros((n_rows, len(self.scales)), np.uint8)

    def after(self, rows: np.ndarray, codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The rows of prefixes that are one event longer."""
        symbol = self._level_of_code[codes, None]
        latest_symbol = rows[:, self._symbols][:, :1]
        latest_levels = rows[:, self._events][:, : self._n_attributes]
        is_first = rows[:, self._length] == 0
        is_repeat = symbol == latest_symbol
        is_counted = symbol == np.arange(1, self._n_counted + 1)
        is_unchanged = ((levels == latest_levels) & (levels != MISSING))[:, self._is_category]

        longer = np.empty_like(rows)
        longer[:, self._length] = _counted_up(rows[:, self._length])
        longer[:, self._symbols] = _pushed(rows[:, self._symbols], symbol)
        longer[:, self._repeats] = np.where(is_repeat, _counted_up(rows[:, self._repeats]), 0)
        longer[:, self._other] = np.where(is_repeat, rows[:, self._other], latest_symbol)
        counts = rows[:, self._counts]
        longer[:, self._counts] = np.where(is_counted, _counted_up(counts), counts)
        longer[:, self._events] = _pushed(rows[:, self._events], levels)
        longer[:, self._first_event] = np.where(is_first, levels, rows[:, self._first_event])
        unchanged = rows[:, self._unchanged]
        longer[:, self._unchanged] = np.where(is_unchanged, _counted_up(unchanged), 0)
        return longer

    def of(self, corpus: Corpus) -> np.ndarray:
        """The row of the prefix before each position."""
        rows = self.blank(len(corpus.codes))
        positions = corpus.starts
        while len(positions := positions[corpus.codes[positions] != corpus.end]):
            codes, levels = corpus.codes[positions], corpus.levels[positions]
            rows[positions + 1] = self.after(rows[positions], codes, levels)
            positions = positions + 1
        return rows

    def _add(self, scales: list[Scale]) -> slice:
        """Add columns, and say where they are."""
        first = len(self.scales)
        self.scales += scales
        return slice(first, len(self.scales))


def commonest_codes(corpus: Corpus) -> np.ndarray:
    """The codes of the symbols, the commonest first."""
    counts = np.bincount(corpus.codes, minlength=corpus.n_codes)
    return np.argsort(-counts[:UNKNOWN_COLUMN], kind="stable")


def _counted_up(counts: np.ndarray) -> np.ndarray:
    return np.minimum(counts + 1, _HIGHEST_COUNT)


def _pushed(columns: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The new columns first, and as many of the old as still fit."""
    return np.concatenate([new, columns], axis=1)[:, : columns.shape[1]]
