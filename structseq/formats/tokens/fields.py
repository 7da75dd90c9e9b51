"""What the two formats of marked-up fields share: a tag's name labels the words inside it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from structseq._util.text import offsets_of
from structseq.data.document import OUTSIDE
from structseq.data.findings import BadRecord
from structseq.formats.io.source import MAX_SEQUENCE_TOKENS
from structseq.formats.tokens.base import Tagging, TokenRecord, split_words
from structseq.formats.tokens.values import UNKNOWN_LABEL
from structseq.schema.tokens import TokenSchema

LEVELS = ("outer", "inner", "path")

_OPENING_MARKS = "([{\u201c\u2018\u00ab"

TextNode = tuple[str, tuple[str, ...]]  # the text between two tags, and the tags open around it


class FieldRun(NamedTuple):
    """Neighbouring words with one label. The confidence is that of the least certain."""

    label: Any
    text: str
    confidence: float | None

    @property
    def attribute(self) -> str:
        return "" if self.confidence is None else f' confidence="{self.confidence:.4f}"'


def read_pieces(record: TokenRecord, pieces: Sequence[TextNode], schema: TokenSchema) -> None:
    """Give the record its text, and its words, which end at white space and at tags.

    A word outside any field is labelled as such. Stray punctuation there has no label, and nor has
    a text without any field.
    """
    outside = (schema.outside or OUTSIDE) if any(tags for _, tags in pieces) else None
    for text, tags in pieces:
        if not text or text.isspace():
            continue
        words = split_words(text)
        record.tokens += words
        if tags:
            record.labels += [_label(tags, schema.label)] * len(words)
        else:
            record.labels += [outside if any(map(str.isalnum, word)) else None for word in words]
        if len(record.tokens) > MAX_SEQUENCE_TOKENS:
            return  # the record will be refused
    joiner = " " if schema.is_minified else ""
    record.text = " ".join(joiner.join([text for text, _ in pieces]).split())


def runs(record: TokenRecord, tagging: Tagging) -> Iterator[FieldRun]:
    """The fields, each as the record's text has it."""
    text = " ".join(record.tokens) if record.text is None else record.text
    offsets, start = offsets_of(record.tokens, text), 0
    for label, same in groupby(tagging.labels):
        stop = start + len(list(same))
        confidence = min(tagging.confidences[start:stop]) if tagging.confidences else None
        words = text[offsets[start][0] : offsets[stop - 1][1]].split()
        yield FieldRun(label, " ".join(words), confidence)
        start = stop


def relabel(
    text: str, words: Sequence[str], labels: Iterable[Any], others: Sequence[str]
) -> list[Any]:
    """The labels of other tokens of the same text. One that lies in two fields has none."""
    of_characters: list[Any] = [None] * len(text)
    for (start, stop), label in zip(offsets_of(words, text), labels, strict=True):
        of_characters[start:stop] = [label] * (stop - start)
    found = (set(of_characters[start:stop]) - {None} for start, stop in offsets_of(others, text))
    return [each.pop() if len(each) == 1 else None for each in found]


def with_punctuation_labelled(words: Sequence[str], labels: list[Any], outside: Any) -> list[Any]:
    """Stray punctuation is `outside` or, if that is None, goes with the field that it belongs to.

    Without a label in training, it would get any, and become a field of its own.
    """
    settled = labels.copy()
    are_stray = [
        y is None and not any(map(str.isalnum, x)) for x, y in zip(words, labels, strict=True)
    ]
    for is_stray, run in groupby(range(len(words)), are_stray.__getitem__):
        marks = list(run)
        around = [labels[n] for n in (marks[0] - 1, marks[-1] + 1) if 0 <= n < len(labels)]
        if is_stray and around and None not in around:
            side = 0
            for n in marks:
                side = -1 if words[n][0] in _OPENING_MARKS else side
                settled[n] = around[side] if outside is None else outside
    return settled


def _label(tags: Sequence[str], level: int | str | None) -> str | None:
    if len(tags) == 1 or level == "outer":
        label = tags[0]
    elif level == "inner":
        label = tags[-1]
    elif level == "path":
        label = "/".join(tags)
    else:
        raise BadRecord(
            f"<{tags[1]}> is nested in <{tags[0]}>; say which is the label with --label=outer, "
            "--label=inner or --label=path. If it is XML, put all its records in one root element"
        )
    return None if label == UNKNOWN_LABEL else label
