"""The attributes of `WordFeatures`."""

from dataclasses import dataclass

from structseq._ext.attributes import Field, Names
from structseq._util.checks import check_integer
from structseq.encoding.caseless import add_caseless, in_one_case
from structseq.encoding.extraction import ColumnExtraction
from structseq.encoding.naming import add_joined, add_run, neighbours
from structseq.encoding.plain import RESPELLINGS

_MAX_WINDOW = 10
_MAX_AFFIX = 20
_NEIGHBOURS_SUFFIX = 3  # characters
_LONGEST_RUN = 3  # of a further column's values in one attribute


@dataclass(frozen=True, kw_only=True)
class WordAttributes(ColumnExtraction):
    """Each word's spelling, and that of the words up to `window` places away."""

    latest_version = 2

    window: int
    affix_length: int
    any_case: bool = False

    def _add_names(self, names: Names, columns: list[Field]) -> None:
        word = columns[0].respelt(RESPELLINGS[self.version])
        caseless = word.caseless() if self.any_case else None
        word = in_one_case(word, caseless)
        form, shape = word.casefolded(), word.shape()
        ending = form.ending(min(self.affix_length, _NEIGHBOURS_SUFFIX))
        for offset, of_word, of_shape, of_suffix, outside in neighbours(self.window):
            names.add(of_word, form.at(offset), otherwise=outside)
            names.add(of_shape, shape.at(offset))
            if offset == 0:
                self._add_spelling(names, word, form)
            elif abs(offset) == 1 and self.affix_length:
                names.add(of_suffix, ending.at(offset))
        if self.window:
            add_run(names, "words", form, -1, 0)
            add_run(names, "words", form, 0, 1)
            add_run(names, "shapes", shape, -1, 0)
            add_run(names, "shapes", shape, 0, 1)
            add_run(names, "shapes", shape, -1, 1)
        for number, column in enumerate(columns[1:], 1):
            add_joined(names, f"word,column{number}", [form, column])
            self._add_runs(names, f"column{number}", column)
        if caseless is not None:
            add_caseless(names, caseless, form, shape)

    def _add_spelling(self, names: Names, word: Field, form: Field) -> None:
        names.add("exact=", word)
        names.add("long shape=", word.shape(run=4))
        names.add_affixes(form, self.affix_length)

    def _add_runs(self, names: Names, name: str, column: Field) -> None:
        """Each run of a column's values that fits in the window."""
        for size in range(1, _LONGEST_RUN + 1):
            for first in range(-self.window, self.window + 2 - size):
                add_run(names, name, column, first, first + size - 1)

    def _check(self) -> None:
        super()._check()
        check_reach(self.window, self.affix_length)


def check_reach(window: int, affix_length: int) -> None:
    check_integer("window", window, low=0, high=_MAX_WINDOW)
    check_integer("affix_length", affix_length, low=0, high=_MAX_AFFIX)
