"""Scores counted on the spans that chunk tags mark (IOB1, BIO, BIOES or BILOU)."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from structseq.data.tags import parse_tags
from structseq.metrics.tagging import Labellings, Score, align, score_counts


class Span(NamedTuple):
    """The tokens `start` to `stop - 1`, of one type. Bare tags such as `B` have the type ""."""

    type: str
    start: int
    stop: int


def spans(labels: Iterable[str]) -> list[Span]:
    """The spans in one sequence of chunk tags. As in conlleval, a stray `I-X` opens one."""
    labels = list(labels)
    return _spans(labels, parse_tags(labels), allowed_ends=None)


def span_f1(y_true: Labellings, y_pred: Labellings, *, strict: bool = False) -> float:
    """F1 over all spans. A span is right if its type and both its ends are.

    By default spans are read as conlleval reads them. With `strict`, a span must open with `B`
    (or be one `S`), and close with `E` if the tags have `E` or `S` at all.
    """
    return span_score(y_true, y_pred, strict=strict).f1


def span_score(y_true: Labellings, y_pred: Labellings, *, strict: bool = False) -> Score:
    """Precision, recall and F1 over all spans, counted as in `span_f1`."""
    return score_counts(*(counts.total() for counts in _count(y_true, y_pred, strict)))


def span_type_scores(
    y_true: Labellings, y_pred: Labellings, *, strict: bool = False
) -> dict[str, Score]:
    """A `Score` for each type of span, counted as in `span_f1`."""
    right, predicted, true = _count(y_true, y_pred, strict)
    return {
        kind: score_counts(right[kind], predicted[kind], true[kind])
        for kind in sorted({*true, *predicted})
    }


def _spans(
    labels: list[str], tags: dict[str, tuple[str, str]], allowed_ends: set[str] | None
) -> list[Span]:
    """`allowed_ends` holds the roles of a span's first and last token, as in "BE"; None is any."""
    found = []
    start, first, last, open_type = 0, "O", "O", ""
    for position, (role, kind) in enumerate([*map(tags.__getitem__, labels), ("O", "")]):
        if not (last in "BI" and role in "IE" and kind == open_type):
            if last != "O" and (allowed_ends is None or first + last in allowed_ends):
                found.append(Span(open_type, start, position))
            start, first = position, role
        last, open_type = role, kind
    return found


def _count(y_true: Labellings, y_pred: Labellings, strict: bool) -> list[Counter[str]]:
    """How many spans of each type are right, predicted and true."""
    pairs = [
        [("O", "O") if pair[0] is None else pair for pair in sequence]
        for sequence in align(y_true, y_pred)
    ]
    tags = parse_tags(label for sequence in pairs for pair in sequence for label in pair)
    allowed_ends = None
    if strict:
        marks_ends = any(role in "ES" for role, _ in tags.values())
        allowed_ends = {"BE", "SS"} if marks_ends else {"BB", "BI"}
    counts = [Counter[str]() for _ in range(3)]
    for sequence in pairs:
        true = set(_spans([truth for truth, _ in sequence], tags, allowed_ends))
        predicted = set(_spans([guess for _, guess in sequence], tags, allowed_ends))
        for count, found in zip(counts, (true & predicted, predicted, true), strict=True):
            count.update(span.type for span in found)
    return counts
