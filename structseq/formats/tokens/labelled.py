"""Reading whole files of labelled sequences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from structseq._util.errors import FormatError
from structseq._util.memory import seldom_collecting
from structseq.data.examples import Examples
from structseq.data.findings import Findings
from structseq.data.tags import FIELD_FORMATS
from structseq.formats.detect import label_checks
from structseq.formats.detect.tokens import detect_tokens
from structseq.formats.io.source import Source, open_source
from structseq.formats.options import ReadOptions
from structseq.formats.tokens.base import TokenRecord
from structseq.formats.tokens.registry import open_reader
from structseq.formats.tokens.stats import SAMPLE_TOKENS, LabelStats
from structseq.formats.tokens.tables import EMPTY_TOKEN
from structseq.schema import Column
from structseq.schema.tokens import TABLES, TokenSchema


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
