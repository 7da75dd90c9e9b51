"""What the two formats of marked-up fields share: a tag's name labels the words inside it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from structseq._util.checks import check_choice
from structseq.formats.tokens import base
from structseq.formats.tokens.base import BadRecord, Column, Record, Tagging, split_words

LEVELS = ("outer", "inner", "path")


class Run(NamedTuple):
    """Neighbouring words with one label. The confidence is that of the least certain."""

    label: Any
    words: Sequence[str]
    confidence: float | None

    @property
    def attribute(self) -> str:
        return "" if self.confidence is None else f' confidence="{self.confidence:.4f}"'


def check_level(level: Column | None) -> None:
    if level is not None:
        check_choice("label", level, LEVELS)


def add_words(record: Record, text: str, tags: Sequence[str], level: Column | None) -> None:
    """Add the words of a text that lies inside these tags. `level` says which is the label."""
    if len(record.tokens) > base.MAX_SEQUENCE_TOKENS:
        return  # the record will be refused
    words = split_words(text)
    if not words:
        return
    if not tags:
        label = None
    elif len(tags) == 1 or level == "outer":
        label = tags[0]
    elif level == "inner":
        label = tags[-1]
    elif level == "path":
        label = "/".join(tags)
    else:
        raise BadRecord(
            f"<{tags[1]}> is nested in <{tags[0]}>; say which is the label with --label outer, "
            "--label inner or --label path. If it is XML, put all its records in one root element"
        )
    record.tokens += words
    record.labels += [label] * len(words)


def runs(tokens: Sequence[str], tagging: Tagging) -> Iterator[Run]:
    start = 0
    for label, same in groupby(tagging.labels):
        stop = start + len(list(same))
        confidence = min(tagging.confidences[start:stop]) if tagging.confidences else None
        yield Run(label, tokens[start:stop], confidence)
        start = stop


def check_words(tokens: Sequence[Any]) -> None:
    for token in tokens:
        if not isinstance(token, str) or token.split() != [token]:
            raise BadRecord(f"{token!r} is not a word without white space")
