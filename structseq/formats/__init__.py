"""Readers and writers for files of labelled sequences and of symbol sequences."""

from structseq._util.errors import FormatError
from structseq.data.cases import Case
from structseq.data.time_splits import split_by_time
from structseq.formats.events.reading import read_event_log
from structseq.formats.spans.reading import Annotated, read_spans
from structseq.formats.symbols.rankings import (
    read_rankings,
    read_targets,
    write_rankings,
    write_targets,
)
from structseq.formats.symbols.sequences import read_sequences, read_spice, write_spice
from structseq.formats.tokens.labelled import Labelled, read_labelled
from structseq.formats.tokens.shortcuts import (
    read_conll,
    read_conllu,
    read_crfsuite,
    read_jsonl,
    read_references,
    write_conll,
    write_conllu,
    write_crfsuite,
    write_jsonl,
    write_references,
)
from structseq.formats.tokens.writers import write_labelled

__all__ = [
    "Annotated",
    "Case",
    "FormatError",
    "Labelled",
    "read_conll",
    "read_conllu",
    "read_crfsuite",
    "read_event_log",
    "read_jsonl",
    "read_labelled",
    "read_rankings",
    "read_references",
    "read_sequences",
    "read_spans",
    "read_spice",
    "read_targets",
    "split_by_time",
    "write_conll",
    "write_conllu",
    "write_crfsuite",
    "write_jsonl",
    "write_labelled",
    "write_rankings",
    "write_references",
    "write_spice",
    "write_targets",
]
