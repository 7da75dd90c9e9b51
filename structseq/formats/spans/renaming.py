"""Giving the spans' labels the names that the user asked for, and one spelling each."""

from collections import Counter

from structseq.data.document import OUTSIDE, DoubtfulSpan, GivenSpan
from structseq.data.findings import Findings
from structseq.data.spelling import near_duplicates
from structseq.formats.spans.entry import Entry
from structseq.schema.spans import SpanSchema


def rename_labels(
    entries: list[Entry], schema: SpanSchema, known: list[str], findings: Findings
) -> None:
    """Apply `--map` and `--outside`, and give each label its usual spelling."""
    renamed = schema.renamed
    counts = Counter(label for entry in entries for _, _, label in entry.spans)
    apart = {old for old, new in renamed.items() if old == new}
    together = Counter({label: n for label, n in counts.items() if label not in apart})
    usual = [label for label in (*renamed.values(), *known) if label not in apart]
    slips = near_duplicates(together, usual)
    respelt = {old: new for old, new in slips.items() if old not in renamed}
    if respelt:
        pairs = ", ".join(f"{old!r} as {new!r}" for old, new in list(respelt.items())[:10])
        first = next(iter(respelt))
        findings.warn(
            f"Labels that are spelt in several ways are read as one: {pairs}. To keep one apart, "
            f"give it a name, as in --map='{first}={first}'."
        )
    names: dict[str, str | None] = {}
    for label in counts:
        spelt = respelt.get(label, label)
        name = renamed.get(spelt, spelt)
        is_outside = name == schema.outside or (name == OUTSIDE and spelt != OUTSIDE)
        names[label] = None if is_outside else name
    if any(label != name for label, name in names.items()):
        for entry in entries:
            spans = ((span, names[span[2]], place) for span, place in entry.spans.items())
            entry.spans = {_relabelled(span, name): place for span, name, place in spans if name}


def _relabelled(span: GivenSpan, label: str) -> GivenSpan:
    return span._replace(label=label) if isinstance(span, DoubtfulSpan) else (*span[:2], label)
