"""Several records of one text: Prodigy's passes, later corrections, and several annotators."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from structseq.data.document import GivenSpan
from structseq.data.findings import Findings, WarningKind
from structseq.formats.spans.entry import Entry

_REPLACED = WarningKind(
    "Records that correct an earlier one of the same text",
    "They replace it. If each file is one annotator's, give --annotator=file",
)
_OUTVOTED = WarningKind(
    "Texts on which annotators disagree",
    "A span is read if most of them marked it. The last annotator settles a tie",
)
_CONTRADICTED = WarningKind(
    "Copies of a text that have other spans",
    "Each copy is read. If the later is a correction, give both the same id. If a key names "
    "their annotators, give --annotator=KEY",
)

_A_PASS = 10  # so many spans, all with labels of their own, are a pass and no slip or correction

Readings = dict[str | None, Entry]  # of one text, by annotator, with the latest last
Labels = dict[str | None, Counter[str]]  # those of each annotator's spans


def readings_by_text(files: Sequence[Sequence[Entry]], findings: Findings) -> list[Readings]:
    """For each text, in order of first appearance, each annotator's last word on it.

    Records with the same text and id are of one text. Otherwise, an annotator's records in one file
    are copies, and the nth copy is the nth of every other annotator and file.
    """
    texts: dict[Hashable, Readings] = {}
    copy_of_id: dict[Hashable, int] = {}
    earlier_labels: set[str] = set()
    for entries in files:
        labels = Counter(label for entry in entries for _, _, label in entry.spans)
        adds_labels = bool(labels) and earlier_labels.isdisjoint(labels)
        is_pass = adds_labels and bool(earlier_labels) and labels.total() >= _A_PASS
        earlier_labels |= labels.keys()
        n_copies: dict[Hashable, int] = defaultdict(int)
        for entry in entries:
            copy = n_before = n_copies[entry.text, entry.annotator]
            if entry.id is not None:
                copy = copy_of_id.setdefault((entry.text, entry.id), copy)
            n_copies[entry.text, entry.annotator] = max(n_before, copy + 1)
            readings = texts.setdefault((entry.text, copy), {})
            if earlier := readings.pop(entry.annotator, None):
                is_same_record = entry.id is not None and entry.id == earlier.id
                is_untouched = entry.id != earlier.id and not (entry.spans or entry.is_confirmed)
                is_repeat = is_same_record and copy < n_before  # within this file
                adds = is_pass and not is_repeat if is_same_record else adds_labels or is_untouched
                if entry.is_pass or adds:
                    entry = replace(entry, spans=_added(earlier.spans, entry.spans))
                elif earlier.spans.keys() != entry.spans.keys():
                    findings.add(_REPLACED, entry.place)
            readings[entry.annotator] = entry
    return _with_passes_joined(list(texts.values()))


def majority(texts: Sequence[Readings], findings: Findings) -> list[Entry]:
    """One entry for each text, with the spans that most of its annotators marked."""
    needs_votes = any(len(readings) > 1 for readings in texts)
    labels = labels_by_annotator(texts) if needs_votes else {}
    merged, seen = [], dict[str, Entry]()
    for readings in texts:
        entries = list(readings.values())
        entry = entries[0] if len(entries) == 1 else _voted(entries, labels, findings)
        first = seen.setdefault(entry.text, entry)
        if first is not entry and first.spans.keys() != entry.spans.keys():
            findings.add(_CONTRADICTED, entry.place)
        merged.append(entry)
    return merged


def labels_by_annotator(texts: Sequence[Readings]) -> Labels:
    labels: Labels = defaultdict(Counter)
    for readings in texts:
        for annotator, entry in readings.items():
            labels[annotator].update(label for _, _, label in entry.spans)
    return labels


def have_one_job(first: Entry, second: Entry, labels: Labels) -> bool:
    """Annotators, or Prodigy's sessions, that have no label in common made passes."""
    one, other = labels[first.annotator], labels[second.annotator]
    may_be_passes = first.is_pass or min(one.total(), other.total()) >= _A_PASS
    return not (may_be_passes and one.keys().isdisjoint(other))


def _with_passes_joined(texts: list[Readings]) -> list[Readings]:
    """Copies that share no label and no extent are passes over one text, and become one."""
    copies = defaultdict(list)
    for readings in texts:
        if len(readings) == 1:
            (entry,) = readings.values()
            copies[entry.text, entry.annotator].append(readings)
    for (_, annotator), same in copies.items():
        if len(same) == 1:
            continue
        distinct = {frozenset(each[annotator].spans): each[annotator].spans for each in same}
        if len(distinct) > 1 and _share_nothing(distinct):
            spans = {span: place for own in distinct.values() for span, place in own.items()}
            joined = replace(same[0][annotator], spans=dict(sorted(spans.items())))
            for readings in same:
                readings.clear()
            same[0][annotator] = joined
    return list(filter(None, texts))


def _share_nothing(passes: Iterable[frozenset[GivenSpan]]) -> bool:
    used = [{span[2] for span in spans} | {span[:2] for span in spans} for spans in passes]
    return sum(map(len, used)) == len(set().union(*used))


def _voted(entries: list[Entry], labels: Labels, findings: Findings) -> Entry:
    kept, is_disputed, polls = {}, False, {}
    for entry in entries:
        own = labels[entry.annotator]
        if (job := (frozenset(own), own.total() >= _A_PASS)) not in polls:
            voters = [other for other in entries if have_one_job(entry, other, labels)]
            polls[job] = voters, Counter(span for voter in voters for span in voter.spans)
        voters, votes = polls[job]
        for span, place in entry.spans.items():
            is_disputed |= votes[span] < len(voters)
            if 2 * votes[span] + (span in voters[-1].spans) > len(voters):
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
