"""What the formats of labelled sequences share: a file is a stream of records."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from operator import itemgetter
from typing import Any, ClassVar, TypeVar

import numpy as np

from structseq._util.errors import FormatError, InputError, InputTypeError
from structseq.data.findings import BadRecord
from structseq.formats.io.source import Source

MAX_SEQUENCE_TOKENS = 2_000_000
DOCUMENT_MARK = "-DOCSTART-"
HEAD_ROWS = 300

_HEAD_LINES = 10_000
_HEAD_CHARACTERS = 1_000_000
_TWO_NUMBERS = re.compile(r"\s*[0-9]+\s+[0-9]+\s*")
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_IGNORED_INDEX = -100  # what PyTorch and Hugging Face write for an unlabelled token

Column = int | str
Layout = dict[str, Any]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Options:
    """What the user has said about a file. None is "judge it from the file"."""

    format: str | None = None
    columns: Sequence[Column] | None = None
    label: Column | None = None
    separator: str | None = None
    sequence: Column | None = None
    label_names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name, items in ("columns", self.columns), ("label_names", self.label_names):
            if items is not None and (isinstance(items, str | int) or not len(items)):
                raise InputTypeError(f"{name} must be a list of one or more, not {items!r}")
        names = self.label_names
        if names is not None and ("" in names or len(set(names)) < len(names)):
            raise InputError(f"the names of labels must differ, and none may be empty: {names!r}")


@dataclass(slots=True)
class Record:
    """Some lines of a file and the sequence in them. Separators and comments have no tokens.

    A *passage* is a record of many sequences, with the blank lines between them.
    """

    line: int
    lines: list[str]
    tokens: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)  # the index in `lines` of each token's row
    weight: float | None = None
    is_empty_sequence: bool = False
    irregular: Sequence[int] = ()  # the tokens whose rows are not simply cells and separators
    starts: list[int] | None = None  # in a passage, the first token of each sequence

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
        return self.line + row + sum(line.count("\n") for line in self.lines[:row])


@dataclass
class Tagging:
    """Predicted labels; perhaps the probability of each, or their rank and joint probability."""

    labels: list[Any]
    confidences: list[float] | None = None
    rank: int | None = None
    probability: float | None = None


class Format(ABC):
    """Reads, writes and annotates one format. To read, call `open` and then `records`.

    Attributes:
        takes: The fields of `Options` that it heeds, beside `format` and `label_names`.
        one_line_each: A sequence is a line. Otherwise, blank lines separate sequences.
        passage_lines: If set, a format that can will read passages of about so many lines, which
            is quicker. A fault then spoils a whole passage.
        labelled: Whether the caller needs labels. If not, the file may lack them.
        warnings: What was assumed about the file, and may be wrong.
    """

    name: str
    takes: ClassVar[tuple[str, ...]] = ()
    one_line_each: ClassVar[bool] = False

    def __init__(self, options: Options, labelled: bool = True) -> None:
        for option in ("columns", "label", "separator", "sequence"):
            if getattr(options, option) is not None and option not in self.takes:
                raise InputError(
                    f"--{option} does not apply to the {self.name} format. "
                    "If that is the wrong format, give --format."
                )
        self.options = options
        self.labelled = labelled
        self.warnings: list[str] = []
        self.n_skipped_lines = 0
        self.passage_lines = 0

    def open(self, source: Source) -> None:  # noqa: B027
        """Judge the layout from the first lines."""

    @abstractmethod
    def parse(self, record: Record) -> None:
        """Fill in the tokens and labels from the record's lines, or raise `BadRecord`."""

    @abstractmethod
    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        """The lines of one sequence, or `BadRecord` if the format cannot hold it."""

    @abstractmethod
    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        """The record's lines with predicted labels in them."""

    def opening(self) -> list[str]:
        """The lines to write before the first sequence."""
        return []

    def closing(self) -> list[str]:
        """The lines to write after the last sequence."""
        return []

    def prepare_to_annotate(self, labels: Sequence[Any], confidences: bool) -> None:  # noqa: B027
        """Hear which labels may be written, and whether with confidences."""

    def check_written(self) -> None:  # noqa: B027
        """Raise `BadRecord` if all that was rendered would together be read back differently."""

    def describe(self) -> dict[str, str]:
        """What was taken for the input, the label and so on, in words."""
        return {}

    def layout(self) -> Layout:
        """What a model remembers of its training file, as `input_`."""
        return {"format": self.name, "columns": None, "label": self.options.label}

    def records(self, source: Source, skipped: list[str] | None = None) -> Iterator[Record]:
        """The whole file, record by record. Given `skipped`, faults go there and are not raised."""
        for record in self.split(source):
            try:
                self.parse(record)
                if self.options.label_names:
                    _name_labels(record, self.options.label_names)
            except BadRecord as fault:
                source.fault(record.line_of(fault.row), fault.problem, skipped)
                self.n_skipped_lines += len(record.lines)
                continue
            if record.starts is not None:
                record.starts = self._find_starts(record)
            elif len(record.tokens) > MAX_SEQUENCE_TOKENS:
                raise too_long(source, record.line)
            yield record

    def split(self, source: Source) -> Iterator[Record]:
        """Records that are yet to be parsed. A blank line is one of its own."""
        lines = enumerate(source, 1)
        if self.one_line_each:
            return (Record(number, [line]) for number, line in lines)
        return blocks(source, lines, self.is_blank)

    def is_blank(self, line: str) -> bool:
        return not line or line.isspace()

    def blocks_or_passages(
        self, source: Source, lines: Iterator[tuple[int, str]]
    ) -> Iterator[Record]:
        """A `split` for a format whose `parse` and `annotate` pass over blank lines."""
        if self.passage_lines:
            return passages(source, lines, self.is_blank, self.passage_lines)
        return blocks(source, lines, self.is_blank)

    def _find_starts(self, passage: Record) -> list[int]:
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
) -> Iterator[Record]:
    """A record for each run of lines with text, and for each blank line."""
    start, block = 0, list[str]()
    for number, line in lines:
        if is_blank(line):
            if block:
                yield Record(start, block)
                block = []
            yield Record(number, [line])
        elif not block:
            start, block = number, [line]
        elif len(block) < MAX_SEQUENCE_TOKENS:
            block.append(line)
        else:
            raise too_long(source, start)
    if block:
        yield Record(start, block)


