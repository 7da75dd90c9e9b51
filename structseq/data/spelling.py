"""Labels that are one label, typed in two ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_GAPS = re.compile(r"[\s_]+")


def near_duplicates(counts: Counter[str], known: Iterable[str] = ()) -> dict[str, str]:
    """The usual spelling of each label that has another, such as {"per": "PER", "PER.": "PER"}.

    Spellings differ in letter case, in stray punctuation at an end, or in `_` for a space. The
    usual one is among those that are `known`, or else the commonest. Single letters always differ.
    """
    known = list(known)
    usual: dict[str, str] = {}
    for label in [*known, *sorted(counts, key=lambda label: (-counts[label], len(label), label))]:
        usual.setdefault(_folded(label), label)
    spellings = {label: usual[_folded(label)] for label in counts if label not in known}
    return {label: spelling for label, spelling in spellings.items() if label != spelling}


def _folded(label: str) -> str:
    core = _GAPS.sub(" ", unicodedata.normalize("NFKC", label)).strip(" .,;:'\"\u200b\ufeff")
    return core.casefold() if len(core) > 1 else label
