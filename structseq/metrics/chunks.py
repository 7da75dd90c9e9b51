"""Scores counted on the spans that chunk tags mark, in any of the schemes of `data.schemes`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

from structseq.data.runs import find_runs
from structseq.data.schemes import SCHEMES, Scheme, fill_gaps, touch
from structseq.data.tags import OUTSIDE, Tag, parse_tags, rename_label, tags_of
from structseq.metrics.tagging import (
    LabelCounts,
    Labellings,
    Pairs,
    Score,
    align,
    outside_label,
    pair_up,
)

_SHARE_OF_SLIPS = 0.01  # of the true spans, that may break the scheme that they are in
_SEQUENCES_JUDGED = 300


class Span(NamedTuple):
    """The tokens `start` to `stop - 1`, of one type. Bare tags such as `B` have the type ""."""

    type: str
    start: int
    stop: int


class _Marking(NamedTuple):
    """The roles at a span's two ends, and whether it touches another span there."""

    first: str
    last: str
    touches_previous: bool
    touches_next: bool

    def fits(self, scheme: Scheme | None) -> bool:
        if scheme is None:
            return True
        opens = scheme.opens(self.first, self.touches_previous)
        return opens and scheme.closes(self.last, self.touches_next)


class SpanCounts:
    """Counts to which batches of sequences are added. A label that is no chunk tag marks no span.

    Only all the true tags together show their scheme, so spans are counted by how they are marked.
    With an `outside` label, the labels are plain types, and a span is a run of one.
    """

    def __init__(self, outside: Any = None) -> None:
        self._outside = outside
        self._tags: dict[Any, Tag] = {}
        self._true = Counter[tuple[str, _Marking]]()
        self._predicted = Counter[tuple[str, _Marking]]()
        self._right = Counter[tuple[str, _Marking, _Marking]]()

    def spans_of(self, pairs: Pairs) -> Iterator[tuple[dict[Span, _Marking], ...]]:
        """Each sequence's true and predicted spans."""
        labels = {label for sequence in pairs for pair in sequence for label in pair} - {None}
        tags = tags_of(labels, self._outside)
        self._tags |= tags
        guesses = [[tags[guess] for _, guess in sequence] for sequence in pairs]
        truths = [[tags.get(truth) for truth, _ in sequence] for sequence in pairs]
        all_true = _spans_with_labels(list(map(fill_gaps, truths, guesses)), truths)
        return zip(all_true, _spans_with_labels(guesses, truths), strict=True)

    def add(self, pairs: Pairs) -> None:
        for true, predicted in self.spans_of(pairs):
            self._true.update((span.type, marking) for span, marking in true.items())
            self._predicted.update((span.type, marking) for span, marking in predicted.items())
            self._right.update(
                (span.type, true[span], predicted[span]) for span in true.keys() & predicted.keys()
            )

    def score(self, strict: bool = False) -> Score:
        return self.by_type(strict).score()

    def type_scores(self, strict: bool = False) -> dict[str, Score]:
        return self.by_type(strict).label_scores()

    def by_type(self, strict: bool = False) -> LabelCounts:
        scheme = self.scheme() if strict else None
        totals = []
        for counts in self._right, self._predicted, self._true:
            total = Counter[str]()
            for (kind, *markings), n in counts.items():
                if all(marking.fits(scheme) for marking in markings):
                    total[kind] += n
            totals.append(total)
        return LabelCounts(*totals)

    def scheme(self) -> Scheme:
        """Of the schemes that have all the roles, the first that the true spans keep to."""
        roles = {tag.role for tag in self._tags.values()}
        possible = [scheme for scheme in SCHEMES.values() if roles <= set(scheme.roles)]
        for scheme in possible:
            n_slips = sum(n for (_, marking), n in self._true.items() if not marking.fits(scheme))
            if n_slips <= _SHARE_OF_SLIPS * self._true.total():
                return scheme
        return possible[0]


