"""The user's mistakes. The command reports these in a line; any other error keeps its traceback.

A message writes an option as a flag, with any value after `=`. Each caller reads its own spelling:

    written            in the command     in Python          in an experiment file
    --label            --label            label=             label
    --format=conll     --format=conll     format='conll'     format: conll
    --skip-bad=True    --skip-bad         skip_bad=True      skip_bad: true
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

_OPTION = re.compile(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)(?:=('[^']*'|\S*\w))?")
Style = Literal["flags", "keywords", "keys"]

_style = ContextVar[Style]("style", default="keywords")
_collected = ContextVar[list[str] | None]("collected", default=None)


class UserError(Exception):
    """Something that the user can mend. The message says where it is, and what to do."""

    def __str__(self) -> str:
        return spell_options(super().__str__())


class InputError(UserError, ValueError):
    """A bad argument, or data that cannot be used."""


class InputTypeError(UserError, TypeError):
    """An argument, or a value in the data, of the wrong type."""


class FormatError(InputError):
    """A file breaks its format's rules. The message names the file and the line."""


class MissingExtraError(UserError, ImportError):
    """The work needs a library that comes with one of structseq's extras."""


class DataWarning(UserWarning):
    """Something in the data looks wrong, or was treated by a rule that the user should know."""


def warn_of_data(message: str) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(spell_options(message), DataWarning, stacklevel=2)
    else:
        collected.append(message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Keep this thread's warnings of data, for a worker to send back. Other threads' go on."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def current_style() -> Style:
    return _style.get()


@contextmanager
def spelling(style: Style) -> Iterator[None]:
    """Inside this block, messages name a command's flags, Python's keywords or a file's keys."""
    token = _style.set(style)
    try:
        yield
    finally:
        _style.reset(token)


def spell_options(message: str) -> str:
    """The message, with its options as the caller would type them."""
    spellers = {"flags": _as_flag, "keywords": _as_keyword, "keys": _as_key}
    return _OPTION.sub(spellers[_style.get()], message)


def _as_flag(option: re.Match[str]) -> str:
    name, value = option.groups()
    return f"--{name}" if value in (None, "True") else f"--{name} {value}"


def _as_key(option: re.Match[str]) -> str:
    name, value = option[1].replace("-", "_"), option[2]
    return name if value is None else f"{name}: {'true' if value == 'True' else value}"


def _as_keyword(option: re.Match[str]) -> str:
    name, value = option[1].replace("-", "_"), option[2] or ""
    is_literal = value in ("", "True") or value.isdigit() or value.startswith("'")
    return f"{name}={value if is_literal else repr(value)}"
