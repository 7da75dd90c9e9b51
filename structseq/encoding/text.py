"""The attributes of `TextFeatures`."""

from collections import defaultdict
from dataclasses import dataclass

import regex

from structseq._ext.attributes import Field, Names, abbreviations, add_mentions, compounds
from structseq.encoding.caseless import add_caseless, in_one_case
from structseq.encoding.extraction import ColumnExtraction
from structseq.encoding.naming import add_joined, neighbours
from structseq.encoding.plain import RESPELLINGS
from structseq.encoding.tokenizer import UNSPACED

_NEIGHBOURS = neighbours(window=2)
_AFFIX = 4
_LONGEST_WORD = 40  # characters; the rest of a longer one says nothing more
_GAP_NAMES = {" ": "space", "\n": "space", "": "none"}

_is_unspaced = regex.compile(UNSPACED, regex.VERSION1).match


@dataclass(frozen=True, kw_only=True)
class TextAttributes(ColumnExtraction):
    """Each token's spelling and spacing, those of its neighbours, and its use elsewhere."""

    latest_version = 2

    any_case: bool = False

    def _add_names(self, names: Names, columns: list[Field]) -> None:
        written = columns[0].respelt(RESPELLINGS[self.version])
        gap, word = written.gap(), written.stripped(_LONGEST_WORD)
        caseless = word.caseless() if self.any_case else None
        word = in_one_case(word, caseless)
        form, brief = word.casefolded().zeroed(), word.shape()
        unspaced = form.beyond_ascii().map(lambda value: value if _is_unspaced(value) else None)
        has_unspaced = bool(unspaced.values())

        _add_context(names, form, brief, gap.map(_GAP_NAMES.get))
        if has_unspaced:  # one character of such a script has no spelling
            character = unspaced.map(lambda value: value if len(value) == 1 else None)
            _add_spelling(names, word.where(character, None), form.where(character, None))
        else:
            _add_spelling(names, word, form)
        if "\n" in gap.values():
            _add_line_ends(names, gap, brief)
        if has_unspaced:
            _add_pairs(names, unspaced)
        for column in columns[1:]:
            _add_marks(names, column)
        _add_compounds(names, compounds(word, gap, unspaced))
        if has_unspaced:
            _add_doublings(names, unspaced)
        _add_abbreviations(names, word, form)
        add_mentions(names, word, form.at(-1, ""), form.at(1, ""))
        if caseless is not None:
            add_caseless(names, caseless, form, brief)


def _add_context(names: Names, form: Field, brief: Field, gap: Field) -> None:
    for offset, of_word, of_shape, _, outside in _NEIGHBOURS:
        names.add(of_word, form.at(offset), otherwise=outside)
        names.add(of_shape, brief.at(offset))
    names.add("gap=", gap)
    suffix, before, after = form.suffix(3), brief.at(-1, ""), brief.at(1, "")
    names.add("suffix[-1]=", suffix.at(-1))
    names.add("suffix[1]=", suffix.at(1))
    names.add_run("words[-1:0]=", form, -1, 0)
    names.add_run("words[0:1]=", form, 0, 1)
    names.add("shapes[-1:0]=", before, "|", gap, "|", brief)
    names.add("shapes[0:1]=", brief, "|", gap.at(1, ""), "|", after)
    names.add("shapes[-1:1]=", before, "|", brief, "|", after)


def _add_spelling(names: Names, word: Field, form: Field) -> None:
    names.add("exact=", word)
    names.add("long shape=", word.shape(run=4))
    names.add_affixes(form, _AFFIX)
    names.add_inner("inner=", form, _AFFIX)


def _add_line_ends(names: Names, gap: Field, brief: Field) -> None:
    """These come beside a space's attributes, so a model that saw no line end takes it for one."""
    opens_line = gap.map({"\n": "line"}.get)
    for name, at_end in ("opens", opens_line), ("closes", opens_line.at(1)):
        names.add(f"{name}=", at_end)
        add_joined(names, f"{name},shape", [at_end, brief])


def _add_marks(names: Names, marks: Field) -> None:
    names.add("marks=", marks)
    for offset, name in (-1, "mark[-1]="), (0, "mark="), (1, "mark[1]="):
        names.add_split(name, marks.at(offset))


def _add_pairs(names: Names, character: Field) -> None:
    """Where a token is one character of a word, the pairs further off matter too."""
    for first, second in (-2, -1), (1, 2), (-1, 1):
        add_joined(names, f"words[{first},{second}]", [character.at(first), character.at(second)])


def _add_compounds(names: Names, compound: Field) -> None:
    """The tokens that are written together, as in "IL-2" or "U.S."."""
    names.add("written=", compound.casefolded().zeroed())
    names.add("written shape=", compound.shape())


def _add_doublings(names: Names, character: Field) -> None:
    """A character that comes again one or two places on, as in many words without spaces."""
    for offset in -1, 1, -2, 2:
        names.add(f"same as[{offset}]", character.repeated(offset))


def _add_abbreviations(names: Names, word: Field, form: Field) -> None:
    """After "Wilson disease (WD)", every "WD" learns of those words."""
    definitions = abbreviations(word, form)
    if not definitions:
        return
    long_forms, meanings = defaultdict(list), {}
    for first, position in definitions:
        long_forms[first].append("long form=first")
        for later in range(first + 1, position - 1):
            long_forms[later].append("long form=later")
        words = form.between(first, position - 1)
        meanings[position] = [
            "abbreviation",
            f"stands for last={words[-1]}",
            f"stands for suffix={words[-1][-3:]}",
            *(f"stands for={each}" for each in dict.fromkeys(words)),
        ]
    names.add_at(dict(long_forms))
    names.add_at_all(meanings, word)
