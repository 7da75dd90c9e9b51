"""Reading a file so that a saved tagger gets the kind of token it was trained on."""

import argparse
from itertools import islice
from typing import Any

from structseq._util.errors import FormatError
from structseq.formats.base import Format, Record, Tagging, head, most
from structseq.formats.conll import Conll, count_columns, split_on_blanks
from structseq.formats.recognition import make_format, recognise
from structseq.formats.references import References
from structseq.formats.source import Source
from structseq.formats.text import PlainText

Layout = dict[str, Any]


def layout_of(reader: Format) -> Layout:
    """What a model remembers of its training file, as `input_`."""
    if isinstance(reader, Conll):
        return _conll_layout(reader.inputs, reader.output, reader.width)
    return {"format": reader.name, "columns": reader.columns, "label": reader.label}


def choose_reader(model: Any, source: Source, args: argparse.Namespace, labelled: bool) -> Format:
    """The reader for this file and model. With `labelled`, the file must have labels."""
    extractor = model.extraction
    n_inputs = getattr(extractor, "n_columns", 1)
    trained = model.input_layout or {"format": None}
    conll = trained
    if trained["format"] != "conll":
        conll = _conll_layout(list(range(n_inputs)), n_inputs, n_inputs + 1)

    if (name := args.format) is None:
        name = recognise(rows := _first_rows(source, conll["width"]))
        if name in ("conll", "crfsuite") and trained["format"] in ("conll", "crfsuite"):
            name = trained["format"]
        if name == "conll" and extractor is None and trained["format"] != "conll":
            name = "crfsuite"
        may_be_text = name == "conll" and n_inputs == 1 and not labelled and not args.columns
        if may_be_text and not _are_columns(rows, conll["width"], model.classes_):
            name = "text"

    if name not in ("jsonl", trained["format"]) and (name == "crfsuite") != (extractor is None):
        takes = "attributes (crfsuite or jsonl)" if extractor is None else "raw tokens"
        raise FormatError(
            f"{source.name} reads as {name}, and the model takes {takes}. "
            "If that is the wrong format, give --format."
        )
    if name in ("text", "references") and n_inputs > 1:
        raise FormatError(f"{source.name} has words alone, and the model takes {n_inputs} columns")
    if name == "text":
        kinds = trained["format"], type(extractor).__name__
        return (
            _PlainReferences() if {"references", "ReferenceAttributes"} & {*kinds} else PlainText()
        )
    if name == "conll":
        if args.columns is None and args.label is None:
            return _conll_reader(source, conll, labelled)
        return Conll(args.columns, args.label, labelled or args.label is not None)
    same = trained if trained["format"] == name else {}
    label = same.get("label") if args.label is None else args.label
    return make_format(name, args.columns or same.get("columns"), label)


class _PlainReferences(PlainText):
    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        return References().annotate(record, tagging)


def _conll_layout(columns: list[int], label: int | None, width: int) -> Layout:
    return {"format": "conll", "columns": columns, "label": label, "width": width}


def _first_rows(source: Source, width: int) -> list[str]:
    """From a pipe, one line if that is a whole sequence: the next may await its answer."""
    if source.interactive:
        for line in filter(str.strip, islice(source.peek(), 1)):
            is_row = "\t" in line or line.startswith(("#", "-DOCSTART-"))
            if recognise([line]) in ("jsonl", "references") or (
                len(line.split()) > width and not is_row
            ):
                return [line]
    return head(source)


def _are_columns(rows: list[str], width: int, labels: Any) -> bool:
    """Whether rows are tokens, with or without their labels, rather than sentences."""
    known = set(map(str, labels))

    def fits(cells: list[str]) -> bool:
        has_label = len(cells) <= width + 1 and not known.isdisjoint(cells[1:])
        return has_label or len(cells) in (1, width - 1)

    n_fitting = sum(map(fits, map(split_on_blanks, rows)))
    return 3 * n_fitting > 2 * len(rows) or most(rows, lambda row: "\t" in row.strip())


def _conll_reader(source: Source, trained: Layout, labelled: bool) -> Conll:
    """For the training file's columns, the same without the label, or the inputs alone."""
    columns, label, width = trained["columns"], trained["label"], trained["width"]
    found = count_columns(rows) if (rows := head(source)) else width
    if found == width:
        return Conll(columns, label)
    if found == width - 1 and not labelled:
        return Conll([column - (column > label) for column in columns], labelled=False)
    if found == len(columns) and not labelled:
        return Conll(labelled=False)
    without = "" if labelled else f" or {width - 1} without"
    raise FormatError(
        f"{source.name} has {found} column(s), and the model expects {width} with the label"
        f"{without}. Choose them with --columns and --label."
    )
