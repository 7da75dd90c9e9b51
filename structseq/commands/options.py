"""The flags that several commands share, and the way from flags to the tasks' `Options`."""

import argparse
import re
from contextlib import suppress
from datetime import datetime
from fractions import Fraction

from structseq.schema import Column, TaskName
from structseq.tasks.options import Options
from structseq.tasks.registry import TASKS

TAGGING: tuple[TaskName, ...] = ("spans", "tokens")
PREDICTION: tuple[TaskName, ...] = ("symbols", "events")

_TOKENIZER = "words, compounds, whitespace, characters, or a regular expression for a token"


def options_of(args: argparse.Namespace) -> Options:
    names = Options.names_for(args.command)
    return Options(**{name: value for name, value in vars(args).items() if name in names})


def add_file_options(
    parser: argparse.ArgumentParser, tasks: tuple[TaskName, ...] = (), *more_formats: str
) -> None:
    """The flags for reading the files of these tasks, or by default of any."""
    formats = [name for task in tasks or TASKS for name in TASKS[task].formats]
    add = parser.add_argument_group("reading the file").add_argument
    add(
        "--format",
        choices=list(dict.fromkeys([*formats, *more_formats])),
        type=str.lower,
        help="by default, recognised from the file",
    )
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


def add_many_files(parser: argparse.ArgumentParser, help: str) -> None:
    """The data, and the flags by which there is a file out for each file in."""
    parser.add_argument("data", metavar="DATA", nargs="+", help=help)
    add = parser.add_argument_group("many files, such as 'texts/*.parquet'").add_argument
    add("--out", metavar="FOLDER", help="write there; a second run does only what is missing")
    add("--jobs", type=int, metavar="N", help="work in N processes; -1 is one a core")
    add("--scheduler", metavar="ADDRESS", help="work on a Dask cluster that sees the same files")


def add_label_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("labels").add_argument
    add("--label", type=_column, metavar="C", help="the labels' column; also misc.KEY or A+B")
    add(
        "--label-names",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="A,B",
        help="names for the labels 0, 1, 2 and so on",
    )
    add("--empty-label", metavar="LABEL", help="what an empty label stands for, such as O")
    add("--outside", metavar="LABEL", help="the label that marks no span, if it is not O")
    add("--map", metavar="A=X,B=X", help="rename or merge labels as they are read")


def add_text_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("raw text").add_argument
    add("--tokenizer", metavar="T", help=_TOKENIZER)
    add(
        "--offsets",
        metavar="UNIT",
        help="characters, utf-16 or bytes; or add crlf-as-one, inclusive or from-1 after a comma "
        "(default: settled from the whole file)",
    )
    add(
        "--unannotated",
        choices=("skip", "empty"),
        help="whether texts without spans were never looked at, or have none",
    )
    add("--annotator", metavar="KEY", help='the key that names who marked a text, or "file"')


def add_log_options(parser: argparse.ArgumentParser, split: str) -> None:
    """`split` is "before" or "after": the side of a date from which the command takes cases."""
    add = parser.add_argument_group("event logs, whose cases --sequence names").add_argument
    add("--symbol", metavar="C", help="the column of the activity; A+B joins two")
    add("--time", metavar="C", help="the column of the time; DATE+TIME joins two")
    add(
        "--time-format",
        metavar="F",
        help="day-first, month-first, year-first, or a pattern for strptime",
    )
    add("--time-zone", metavar="NAME", help="the zone of times that are written without one")
    add("--decimal", metavar="MARK", help="the decimal mark, . or , if no number shows it")
    add("--closed", metavar="C", help="the column that says whether a case has ended, or C=A,B")
    add("--ends", metavar="A,B", help="the activities with which a case can end")
    add("--as-of", metavar="TIME", help="when the log was exported (default: at its last event)")
    add("--outcome", metavar="C", help="the column of each case's outcome, which is then learnt")
    add(
        f"--{split}",
        type=_share_or_date,
        metavar="WHEN",
        help=f"take only the cases that start {split} a date, or a share of the cases, as 2/3",
    )


def add_options_for_any_data(parser: argparse.ArgumentParser, split: str) -> None:
    add_file_options(parser)
    add_label_options(parser)
    add_text_options(parser)
    add_log_options(parser, split)


def _column(text: str) -> Column:
    return int(text) if re.fullmatch(r"-?[0-9]+", text.strip()) else text.strip()


def _share_or_date(text: str) -> float | datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    with suppress(ValueError, ZeroDivisionError):
        share = float(Fraction(text)) if "/" in text else float(text)
        if 0 < share < 1:
            return share
    raise argparse.ArgumentTypeError(
        f"write a share of the cases, as in 2/3 or 0.8, or a date, as in 2024-01-31, not {text!r}"
    )
