"""Telling texts that have no spans from texts that nobody has looked at."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, groupby, pairwise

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

_SAMPLE = 200_000  # characters, of the texts that were looked at and of the others
_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W\u2e80-\ud7ff]+")  # or a character of Chinese
_FEWEST_NAMES = 4  # fewer may well have a second meaning, as "May" has
_TIMES_AS_OFTEN = 2
_LEVEL = 0.01

Name = str | tuple[str, str]  # a span of one word, or two neighbours in a longer one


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
    """Whether the texts without spans have more unmarked names than chance would put there.

    A name counts in a text if other texts mark it, and none that was looked at leaves it unmarked.
    Those texts show how often that happens by a slip or a second meaning. Were the others looked at
    too, such names would fall among both kinds in proportion to their words: a binomial test.
    """
    distinct = {entry.text: entry for entry in entries}.values()
    doubtful = list(filter(_is_doubtful, distinct))
    if len(doubtful) < _SHORTEST_RUN:
        return None
    looked_at = _sample([entry for entry in distinct if not _is_doubtful(entry)])
    names, n_slips, n_words_looked_at = _names_always_marked(looked_at)
    found, n_words = list[tuple[Entry, Name]](), 0
    for entry in _sample(doubtful):
        words = _WORD.findall(entry.text)
        found += [(entry, name) for name in _names_among(words, names)]
        n_words += len(words)
    counts = Counter(name for _, name in found)
    if len(counts) < _FEWEST_NAMES or not n_words_looked_at:
        return None
    odds = n_words / n_words_looked_at
    # A name that recurs is no fresh evidence each time.
    n_found = sum(min(n, math.ceil(2 * odds)) for n in counts.values())
    if n_found < _TIMES_AS_OFTEN * odds * n_slips:
        return None
    if _binomial_cdf(n_slips, n_slips + n_found, 1 / (1 + odds)) >= _LEVEL:
        return None
    entry, name = found[0]
    return (
        f"{entry.place}: this text and {len(doubtful) - 1:,} others have no spans, though many "
        f"have words that are spans elsewhere. {_REMEDY} This text has {_as_text(name)!r:.60}."
    )


def _names_always_marked(entries: list[Entry]) -> tuple[set[Name], int, int]:
    """The names that no text leaves unmarked, the number of slips, and that of unmarked words.

    A slip is a name that just one text leaves unmarked, and another marks.
    """
    marked = list(map(_marked_names, entries))
    n_marked = Counter(name for names in marked for name in names)
    names, n_words = set(n_marked), 0
    unmarked: list[tuple[Name, bool]] = []  # and whether another text marks it
    for entry, own in zip(entries, marked, strict=True):
        words = _unmarked_words(entry)
        unmarked += [(name, n_marked[name] > (name in own)) for name in _names_among(words, names)]
        n_words += len(words)
    n_unmarked = Counter(name for name, _ in unmarked)
    n_slips = sum(is_known and n_unmarked[name] == 1 for name, is_known in unmarked)
    return names.difference(n_unmarked), n_slips, n_words


def _marked_names(entry: Entry) -> set[Name]:
    names = set[Name]()
    for start, end, _ in entry.spans:
        words = _WORD.findall(entry.text, start, end)
        names.update(words if len(words) == 1 else pairwise(words))
    return names


def _unmarked_words(entry: Entry) -> list[str]:
    words, position = [], 0
    for start, end, _ in sorted(entry.spans):
        words += _WORD.findall(entry.text, position, start)
        position = max(position, end)
    return words + _WORD.findall(entry.text, position)


def _names_among(words: list[str], names: set[Name]) -> list[Name]:
    return sorted(names.intersection(chain(words, pairwise(words))), key=_as_text)


def _as_text(name: Name) -> str:
    return name if isinstance(name, str) else " ".join(name)


def _binomial_cdf(k: int, n: int, p: float) -> float:
    """The chance of at most k successes in n trials."""
    log_term, total = n * math.log1p(-p), 0.0
    for i in range(k + 1):
        total += math.exp(log_term)
        log_term += math.log((n - i) / (i + 1) * p / (1 - p))
    return total


def _is_doubtful(entry: Entry) -> bool:
    return not entry.annotations and not entry.is_confirmed


def _sample(entries: list[Entry]) -> list[Entry]:
    step = 1 + sum(len(entry.text) for entry in entries) // _SAMPLE
    return entries[:: max(1, min(step, len(entries) // 50))]