def passages(
    source: Source, lines: Iterator[tuple[int, str]], is_blank: Callable[[str], bool], size: int
) -> Iterator[Record]:
    """Records of `size` lines, or as many more as it takes to reach a blank one.

    They end sooner where the writer of a pipe may be waiting for an answer.
    """
    texts = map(itemgetter(1), lines)
    for number, first in lines:
        passage = Record(number, [first], starts=[])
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


def first_lines(source: Source) -> list[str]:
    """The start of a file, to judge its layout by. A very long line is cut short.

    If the writer of a pipe is waiting for an answer, it ends with the first sequence.
    """
    lines: list[str] = []
    n_rows, size = 0, 0
    for line in islice(source.peek(), _HEAD_LINES):
        line = line[:_HEAD_CHARACTERS]
        lines.append(line)
        if _is_row(line):
            n_rows += 1
            size += len(line)
        if n_rows == HEAD_ROWS or size >= _HEAD_CHARACTERS:
            break
        if source.interactive and _may_end_sequence(line, n_rows) and source.is_waiting():
            break
    return lines


def head(source: Source) -> list[str]:
    """The first lines that are neither blank nor the mark of a new document."""
    return list(filter(_is_row, first_lines(source)))


def most(rows: Sequence[Item], test: Callable[[Item], object]) -> bool:
    """Whether at least half of the rows pass, so that a faulty row does not hide the layout."""
    return bool(rows) and 2 * sum(bool(test(row)) for row in rows) >= len(rows)


def pick(cells: Sequence[str], columns: Sequence[int]) -> str | list[str]:
    """A raw token: one string, or a list of them if there are several input columns."""
    return cells[columns[0]] if len(columns) == 1 else [cells[column] for column in columns]


def split_words(text: str) -> list[str]:
    """`text.split()`, which stops one word past the limit on a sequence."""
    return text.split(maxsplit=MAX_SEQUENCE_TOKENS)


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


def _is_row(line: str) -> bool:
    text = line.lstrip()
    return bool(text) and not text.startswith(DOCUMENT_MARK)


def _may_end_sequence(line: str, n_rows: int) -> bool:
    """Whether this line is the blank one after some rows, or could be a sequence by itself."""
    if not line.strip():
        return n_rows > 0
    if n_rows == 1 and _TWO_NUMBERS.fullmatch(line):  # perhaps the header of a SPiCe file
        return False
    if "\t" in line or line.startswith(("#", DOCUMENT_MARK, "<?")):
        return False
    return line.startswith("{") or " " in line.strip()


def _name_labels(record: Record, names: Sequence[str]) -> None:
    def named(label: Any, position: int) -> Any:
        if isinstance(label, set):
            return {named(each, position) for each in label}
        if label is None or not _INTEGER.fullmatch(str(label)):
            return label
        if int(label) == _IGNORED_INDEX:
            return None
        if not 0 <= int(label) < len(names):
            problem = f"the label {label} has no name: --label-names gives 0 to {len(names) - 1}"
            raise BadRecord(problem, record.row_of(position))
        return names[int(label)]

    record.labels = [named(label, position) for position, label in enumerate(record.labels)]
