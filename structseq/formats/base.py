"""What the formats of labelled sequences share: a file is a stream of records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any, ClassVar, TypeVar

from structseq._util.errors import FormatError
from structseq.formats.source import Source

MAX_SEQUENCE_TOKENS = 2_000_000

DOCUMENT_MARK = "-DOCSTART-"

HEAD_ROWS = 300
_HEAD_LINES = 10_000
_HEAD_CHARACTERS = 1_000_000
_HEAD_LINE_CHARACTERS = 1_000_000

Column = int | str
Item = TypeVar("Item")


@dataclass
class Record:
    """Some lines of a file and the sequence in them. Separators and comments have no tokens."""

    line: int
    lines: list[str]
    tokens: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)  # the index in `lines` of each token's row
    is_empty_sequence: bool = False

    def size(self) -> int:
        return max(len(self.tokens), len(self.lines))

    def add(self, row: int, token: Any, label: Any) -> None:
        self.rows.append(row)
        self.tokens.append(token)
        self.labels.append(label)


@dataclass
class Tagging:
    """Predicted labels; perhaps the probability of each, or their rank and joint probability."""

    labels: list[Any]
    confidences: list[float] | None = None
    rank: int | None = None
    probability: float | None = None


class BadRecord(Exception):
    """What is wrong with a record, and in which of its lines."""

    def __init__(self, problem: str, row: int = 0) -> None:
        self.problem, self.row = problem, row


class Format(ABC):
    """Reads, writes and annotates one format. `columns` are the inputs and `label` the output."""

    name: ClassVar[str]
    has_columns: ClassVar[bool] = False
    one_line_each: ClassVar[bool] = False  # otherwise, blank lines separate the sequences

    def __init__(self, columns: Sequence[Column] | None = None, label: Column | None = None):
        if not self.has_columns and (columns is not None or label is not None):
            raise ValueError(f"the {self.name} format has no columns to choose from")
        if columns is not None and (isinstance(columns, str | int) or not len(columns)):
            raise TypeError(f"columns must be a list of one or more columns, not {columns!r}")
        self.columns, self.label = columns, label

    @abstractmethod
    def parse(self, record: Record) -> None:
        """Fill in the tokens and labels from the record's lines, or raise `BadRecord`."""

    @abstractmethod
    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        """The lines of one sequence, or `BadRecord` if the format cannot hold it."""

    @abstractmethod
    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        """The record's lines with predicted labels in them."""

    def check_written(self) -> None:  # noqa: B027
        """Raise `BadRecord` if all that was rendered would together be read back differently."""

    def records(self, source: Source, skipped: list[str] | None = None) -> Iterator[Record]:
        """The whole file, record by record. Given `skipped`, faults go there and are not raised."""
        for record in self._split(source):
            try:
                if record.lines[0].strip():
                    self.parse(record)
                    if len(record.tokens) > MAX_SEQUENCE_TOKENS:
                        raise too_long(source, record.line)
            except BadRecord as fault:
                source.fault(record.line + fault.row, fault.problem, skipped)
            else:
                yield record

    def _split(self, source: Source) -> Iterator[Record]:
        number = 1
        for has_text, lines in groupby(source, lambda line: line != "" and not line.isspace()):
            if has_text and not self.one_line_each:
                block = list(islice(lines, MAX_SEQUENCE_TOKENS + 1))
                if len(block) > MAX_SEQUENCE_TOKENS:
                    raise too_long(source, number)
                yield Record(number, block)
                number += len(block)
            else:
                for line in lines:
                    yield Record(number, [line])
                    number += 1


def first_lines(source: Source) -> list[str]:
    """The start of a file, to judge its layout by. A very long line is cut short.

    Interactive input is read no further than its first sequence.
    """
    lines: list[str] = []
    n_rows, size = 0, 0
    for line in islice(source.peek(), _HEAD_LINES):
        lines.append(line[:_HEAD_LINE_CHARACTERS])
        if _is_row(line):
            n_rows += 1
            size += len(line)
        elif n_rows and source.interactive:
            break
        if n_rows == HEAD_ROWS or size > _HEAD_CHARACTERS:
            break
    return lines


def head(source: Source) -> list[str]:
    """The first lines that are neither blank nor the mark of a new document."""
    return list(filter(_is_row, first_lines(source)))


def _is_row(line: str) -> bool:
    text = line.lstrip()
    return bool(text) and not text.startswith(DOCUMENT_MARK)


def most(rows: Sequence[Item], test: Callable[[Item], object]) -> bool:
    """Whether at least half of the rows pass, so that a faulty row does not hide the layout."""
    return bool(rows) and 2 * sum(bool(test(row)) for row in rows) >= len(rows)


def pick(cells: Sequence[str], columns: Sequence[int]) -> str | list[str]:
    """A raw token: one string, or a list of them if there are several input columns."""
    return cells[columns[0]] if len(columns) == 1 else [cells[column] for column in columns]


def label_text(label: Any) -> str:
    """A label as the column formats write it."""
    if label is None or isinstance(label, set | frozenset):
        raise BadRecord(f"the label {label!r} needs a format with partial labels, such as jsonl")
    return str(label)


def rank_comment(tagging: Tagging) -> list[str]:
    """The line that goes before each of the n best labellings, as in CRF++."""
    return [] if tagging.rank is None else [f"# {tagging.rank} {tagging.probability:.6g}"]


def too_long(source: Source, line: int) -> FormatError:
    return source.error(
        line,
        f"the sequence that starts here is longer than the limit of {MAX_SEQUENCE_TOKENS:,} "
        "tokens. Split it into shorter sequences.",
    )
