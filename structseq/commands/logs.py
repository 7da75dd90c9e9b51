"""The options for event logs, and opening a log as a model's training log was read."""

import argparse
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from fractions import Fraction
from typing import Any

from structseq.formats.events.columns import LogLayout
from structseq.formats.events.log import EventLog
from structseq.formats.events.reading import LOG_FORMATS, is_log, open_log
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import head

LOG_OPTIONS = ("symbol", "time", "time_format", "before", "after")


def add_log_options(parser: argparse.ArgumentParser, split: str) -> None:
    """`split` is "before" or "after": the side of a date from which the command takes cases."""
    add = parser.add_argument_group("event logs, whose cases --sequence names").add_argument
    add("--symbol", metavar="C", help="the column of the activity; A+B joins two")
    add("--time", metavar="C", help="the column of the time; DATE+TIME joins two")
    add("--time-format", metavar="F", help="day-first, month-first, or a pattern for strptime")
    add(
        f"--{split}",
        type=parse_split,
        metavar="WHEN",
        help=f"take only the cases that start {split} a date, or a share of the cases, as 2/3",
    )


def parse_split(text: str) -> float | datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    with suppress(ValueError, ZeroDivisionError):
        share = float(Fraction(text)) if "/" in text else float(text)
        if 0 < share < 1:
            return share
    raise argparse.ArgumentTypeError(
        f"write a share of the cases, as in 2/3 or 0.8, or a date, as in 2024-01-31, not {text!r}"
    )


def holds_log(source: Source, args: argparse.Namespace, model: Any) -> bool:
    """Whether a file is an event log. `model` is a predictor, its class, or None."""
    if args.format:
        return args.format in LOG_FORMATS
    options = LOG_OPTIONS if model is None else (*LOG_OPTIONS, "sequence", "columns")
    if any(getattr(args, option, None) is not None for option in options):
        return True
    if getattr(model, "input_", {}).get("format") in LOG_FORMATS:
        # Such a model can also be asked about activities that are typed on a line.
        words = " ".join(head(source)[:1]).split()
        return source.is_workbook or not set(words) <= set(map(str, model.symbols_))
    return is_log(source, args.separator)


def open_log_for(model: Any, source: Source, args: argparse.Namespace) -> EventLog:
    """The log as the options say, and otherwise as the fitted model remembers, if there is one."""
    given = LogLayout(args.sequence, args.symbol, args.time, args.columns, args.time_format)
    skipped: list[str] | None = [] if args.skip_bad else None
    return open_log(source, args.format, given, skipped, args.separator, _layout_of(model))


def remember(model: Any, log: EventLog) -> None:
    model.input_ = {"format": log.format, **asdict(log.layout)}


def _layout_of(model: Any) -> LogLayout | None:
    from structseq.predictors.attributes import NumberAttribute, TimeAttribute

    if remembered := dict(getattr(model, "input_", {})):
        del remembered["format"]
        return LogLayout(**remembered)
    # A model that was fitted in Python knows only the names of its attributes.
    attributes = getattr(model, "event_attributes_", [])
    if not attributes:
        return None
    times = [each.name for each in attributes if isinstance(each, TimeAttribute)]
    return LogLayout(
        time=times[0] if len(times) == 1 else None,
        columns=[each.name for each in attributes],
        numbers=[each.name for each in attributes if isinstance(each, NumberAttribute)],
    )