class SchemeConverter:
    """Writes predicted chunk tags in the scheme and the spelling of some true ones."""

    def __init__(self, truths: Pairs) -> None:
        counts = SpanCounts()
        counts.add([[(truth, truth or "O") for truth, _ in sequence] for sequence in truths])
        self._scheme = counts.scheme()
        tags = tags_of({truth for sequence in truths for truth, _ in sequence})
        self._examples = {tag.role: (label, tag.type) for label, tag in tags.items()}

    @classmethod
    def if_needed(cls, truths: Sequence[Any], guesses: Sequence[list[Any]]) -> Self | None:
        """None unless most predicted spans are marked otherwise, and not just a few by slips."""
        with_spans = (n for n, y in enumerate(truths) if any(each not in ("O", None) for each in y))
        sample = list(islice(with_spans, _SEQUENCES_JUDGED))
        guesses = [guesses[n] for n in sample]
        convert = cls(pair_up([truths[n] for n in sample], guesses))
        are_changed = [
            old[span.start : span.stop] != new[span.start : span.stop]
            for old, new, found in zip(guesses, convert(guesses), _spans_in(guesses), strict=True)
            for span in found
        ]
        return convert if 2 * sum(are_changed) > len(are_changed) else None

    def __call__(self, guesses: Sequence[list[Any]]) -> list[list[Any]]:
        converted = [labels.copy() for labels in guesses]
        for labels, found in zip(converted, _spans_in(guesses), strict=True):
            for span, marking in found.items():
                roles = self._roles(span.stop - span.start, marking)
                labels[span.start : span.stop] = [self._spelt(role, span.type) for role in roles]
        return converted

    def _roles(self, length: int, marking: _Marking) -> str:
        scheme = self._scheme
        first = (marking.touches_previous and scheme.first_if_touching) or scheme.first[0]
        usual_last = scheme.last[0].replace("B", "I")
        last = (marking.touches_next and scheme.last_if_touching) or usual_last
        if length > 1:
            return first + "I" * (length - 2) + last
        return "S" if "S" in scheme.roles else first if last == "I" else last

    def _spelt(self, role: str, kind: str) -> str:
        label, old = self._examples.get(role, (f"{role}-{kind}".rstrip("-"), kind))
        return rename_label(label, {old: kind}) if old and kind else label


def spans(labels: Iterable[str]) -> list[Span]:
    """The spans in one sequence of chunk tags. As in conlleval, a stray `I-X` opens one."""
    labels = list(labels)
    tags = parse_tags(labels)
    return list(*_marked_spans([[tags[label] for label in labels]]))


def span_f1(y_true: Labellings, y_pred: Labellings, *, strict: bool = False) -> float:
    """F1 over all spans. A span is right if its type and both its ends are.

    By default spans are read as conlleval reads them. With `strict`, a span counts only if it is
    marked as the scheme of the true tags would mark it: BIO, IOB1, IOE2, IOE1, or BIOES, of which
    BILOU and BMES are other spellings. Plain types, such as `PER` and `O`, mark a span by a run.
    """
    return span_score(y_true, y_pred, strict=strict).f1


def span_score(y_true: Labellings, y_pred: Labellings, *, strict: bool = False) -> Score:
    """Precision, recall and F1 over all spans, counted as in `span_f1`."""
    return _count(y_true, y_pred).score(strict)


def span_type_scores(
    y_true: Labellings, y_pred: Labellings, *, strict: bool = False
) -> dict[str, Score]:
    """A `Score` for each type of span, counted as in `span_f1`."""
    return _count(y_true, y_pred).type_scores(strict)


def _spans_in(sequences: Sequence[list[Any]]) -> Iterator[dict[Span, _Marking]]:
    tags = tags_of({label for labels in sequences for label in labels})
    return _marked_spans([[tags[label] for label in labels] for labels in sequences])


def _spans_with_labels(
    sequences: list[list[Tag]], truths: list[list[Tag | None]]
) -> Iterator[dict[Span, _Marking]]:
    """Each sequence's spans, but for those of which no token has a true label."""
    for found, truth in zip(_marked_spans(sequences), truths, strict=True):
        yield {span: each for span, each in found.items() if any(truth[span.start : span.stop])}


def _marked_spans(sequences: list[list[Tag]]) -> Iterator[dict[Span, _Marking]]:
    for tags, runs in zip(sequences, find_runs(sequences), strict=True):
        found, padded = {}, [*tags, OUTSIDE]  # so that O comes both before and after them
        for start, stop in runs:
            first, last = tags[start], tags[stop - 1]
            touches = touch(padded[start - 1], first), touch(last, padded[stop])
            found[Span(last.type, start, stop)] = _Marking(first.role, last.role, *touches)
        yield found


def _count(y_true: Labellings, y_pred: Labellings) -> SpanCounts:
    pairs = align(y_true, y_pred)
    if (outside := outside_label(pairs)) is None:
        scored = (pair for sequence in pairs for pair in sequence if pair[0] is not None)
        parse_tags(label for pair in scored for label in pair)  # refuses any other label
    counts = SpanCounts(outside)
    counts.add(pairs)
    return counts
