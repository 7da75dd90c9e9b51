"""Reading and writing whole files of labelled sequences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from structseq._util.checks import check_choice
from structseq._util.errors import FormatError, InputError
from structseq._util.files import PathLike, atomic_write
from structseq._util.memory import seldom_collecting
from structseq.data.examples import Examples
from structseq.data.findings import BadRecord, Findings
from structseq.data.tags import FIELD_FORMATS
from structseq.formats.detect import label_checks
from structseq.formats.detect.tokens import detect_tokens
from structseq.formats.io.source import HEAD_ROWS, Source, open_source
from structseq.formats.options import ReadOptions
from structseq.formats.tokens.base import TokenRecord
from structseq.formats.tokens.registry import open_reader
from structseq.formats.tokens.stats import SAMPLE_TOKENS, LabelStats
from structseq.formats.tokens.tables import EMPTY_TOKEN
from structseq.formats.tokens.writers import WRITERS, Writer, table_rows
from structseq.schema import Column
from structseq.schema.tokens import TABLES, TokenSchema

Sequences = Iterable[Sequence[Any]]


@dataclass
class Labelled:
    """The sequences of a file. It unpacks as `X, y`.

    Attributes:
        skipped: A message for each record that `skip_bad` left out.
        warnings: What looks wrong, such as a stray label, or what had to be assumed.
        weights: A `sample_weight` for each sequence if the file gives any, and else None.
        groups: The document of each sequence if the file marks any, and else None.
    """

    X: list[list[Any]] = field(repr=False)
    y: list[list[Any]] = field(repr=False)
    format: str
    skipped: list[str]
    warnings: Sequence[str] = ()
    weights: list[float] | None = field(default=None, repr=False)
    groups: list[Any] | None = field(default=None, repr=False)

    def __iter__(self) -> Iterator[list[list[Any]]]:
        return iter((self.X, self.y))


class TokenFile:
    """One pass over a file. Iterating streams its sequences, and `stats` counts them.

    Args:
        like: The schema of a model, or of the file that was read first.
        checks_labels: Refuse labels that seem to be words, and inputs that give them away.
    """

    def __init__(
        self, source: Source, options: ReadOptions, like: TokenSchema | None, checks_labels: bool
    ) -> None:
        self.name = source.name
        self.findings = Findings(options.skip_bad)
        self.schema = detect_tokens(source, options, self.findings, like)
        self.stats = LabelStats()
        self._reader = open_reader(self.schema, source, self.findings)
        self._options = options
        self._checks_labels = checks_labels

    def __iter__(self) -> Iterator[TokenRecord]:
        stats, has_columns = self.stats, self.schema.format in (*TABLES, "inline")
        for record in self._reader:
            if record.is_sequence:
                was_judged = stats.n_tokens >= SAMPLE_TOKENS
                stats.add(record, self._reader.place, has_columns)
                if stats.n_tokens >= SAMPLE_TOKENS and not was_judged:
                    self._check_labels()
                yield record
        self._check_labels()
        if self.findings.counts[EMPTY_TOKEN] > max(stats.n_tokens / 4, 2):
            raise FormatError(
                f"{self.findings.first_place(EMPTY_TOKEN)}: this row has no token, like many "
                "others. Name the column of the tokens with --columns."
            )
        label_checks.refuse_empty_for_outside(self.schema, stats)
        for warning in label_checks.label_warnings(self.name, self.schema, stats):
            self.findings.warn(warning)

    def examples(self, records: list[TokenRecord]) -> Examples:
        """Some of its records, with whatever they have beside tokens and labels."""
        weights = groups = texts = places = None
        if any(record.weight is not None for record in records):
            weights = [1.0 if record.weight is None else record.weight for record in records]
        if any(record.document for record in records):
            groups = [record.document and f"{self.name}: {record.document}" for record in records]
        if self.schema.format in FIELD_FORMATS:
            texts = [record.text or "" for record in records]
            places = list(map(self._reader.place, records))
        X, y = [record.tokens for record in records], [record.labels for record in records]
        return Examples(X, y, weights, groups, places, texts)

    def _check_labels(self) -> None:
        if self._checks_labels:
            label_checks.refuse_misreading(self.name, self.schema, self.stats, self._options)
            if self._options.columns is None:
                label_checks.refuse_leak(self.name, self.schema, self.stats)


def read_labelled(
    path: Any,
    format: str | None = None,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
    columns: Sequence[Column] | None = None,
    label: Column | None = None,
    separator: str | None = None,
    sequence: Column | None = None,
    label_names: Sequence[str] | None = None,
    empty_label: str | None = None,
    outside: str | None = None,
    map: Mapping[str, str] | None = None,
) -> Labelled:
    """Read tokens and their labels. A token is a string, or a list of them for several columns.

    If the data can be read in two ways, `FormatError` names the argument that settles it. What
    only looks wrong gives a `DataWarning`.

    Args:
        path: A file, which may be gzipped; a pandas frame; or a list of records.
        format: "conll", "csv", "tsv", "xlsx", "parquet", "conllu", "references", "xml",
            "crfsuite", "jsonl", "json", "lists" or "inline". By default, recognised from the first
            rows.
        encoding: By default UTF-8, with or without a byte-order mark.
        skip_bad: Leave out faulty sequences and list them in `skipped`, rather than raise
            `FormatError`. If over a quarter are faulty, the file is still refused.
        columns, label: Which columns are the input and which the label: numbers from 0, names in
            a header or in CoNLL-U, or keys in JSON Lines. "misc.name" is a key inside a CoNLL-U
            cell, and "upos+feats" joins two columns. Of nested tags, the label is the "outer"
            one, the "inner" one or their "path".
        separator: Between a table's columns: "tab", "space" or one character.
        sequence: The column whose value groups a table's rows into sequences.
        label_names: Names for the labels 0, 1, 2 and so on.
        empty_label: What an empty label stands for, such as "O". By default it is not known.
        outside: The label that marks no span, if it is not "O".
        map: New names for labels, or for the types of chunk tags.
    """
    options = ReadOptions(
        format=format,
        encoding=encoding,
        skip_bad=skip_bad,
        columns=columns,
        label=label,
        separator=separator,
        sequence=sequence,
        label_names=label_names,
        empty_label=empty_label,
        outside=outside,
        map=map,
    )
    with open_source(path, encoding) as source, seldom_collecting():
        file = TokenFile(source, options, like=None, checks_labels=format is None)
        data: Any = file.examples(list(file))
    findings = file.findings
    findings.report()
    format = str(file.schema.format)
    return Labelled(
        data.X, data.y, format, findings.skipped, findings.messages(), data.weights, data.groups
    )


def write_labelled(path: PathLike, X: Sequences, y: Sequences, format: str) -> None:
    """Write UTF-8 that reads back the same, or raise `ValueError` and leave `path` as it was.

    The formats are "conll", "csv", "tsv", "conllu", "references", "xml", "crfsuite" and "jsonl".
    Only the last keeps integer labels apart from strings.
    """
    check_choice("format", format, WRITERS)
    writer, X, y = WRITERS[format], list(X), list(y)
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} sequences and y has {len(y)}")
    check = _TableCheck(format) if format in TABLES else None
    with atomic_write(path) as file:
        file.write(_as_text(writer.opening).encode())
        for number, (tokens, labels) in enumerate(zip(X, y, strict=True)):
            try:
                lines = _render(writer, tokens, labels, number + 1)
                if check:
                    check.add(table_rows(tokens, labels), lines, is_last=number == len(X) - 1)
            except BadRecord as fault:
                raise InputError(
                    f"sequence {number} cannot be written as {format}: {fault.problem}"
                ) from None
            if number == 0 and lines[0].startswith("\ufeff"):
                lines[0] = "\ufeff" + lines[0]  # a reader takes the first for a byte-order mark
            file.write(_as_text(lines).encode())
        file.write(_as_text(writer.closing).encode())


class _TableCheck:
    """A table's layout is judged from its first rows, so those are read back."""

    def __init__(self, format: str) -> None:
        self._options = ReadOptions(format=format)
        self._rows: list[list[str]] = []
        self._lines: list[str] = []

    def add(self, rows: list[list[str]], lines: list[str], is_last: bool) -> None:
        if len({len(cells) for cells in self._rows[:1] + rows}) > 1:
            raise BadRecord("its tokens differ in their number of columns")
        if len(self._rows) < HEAD_ROWS:
            self._rows += rows
            self._lines += lines
        if is_last and self._read_back() != self._rows:
            raise BadRecord("its spaces, quotes or first row would be read back as something else")

    def _read_back(self) -> list[list[str]]:
        try:
            return [
                [*token, label] if isinstance(token, list) else [token, label]
                for record in TokenFile(Source(self._lines, "the file"), self._options, None, False)
                for token, label in zip(record.tokens, record.labels, strict=True)
            ]
        except FormatError as error:
            raise BadRecord(f"it would not be read back: {error}") from None


def _render(writer: Writer, tokens: Sequence[Any], labels: Sequence[Any], number: int) -> list[str]:
    if isinstance(tokens, str) or isinstance(labels, str):
        raise BadRecord("X and y must hold a list for each sequence, not a string")
    if len(tokens) != len(labels):
        raise BadRecord(f"it has {len(tokens)} tokens and {len(labels)} labels")
    lines = writer.render(tokens, labels, number)
    if not any(lines):
        raise BadRecord("it is empty")
    if any(character in line for line in lines for character in "\n\r\0"):
        raise BadRecord("it holds a line break or a NUL character")
    return [*lines, *writer.after_each]


def _as_text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
