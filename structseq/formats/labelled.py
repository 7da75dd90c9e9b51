"""Reading and writing whole files of labelled sequences."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from structseq._util.files import PathLike, atomic_write
from structseq.formats.base import BadRecord, Column, Format, head
from structseq.formats.recognition import make_format, recognise
from structseq.formats.source import Source, open_source

Sequences = Iterable[Sequence[Any]]


@dataclass
class Labelled:
    """The sequences of a file. It unpacks as `X, y`.

    `skipped` has a message for each record that `skip_bad` left out.
    """

    X: list[list[Any]] = field(repr=False)
    y: list[list[Any]] = field(repr=False)
    format: str
    skipped: list[str]

    def __iter__(self) -> Iterator[list[list[Any]]]:
        return iter((self.X, self.y))


def read_labelled(
    path: PathLike,
    format: str | None = None,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
    columns: Sequence[Column] | None = None,
    label: Column | None = None,
) -> Labelled:
    """Read tokens and their labels. A token is a string, or a list of them for several columns.

    Args:
        format: "conll", "conllu", "references", "crfsuite" or "jsonl". By default, recognised from
            the first rows.
        encoding: By default UTF-8, with or without a byte-order mark.
        skip_bad: Leave out faulty sequences and list them in `skipped`, rather than raise
            `FormatError`.
        columns, label: Which columns are the input and which the label: numbers from 0 in CoNLL,
            names such as "lemma" in CoNLL-U, keys in JSON Lines.
    """
    with open_source(path, encoding) as source:
        reader = make_format(format or recognise(head(source)), columns, label)
        return collect(reader, source, skip_bad)


def write_labelled(path: PathLike, X: Sequences, y: Sequences, format: str) -> None:
    """Write UTF-8 that reads back the same, or raise `ValueError` and leave `path` as it was.

    Only "jsonl" keeps integer labels apart from strings.
    """
    writer = make_format(format, None, None)
    X, y = list(X), list(y)
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} sequences and y has {len(y)}")
    with atomic_write(path) as file:
        for number, (tokens, labels) in enumerate(zip(X, y, strict=True)):
            try:
                text = _render(writer, tokens, labels)
                if number == len(X) - 1:
                    writer.check_written()
            except BadRecord as fault:
                raise ValueError(
                    f"sequence {number} cannot be written as {format}: {fault.problem}"
                ) from None
            # A reader takes the first U+FEFF for a byte-order mark, so it needs one before it.
            file.write(text.encode("utf-8-sig" if not number and text[0] == "\ufeff" else "utf-8"))


def collect(reader: Format, source: Source, skip_bad: bool) -> Labelled:
    data = Labelled([], [], reader.name, [])
    for record in reader.records(source, data.skipped if skip_bad else None):
        if record.tokens or record.is_empty_sequence:
            data.X.append(record.tokens)
            data.y.append(record.labels)
    return data


def _render(writer: Format, tokens: Sequence[Any], labels: Sequence[Any]) -> str:
    if isinstance(tokens, str) or isinstance(labels, str):
        raise BadRecord("X and y must hold a list for each sequence, not a string")
    if len(tokens) != len(labels):
        raise BadRecord(f"it has {len(tokens)} tokens and {len(labels)} labels")
    lines = writer.render(tokens, labels)
    if not any(lines):
        raise BadRecord("it is empty")
    if any(character in line for line in lines for character in "\n\r\0"):
        raise BadRecord("it holds a line break or a NUL character")
    return "\n".join(lines) + ("\n" if writer.one_line_each else "\n\n")
