"""Telling texts that have no spans from texts that nobody has looked at."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from structseq._util.errors import FormatError
from structseq.data.findings import Findings, WarningKind
from structseq.formats.spans.entry import Entry

_LEFT_OUT = WarningKind(
    "Texts that are not annotated",
    "They are left out. If they have no spans, give --unannotated=empty",
)

_REMEDY = (
    "If nobody has annotated them, give --unannotated=skip. If they truly have none, give "
    "--unannotated=empty."
)

_SHORTEST_RUN = 8
_CHANCE = 1e-6
_NEIGHBOURS = 2  # texts of a kind come together, so this many count as one draw

_SAMPLE = 200_000  # characters, of the texts with spans and of those without
_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W\u2e80-\ud7ff]+")  # or a character of Chinese
# In texts that truly have no spans, such words are up to a tenth as common as in the others.
_AS_OFTEN = 0.25


def annotated(entries: Sequence[Entry], how: str | None, findings: Findings) -> list[Entry]:
    """The entries that say what spans their text has. `how` is the value of `--unannotated`."""
    kept = []
    for entry in entries:
        if entry.annotations is None and how == "empty":
            kept.append(replace(entry, annotations=[]))
        elif entry.annotations is None and how is None:
            findings.add(_LEFT_OUT, entry.place)
        elif entry.annotations or how != "skip":
            kept.append(entry)
    return kept


def refuse_unlikely_gaps(entries: Sequence[Entry]) -> None:
    """Ask about texts without spans if it seems that nobody has looked at them."""
    marked = {entry.text for entry in entries if entry.spans}  # perhaps in another pass
    entries = [
        entry
        for entry in entries
        if entry.spans or (entry.text.strip() and entry.text not in marked)
    ]
    if doubt := _long_run(entries) or _unmarked_names(entries):
        raise FormatError(doubt)


def _long_run(entries: list[Entry]) -> str | None:
    """If a share p of the others have no spans, a run of r among n texts has the chance n p^r."""
    runs = groupby(entries, _is_doubtful)
    run = max((list(run) for is_empty, run in runs if is_empty), key=len, default=[])
    n_others = len(entries) - len(run)
    n_empty = sum(not entry.annotations for entry in entries) - len(run)
    if len(run) < _SHORTEST_RUN or n_empty == n_others:
        return None
    share = (n_empty + 1) / (n_others + 2)
    if len(entries) * math.pow(share, len(run) / _NEIGHBOURS) >= _CHANCE:
        return None
    return (
        f"{run[0].place}: from here on, {len(run):,} texts in a row have no spans, though "
        f"{n_others - n_empty:,} of the other {n_others:,} have some. {_REMEDY}"
    )


def _unmarked_names(entries: list[Entry]) -> str | None:
    """Words that are always in spans elsewhere are rare in texts that truly have none."""
    marked = {entry.text: entry for entry in entries if entry.spans}
    empty = [entry for entry in entries if _is_doubtful(entry)]
    if len(empty) < _SHORTEST_RUN or not marked:
        return None
    inside, anywhere, n_texts = Counter[str](), Counter[str](), Counter[str]()
    for entry in _sample(list(marked.values())):
        words = _WORD.findall(" ".join(entry.text[start:end] for start, end, _ in entry.spans))
        inside.update(words)
        n_texts.update(set(words))
        anywhere.update(_WORD.findall(entry.text))
    names = {word for word, n in n_texts.items() if n > 1 and inside[word] >= 0.9 * anywhere[word]}
    texts = [(entry, _WORD.findall(entry.text)) for entry in _sample(empty)]
    found = [(entry, [word for word in words if word in names]) for entry, words in texts]
    found = [(entry, words) for entry, words in found if words]
    # A few words may well have a second meaning, as "May" has.
    if min(len(found), len({word for _, words in found for word in words})) < _SHORTEST_RUN:
        return None
    rate = sum(len(words) for _, words in found) / sum(len(words) for _, words in texts)
    if rate < _AS_OFTEN * sum(anywhere[word] for word in names) / anywhere.total():
        return None
    return (
        f"{found[0][0].place}: this text and {len(empty) - 1:,} others have no spans, though many "
        f"have words that are spans elsewhere. {_REMEDY} This text has {found[0][1][0]!r:.60}."
    )


def _is_doubtful(entry: Entry) -> bool:
    return not entry.annotations and not entry.is_confirmed


def _sample(entries: list[Entry]) -> list[Entry]:
    step = 1 + sum(len(entry.text) for entry in entries) // _SAMPLE
    return entries[:: max(1, min(step, len(entries) // 50))]
