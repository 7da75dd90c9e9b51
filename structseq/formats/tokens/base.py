"""What the formats of labelled sequences share: a file is a stream of records."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, islice, pairwise
from operator import itemgetter
from typing import Any, ClassVar, TypeVar

import numpy as np

from structseq._util.text import printable
from structseq.data.findings import BadRecord, Findings
from structseq.formats.io.source import DOCUMENT_MARK, MAX_SEQUENCE_TOKENS, Source, too_long
from structseq.formats.tokens.values import LabelValues, Respelling
from structseq.schema.tokens import TokenSchema

_NEW_DOCUMENT = re.compile(rf"\s*(?:{DOCUMENT_MARK}|###\w|# ?newdoc\b|# ?\S*doc(?:ument)?_?id\b)")
_MANY_LINES = 20
_LABELS_REMEMBERED = 10_000

Item = TypeVar("Item")


@dataclass(slots=True)
class TokenRecord:
    """Some lines of a file and the sequence in them. Separators and comments have no tokens.

    A *passage* is a record of many sequences, with the blank lines between them.
    """

    line: int
    lines: list[str]
    tokens: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)  # the index in `lines` of each token's row
    irregular: Sequence[int] = ()  # the tokens whose rows are not simply cells and separators
    starts: list[int] | None = None  # in a passage, the first token of each sequence
    is_empty_sequence: bool = False
    weight: float | None = None
    document: str | None = None
    text: str | None = None  # that the tokens were cut from, if the file has it
    content: Any = None  # what `split` has parsed already, such as an object of JSON
    numbers: Sequence[int] = ()  # those of the lines, once they are known
    place: str | None = None  # if a line would not say it

    @property
    def is_sequence(self) -> bool:
        return bool(self.tokens) or self.is_empty_sequence

    def size(self) -> int:
        return max(len(self.tokens), len(self.lines))

    def add(self, row: int, token: Any, label: Any) -> None:
        self.rows.append(row)
        self.tokens.append(token)
        self.labels.append(label)

    def cut(self, values: list[Item]) -> list[list[Item]]:
        """Values, one for each token, as a list for each sequence."""
        if self.starts is None:
            return [values]
        return [values[start:stop] for start, stop in pairwise([*self.starts, len(values)])]

    def row_of(self, position: int) -> int:
        return self.rows[position] if self.rows else 0

    def line_of(self, row: int) -> int:
        """A row's line in the file. A quoted cell may have made one row of several lines."""
        if row and not self.numbers:
            heights = (1 + line.count("\n") for line in self.lines)
            self.numbers = list(accumulate(heights, initial=self.line))
        return self.numbers[row] if self.numbers else self.line


@dataclass
class Tagging:
    """Predicted labels; perhaps the probability of each, or their rank and joint probability."""

    labels: list[Any]
    confidences: list[float] | None = None
    rank: int | None = None
    probability: float | None = None

    def details(self) -> dict[str, Any]:
        """All but the labels, as JSON has it."""
        details: dict[str, Any] = {}
        if self.confidences:
            details["confidences"] = [round(value, 4) for value in self.confidences]
        if self.rank is not None:
            details |= {"rank": self.rank, "probability": self.probability}
        return details

    def columns(self) -> list[list[str]]:
        """The labels, which can neither be empty nor break their rows, and any confidences."""
        columns = [list(map(_label_cell, map(str, self.labels)))]
        if self.confidences:
            columns.append([f"{confidence:.4f}" for confidence in self.confidences])
        return columns

    def rank_comment(self) -> list[str]:
        """The line that goes before each of the n best labellings, as in CRF++."""
        return [] if self.rank is None else [f"# {self.rank} {self.probability:.6g}"]


