"""What people call their columns."""

import re
from collections.abc import Sequence

_NUMBER = r"(id|ids|idx|index|no|nr|num|number)"
_ROLES = {
    "word": r"words?|tokens?|forms?|wordform|text|tokentext|chars?|characters?",
    "label": r"((ner|ne|bio|iob2?|entity|chunk|gold|true)?(labels?|tags?))|ner|ne|bio|iob2?|"
    r"entity|class|target|gold|y",
    "sentence": rf"(sentence|sent|sequence|seq|utterance|tweet|reference){_NUMBER}?|sid",
    "document": rf"(document|doc|file|article|paragraph|record){_NUMBER}?|textid|filename",
    "position": rf"(token|tok|word|row|line)?{_NUMBER}|position|start|end|begin|offset|unnamed0",
    "other": r"[ux]?pos(tags?)?|lemma|chunk|feats|case(id)?|activity(id)?|event|time(stamp)?",
}


def plain_name(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def columns_called(wanted: str, names: Sequence[str]) -> list[int]:
    """The positions with exactly this name or, if there are none, with the same plain name."""
    for spell in (str, plain_name):
        spelt = spell(wanted)
        if found := [n for n, name in enumerate(names) if spell(name) == spelt]:
            return found
    return []


def role_of(name: str) -> str | None:
    """What a column of this name usually holds: one of the keys of `_ROLES`."""
    plain = plain_name(name[:50])
    for role, pattern in _ROLES.items():
        if re.fullmatch(pattern, plain):
            return role
    return None


def are_column_names(cells: Sequence[str]) -> bool:
    """Whether at least two of the cells are usual names of columns."""
    return len({plain_name(cell) for cell in cells[:100] if role_of(cell)}) >= 2
