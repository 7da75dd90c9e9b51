"""Files of symbol sequences, one a line.

In the "spice" format, that of the SPiCe and PAutomaC competitions, symbols are integers from 0,
each line opens with its length, and a header gives the numbers of sequences and of symbols. In the
"symbols" format, a line is just its symbols, which are strings.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from numbers import Integral
from typing import Any

from structseq._util.checks import check_choice, check_integer
from structseq._util.errors import InputError
from structseq._util.files import PathLike, atomic_write
from structseq._util.memory import seldom_collecting
from structseq.data.cases import is_symbol_type
from structseq.data.findings import Findings
from structseq.formats.io.json_values import json_values
from structseq.formats.io.source import (
    MAX_SEQUENCE_TOKENS,
    Source,
    first_lines,
    head,
    most,
    open_source,
    too_long,
)

SEQUENCE_FORMATS = ("spice", "symbols")
_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}")
_WHOLE_NUMBERS = re.compile(r"\s*+(?:[0-9]{1,18}+(?:\s++|$))*+")


def read_sequences(
    path: PathLike,
    format: str | None = None,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> list[list[Any]]:
    """Read sequences of symbols, for training or as prefixes.

    Args:
        format: "spice" or "symbols". By default "spice" if most lines open with their length. In
            "symbols", a blank line is an empty sequence, unless only blank lines follow it or the
            file is double-spaced.
        encoding: By default UTF-8, with or without a byte-order mark.
        skip_bad: Leave out faulty lines with a warning, rather than raise `FormatError`.
    """
    with open_source(path, encoding) as source, seldom_collecting():
        format = format or recognise_sequences(head(source))
        findings = Findings(skip_bad)
        sequences = list(stream_sequences(source, format, findings))
    findings.check_skipped(source.name, len(sequences))
    findings.report()
    return sequences


def read_spice(path: PathLike, **options: Any) -> list[list[int]]:
    """Read a SPiCe training or prefix file. The options are those of `read_sequences`."""
    return read_sequences(path, "spice", **options)


def write_spice(
    path: PathLike, sequences: Iterable[Iterable[int]], n_symbols: int | None = None
) -> None:
    """Write a SPiCe training or prefix file. `n_symbols` defaults to the largest symbol plus 1."""
    rows = [list(sequence) for sequence in sequences]
    for number, row in enumerate(rows):
        for symbol in row:
            if isinstance(symbol, bool) or not isinstance(symbol, Integral) or symbol < 0:
                raise InputError(
                    f"sequence {number} holds {symbol!r}, and SPiCe's symbols are integers from 0"
                )
    needed = 1 + max((max(row) for row in rows if row), default=-1)
    n_symbols = needed if n_symbols is None else n_symbols
    check_integer("n_symbols", n_symbols, low=needed)
    with atomic_write(path) as file:
        file.write(f"{len(rows)} {n_symbols}\n".encode())
        for row in rows:
            file.write(" ".join(map(str, [len(row), *row])).encode() + b"\n")


def recognise_sequences(rows: list[str]) -> str:
    has_header = bool(rows) and len(rows[0].split()) == 2 and _WHOLE_NUMBERS.fullmatch(rows[0])
    if has_header and most(rows[1:], _states_its_length):
        return "spice"
    # Lines that all state their length have lost their header, which the reader will say.
    return "spice" if len(rows) > 2 and all(map(_states_its_length, rows)) else "symbols"


def stream_sequences(
    source: Source, format: str, findings: Findings, are_prefixes: bool = False
) -> Iterator[list[Any]]:
    """The sequences one by one. Among prefixes, a blank line at the end is an empty one too."""
    check_choice("format", format, SEQUENCE_FORMATS)
    if source.is_typed:
        return _listed(source, findings)
    return _spice(source, findings) if format == "spice" else _symbols(source, are_prefixes)


def _listed(source: Source, findings: Findings) -> Iterator[list[Any]]:
    """Lists in Python, or the one column of lists that a frame or some records have."""
    for place, record in json_values(source, findings):
        lists = [value for value in record.values() if isinstance(value, list)]
        if len(lists) == 1 and all(is_symbol_type(type(symbol)) for symbol in lists[0]):
            yield lists[0]
        else:
            findings.fault(place, "this must hold one list, of strings or integers")


def _symbols(source: Source, are_prefixes: bool) -> Iterator[list[str]]:
    keeps_blanks = source.interactive or not _is_double_spaced(first_lines(source))
    n_blank = 0  # lines that count only if a sequence follows them
    for number, line in enumerate(source, 1):
        if (symbols := _split(source, number, line)) or (are_prefixes and keeps_blanks):
            while n_blank:
                yield []
                n_blank -= 1
            yield symbols
        elif keeps_blanks:
            n_blank += 1


def _is_double_spaced(lines: list[str]) -> bool:
    """Whether blank lines part nearly all of three sequences or more, as chance would not."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    n_parted = sum(later - earlier > 1 for earlier, later in pairwise(filled))
    return n_parted >= max(2, 0.9 * (len(filled) - 1))


def _spice(source: Source, findings: Findings) -> Iterator[list[int]]:
    rows = ((number, line) for number, line in enumerate(source, 1) if line.strip())
    first, header = next(rows, (1, ""))
    if len(header.split()) != 2 or not _WHOLE_NUMBERS.fullmatch(header):
        raise source.error(
            first,
            "a SPiCe file opens with two numbers: of sequences and of symbols. Add that line, or "
            "use --format=symbols if the lines do not open with their length.",
        )
    announced, found = int(header.split()[0]), 0
    for number, line in rows:
        found += 1
        length, *symbols = cells = _split(source, number, line)
        if not _WHOLE_NUMBERS.fullmatch(line):
            wrong = next(cell for cell in cells if not _WHOLE_NUMBER.fullmatch(cell))
            findings.fault(source.place(number), f"{wrong[:40]!r} is not a whole number from 0")
        elif int(length) != len(symbols):
            problem = f"the line states a length of {length} and has {len(symbols)} symbols"
            findings.fault(source.place(number), problem)
        else:
            yield list(map(int, symbols))
    if abs(announced - found) > 1:  # one of the competition's own files is off by one
        problem = f"the header announces {announced:,} sequences and the file has {found:,}"
        findings.fault(source.place(first), problem)


def _split(source: Source, number: int, line: str) -> list[str]:
    cells = line.split(maxsplit=MAX_SEQUENCE_TOKENS)
    if len(cells) > MAX_SEQUENCE_TOKENS:
        raise too_long(source, number)
    return cells


def _states_its_length(row: str) -> bool:
    length, *symbols = row.split()
    return length == str(len(symbols)) and bool(_WHOLE_NUMBERS.fullmatch(row))