class Reader(ABC):
    """Follows a schema through one file, and can write its records back with new labels.

    Attributes:
        takes: Which of the options `columns`, `label`, `separator` and `sequence` it heeds.
        one_line_each: A sequence is a line. Otherwise, blank lines separate sequences.
        passage_lines: If set, a format that can will read passages of about so many lines, which
            is quicker. A fault then spoils a whole passage.
    """

    takes: ClassVar[tuple[str, ...]] = ()
    one_line_each: ClassVar[bool] = False

    def __init__(self, schema: TokenSchema, source: Source, findings: Findings) -> None:
        self.schema = schema
        self.source = source
        self.findings = findings
        self.passage_lines = 0

    def __iter__(self) -> Iterator[TokenRecord]:
        """The whole file, record by record. Faults go to the findings, which may raise them."""
        read_labels, respelling = LabelValues(self.schema).read, Respelling.of(self.schema)
        document, n_sequences, n_tokens, n_lost_lines = None, 0, 0, 0
        for record in self.split():
            is_lone_line = len(record.lines) == 1 and not self.one_line_each
            if is_lone_line and self.is_blank(record.lines[0]):
                yield record
                continue
            try:
                self.parse(record)
                record.labels = record.labels and read_labels(record.labels, record.row_of)
            except BadRecord as fault:
                self.findings.fault(self.place(record, fault.row), fault.problem)
                n_lost_lines += len(record.lines)
                continue
            if record.starts == []:
                record.starts = self._find_starts(record)
            elif record.starts is None and len(record.tokens) > MAX_SEQUENCE_TOKENS:
                raise too_long(self.source, record.line)
            if len(record.lines) > len(record.rows) and not self.one_line_each:
                document = _document_opened(record) or document
            if record.is_sequence:
                record.document = record.document or document
                record.tokens = respelling.apply(record.tokens) if respelling else record.tokens
                n_sequences, n_tokens = n_sequences + 1, n_tokens + len(record.tokens)
            yield record
        lost_most = n_lost_lines > max(n_tokens, _MANY_LINES)
        self.findings.check_skipped(self.source.name, n_sequences, lost_most)

    def split(self) -> Iterator[TokenRecord]:
        """Records that are yet to be parsed. A blank line is one of its own."""
        lines = enumerate(self.source, 1)
        if self.one_line_each:
            return (TokenRecord(number, [line]) for number, line in lines)
        return blocks(self.source, lines, self.is_blank)

    @abstractmethod
    def parse(self, record: TokenRecord) -> None:
        """Fill in the tokens and labels from the record's lines, or raise `BadRecord`."""

    @abstractmethod
    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        """The record's lines with predicted labels in them."""

    def prepare_to_annotate(self, labels: Sequence[Any], confidences: bool) -> None:  # noqa: B027
        """Hear which labels may be written, and whether with confidences."""

    def opening(self) -> list[str]:
        """The lines to write before the first annotated record."""
        return []

    def closing(self) -> list[str]:
        """The lines to write after the last."""
        return []

    def metadata(self, record: TokenRecord) -> dict[str, Any]:
        """What else a record holds, such as its id, by name."""
        return {}

    @staticmethod
    def describe(schema: TokenSchema) -> dict[str, str]:
        """What was taken for the input, the label and so on, in words."""
        if not schema.columns:
            return {}
        return {"input": ", ".join(map(str, schema.columns)), "label": str(schema.label)}

    def place(self, record: TokenRecord, row: int = 0) -> str:
        return record.place or self.source.place(record.line_of(row))

    def is_blank(self, line: str) -> bool:
        return not line or line.isspace()

    def blocks_or_passages(self, lines: Iterator[tuple[int, str]]) -> Iterator[TokenRecord]:
        """A `split` for a format whose `parse` and `annotate` pass over blank lines."""
        if self.passage_lines:
            return passages(self.source, lines, self.is_blank, self.passage_lines)
        return blocks(self.source, lines, self.is_blank)

    def _find_starts(self, passage: TokenRecord) -> list[int]:
        rows, lines = passage.rows, passage.lines
        if not rows:
            return []
        after_gaps = (np.flatnonzero(np.diff(rows) > 1) + 1).tolist()
        return [0] + [
            token
            for token in after_gaps
            if any(map(self.is_blank, lines[rows[token - 1] + 1 : rows[token]]))
        ]


def blocks(
    source: Source, lines: Iterable[tuple[int, str]], is_blank: Callable[[str], bool]
) -> Iterator[TokenRecord]:
    """A record for each run of lines with text, and for each blank line."""
    start, block = 0, list[str]()
    for number, line in lines:
        if not line[:1].isalnum() and is_blank(line):
            if block:
                yield TokenRecord(start, block)
                block = []
            yield TokenRecord(number, [line])
        elif not block:
            start, block = number, [line]
        elif len(block) < MAX_SEQUENCE_TOKENS:
            block.append(line)
        else:
            raise too_long(source, start)
    if block:
        yield TokenRecord(start, block)


def passages(
    source: Source, lines: Iterator[tuple[int, str]], is_blank: Callable[[str], bool], size: int
) -> Iterator[TokenRecord]:
    """Records of `size` lines, or as many more as it takes to reach a blank one.

    They end sooner where the writer of a pipe may be waiting for an answer.
    """
    texts = map(itemgetter(1), lines)
    for number, first in lines:
        passage = TokenRecord(number, [first], starts=[])
        block = passage.lines
        if not source.interactive:
            block += islice(texts, min(size, MAX_SEQUENCE_TOKENS) - 1)
        start = len(block)  # of the last sequence
        while start and not is_blank(block[start - 1]):
            start -= 1
        while start < len(block) or not (len(block) >= size or source.has_paused()):
            if (line := next(texts, None)) is None:
                break
            block.append(line)
            if is_blank(line):
                start = len(block)
            elif len(block) - start > MAX_SEQUENCE_TOKENS:
                raise too_long(source, passage.line_of(start))
        yield passage


def as_tokens(inputs: list[list[Any]]) -> list[Any]:
    """Each row's raw token: one string, or a list of them if there are several inputs."""
    if len(inputs) == 1:
        return inputs[0]
    return list(map(list, zip(*inputs, strict=True)))


def split_words(text: str) -> list[str]:
    """`text.split()`, which stops one word past the limit on a sequence."""
    return text.split(maxsplit=MAX_SEQUENCE_TOKENS)


@lru_cache(_LABELS_REMEMBERED)
def _label_cell(label: str) -> str:
    return printable(label).strip(" ") or "_"


def _document_opened(record: TokenRecord) -> str | None:
    """A name for the document that a mark before the record's tokens opens, if there is one."""
    for line in record.lines[: record.rows[0]] if record.rows else record.lines:
        if line and _NEW_DOCUMENT.match(line):
            has_id = "=" in line  # which may come again with each sentence
            return line if has_id else f"line {record.line}"
    return None
