"""The kinds of data that `check`, `train`, `tag` and `evaluate` take.

To add one, write a `Kind` in a module of its own and list it in `KINDS`. `structseq tag` imports
all of these modules, so they import estimators inside the methods that need them.
"""

import argparse
from typing import Any

from structseq._util.errors import InputError
from structseq.commands.kinds.base import Kind
from structseq.commands.kinds.events import Events
from structseq.commands.kinds.spans import TextSpans
from structseq.commands.kinds.symbols import Symbols
from structseq.commands.kinds.tokens import LabelledTokens
from structseq.commands.options import add_file_options
from structseq.formats.io.source import Source

# The first to recognise a file gets it, so the particular come before the general.
KINDS: list[type[Kind]] = [
    Events,
    TextSpans,
    Symbols,
    LabelledTokens,
]


def add_kind_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add the options for reading a file, and those that any kind has for this command."""
    formats = [name for kind in KINDS for name in kind.formats_for(command)]
    add_file_options(parser, list(dict.fromkeys(formats)))
    for kind in KINDS:
        kind.add_arguments(parser, command)


def choose_kind(source: Source, args: argparse.Namespace, model: Any) -> Kind:
    """The kind of this file. `model` is as in `Kind.recognises`."""
    for kind_class in KINDS:
        kind = kind_class(args)
        if kind.recognises(source, model):
            _refuse_other_options(kind, source, args)
            return kind
    raise InputError(f"{source.name} is a folder. Name a file in it.")


def _refuse_other_options(kind: Kind, source: Source, args: argparse.Namespace) -> None:
    for other in KINDS:
        for option in other.options:
            value = getattr(args, option, None)
            if value is not None and value is not False and option not in kind.options:
                raise InputError(
                    f"--{option.replace('_', '-')} is for {other.description}, and {source.name} "
                    f"is read as {kind.description}"
                )
