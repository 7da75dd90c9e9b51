"""The options that say how a file is to be read."""

import argparse
import re

from structseq.formats.tokens.base import Column, Options


def add_file_options(
    parser: argparse.ArgumentParser, formats: list[str], labels: bool = True
) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    add("--format", choices=formats, type=str.lower, help="by default, recognised from the file")
    add("--encoding", metavar="E", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--skip-bad", action="store_true", help="leave out faulty records, and count them")
    add(
        "--columns",
        type=lambda text: list(map(_column, text.split(","))),
        metavar="A,B",
        help="the input columns: numbers from 0, names in a header or CoNLL-U, or JSON keys",
    )
    add("--separator", metavar="S", help="between columns: tab, space, or one character")
    add("--sequence", type=_column, metavar="C", help="the column that groups rows")
    if labels:
        add("--label", type=_column, metavar="C", help="the labels' column; also misc.KEY or A+B")
        add(
            "--label-names",
            type=lambda text: [name.strip() for name in text.split(",")],
            metavar="A,B",
            help="names for the labels 0, 1, 2 and so on",
        )


def reading_options(args: argparse.Namespace) -> Options:
    """What the command line says about a file of labelled tokens."""
    return Options(
        format=args.format,
        columns=args.columns,
        label=args.label,
        separator=args.separator,
        sequence=args.sequence,
        label_names=args.label_names,
    )


def _column(text: str) -> Column:
    return int(text) if re.fullmatch(r"-?[0-9]+", text.strip()) else text.strip()
