"""The sequences that a fitted predictor is asked about, from a file of symbols or an event log."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from structseq._util.errors import FormatError
from structseq._util.text import notify
from structseq.commands.inputs import as_model_values
from structseq.commands.logs import add_log_options, holds_log, open_log_for
from structseq.commands.options import add_file_options
from structseq.commands.output import report_skipped, report_warnings
from structseq.data.cases import Case, split_by_time
from structseq.data.symbols import END, Symbol
from structseq.formats.events.reading import LOG_FORMATS, is_table
from structseq.formats.io.source import Source
from structseq.formats.symbols.sequences import (
    SEQUENCE_FORMATS,
    recognise_sequences,
    stream_sequences,
)
from structseq.formats.tokens.base import HEAD_ROWS, head

_CASES_A_BATCH = 500


def add_sequence_options(parser: argparse.ArgumentParser) -> None:
    add_file_options(parser, [*SEQUENCE_FORMATS, *LOG_FORMATS], labels=False)
    add_log_options(parser, split="after")


def batches_of_cases(source: Source, args: argparse.Namespace, model: Any) -> Iterator[list[Case]]:
    """The file's sequences in order, with symbols as the model has them."""
    if holds_log(source, args, model):
        return log_batches(source, args, model)
    return symbol_batches(source, args, model)


def log_batches(source: Source, args: argparse.Namespace, model: Any) -> Iterator[list[Case]]:
    log = open_log_for(model, source, args)
    batches: Iterable[list[Case]] = log.batches()
    if args.after is not None:  # the cases must all be known before any can be placed
        _, later = split_by_time(log.cases(), args.after)
        starts = range(0, len(later), _CASES_A_BATCH)
        batches = (later[start : start + _CASES_A_BATCH] for start in starts)
    yield from _as_model_cases(batches, model)
    report_skipped(log.skipped)
    report_warnings(log.warnings)


def symbol_batches(source: Source, args: argparse.Namespace, model: Any) -> Iterator[list[Case]]:
    """A sequence is named by its number, from 1."""
    skipped: list[str] | None = [] if args.skip_bad else None
    sequences = stream_sequences(source, args.format or format_of_symbols(source, model), skipped)
    cases = (Case(symbols, name=str(number)) for number, symbols in enumerate(sequences, 1))
    yield from _as_model_cases(source.batches(cases, len), model)
    report_skipped(skipped)


def format_of_symbols(source: Source, model: Any) -> str:
    """The format of a file of symbols. A first line such as `2 2` may be a header, or not."""
    rows = head(source)
    known = set(map(str, getattr(model, "symbols_", ())))
    opens_with_symbols = bool(rows) and set(rows[0].split()) <= known
    if not opens_with_symbols and is_table(source):
        raise FormatError(
            f"{source.name} is a table. If a row is an event, name the columns of the case and "
            "the activity with --sequence and --symbol. If a line is a sequence of symbols "
            "between spaces, give --format=symbols."
        )
    format = recognise_sequences(rows)
    if format == "symbols" or not opens_with_symbols:
        return format
    if not _is_sound_spice(rows):
        return "symbols"
    # Both readings hold, so go by the model: only a SPiCe file gives integers for symbols.
    if isinstance(model.symbols_[0], str):
        notify(f"{source.name}: line 1 is taken for a sequence. If it is a header: --format=spice")
        return "symbols"
    notify(f"{source.name}: line 1 is taken for a header. If it is a sequence: --format=symbols")
    return "spice"


def as_json(symbol: Symbol) -> Any:
    """The end of a sequence is written as null."""
    return None if symbol is END else symbol


def _is_sound_spice(rows: list[str]) -> bool:
    """Whether the first rows of a file agree with its header."""
    try:
        (n_sequences, n_symbols), *sequences = ([*map(int, row.split())] for row in rows)
    except ValueError:
        return False
    is_whole = len(rows) < HEAD_ROWS
    if n_sequences < len(sequences) or (is_whole and n_sequences > len(sequences)):
        return False
    return all(
        length == len(symbols) and max(symbols, default=-1) < n_symbols
        for length, *symbols in sequences
    )


def _as_model_cases(batches: Iterable[list[Case]], model: Any) -> Iterator[list[Case]]:
    """A file whose symbols are mostly new was probably written or read in another way."""
    counts: Counter[Symbol] = Counter()
    for cases in batches:
        sequences = as_model_values([case.symbols for case in cases], model.symbols_)
        counts.update(chain.from_iterable(sequences))
        yield [replace(case, symbols=own) for case, own in zip(cases, sequences, strict=True)]
    known = set(model.symbols_)
    new = Counter({symbol: n for symbol, n in counts.items() if symbol not in known})
    if 2 * new.total() > counts.total():
        ((commonest, _),) = new.most_common(1)
        notify(
            f"Warning: the model has never seen {new.total():,} of the {counts.total():,} symbols, "
            f"such as {commonest!r:.40}. It knows {model.symbols_[0]!r:.40}, for example."
        )
