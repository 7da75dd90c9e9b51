"""Several records of one text: Prodigy's passes, later corrections, and several annotators."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from structseq.data.document import GivenSpan
from structseq.data.findings import Findings, WarningKind
from structseq.formats.spans.entry import Entry

_REPLACED = WarningKind("Records that correct an earlier one of the same text", "They replace it")
_OUTVOTED = WarningKind(
    "Texts on which annotators disagree",
    "A span is read if most of them marked it. The last annotator settles a tie",
)
_CONTRADICTED = WarningKind(
    "Copies of a text that have other spans",
    "Each copy is read. If the later is a correction, give both the same id",
)

Readings = dict[str | None, Entry]  # of one text, by annotator, with the latest last


def readings_by_text(files: Sequence[Sequence[Entry]], findings: Findings) -> list[Readings]:
    """For each text, in order of first appearance, each annotator's last word on it.

    Records are of one text if their text and their id are the same. Without an id, those in one
    file are copies, unless their annotators differ.
    """
    texts: dict[Hashable, Readings] = {}
    earlier_labels: set[str] = set()
    for entries in files:
        labels = {label for entry in entries for _, _, label in entry.spans}
        adds_labels = bool(labels) and labels.isdisjoint(earlier_labels)
        earlier_labels |= labels
        n_copies = Counter[Hashable]()
        for entry in entries:
            copy = 0
            if entry.id is None:
                copy = n_copies[entry.text, entry.annotator]
                n_copies[entry.text, entry.annotator] += 1
            readings = texts.setdefault((entry.text, entry.id, copy), {})
            if earlier := readings.pop(entry.annotator, None):
                if entry.is_pass or (entry.id is None and adds_labels):
                    entry = replace(entry, spans=_added(earlier.spans, entry.spans))
                elif earlier.spans.keys() != entry.spans.keys():
                    findings.add(_REPLACED, entry.place)
            readings[entry.annotator] = entry
    return list(texts.values())


def majority(texts: Sequence[Readings], findings: Findings) -> list[Entry]:
    """One entry for each text, with the spans that most of its annotators marked."""
    labels = labels_by_annotator(texts)
    merged, seen = [], dict[str, Entry]()
    for readings in texts:
        entries = list(readings.values())
        entry = entries[0] if len(entries) == 1 else _voted(entries, labels, findings)
        if seen.setdefault(entry.text, entry).spans.keys() != entry.spans.keys():
            findings.add(_CONTRADICTED, entry.place)
        merged.append(entry)
    return merged


def labels_by_annotator(texts: Sequence[Readings]) -> dict[str | None, set[str]]:
    labels = defaultdict(set)
    for readings in texts:
        for annotator, entry in readings.items():
            labels[annotator] |= {label for _, _, label in entry.spans}
    return labels


def have_one_job(first: Entry, second: Entry, labels: dict[str | None, set[str]]) -> bool:
    """Prodigy names a session and not a person. Sessions with no label in common are passes."""
    return not first.is_pass or not labels[first.annotator].isdisjoint(labels[second.annotator])


def _voted(entries: list[Entry], labels: dict[str | None, set[str]], findings: Findings) -> Entry:
    kept, is_disputed = {}, False
    for entry in entries:
        voters = [other for other in entries if have_one_job(entry, other, labels)]
        for span, place in entry.spans.items():
            n_votes = sum(span in voter.spans for voter in voters)
            is_disputed |= n_votes < len(voters)
            if 2 * n_votes + (span in voters[-1].spans) > len(voters):
                kept[span] = place
    if is_disputed:
        findings.add(_OUTVOTED, entries[-1].place)
    return replace(entries[-1], spans=dict(sorted(kept.items())), annotator=None)


def _added(earlier: dict[GivenSpan, str], later: dict[GivenSpan, str]) -> dict[GivenSpan, str]:
    """Both passes' spans. A later one corrects one with its offsets, or an overlap of its label."""
    extents = {span[:2] for span in later}
    marked: dict[str, set[int]] = defaultdict(set)
    for start, end, label in later:
        marked[label].update(range(start, end))
    kept = {
        span: place
        for span, place in earlier.items()
        if span[:2] not in extents and marked[span[2]].isdisjoint(range(*span[:2]))
    }
    return dict(sorted((kept | later).items()))
