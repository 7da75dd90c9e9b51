"""Making sure, before any work, that what is to be written destroys nothing."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from structseq._util.errors import InputError
from structseq._util.files import PathLike, is_stream

_START_BYTES = 1024


class Output(NamedTuple):
    """A kind of file that structseq writes, and the pattern by which such a file starts."""

    noun: str
    start: bytes


# The first member of the archive is its index.
MODEL = Output("a structseq model", rb"PK\x03\x04.{26}model\.json")
_PAGE = rb"\s*<!DOCTYPE html>.*default-src 'none'.*<title>"
MISTAKES = Output("a page of mistakes", _PAGE + b"Mistakes: ")
AUDIT = Output("the page of an audit", _PAGE + b"Audit: ")
PROCESS = Output("the page of a log", _PAGE + b"Process: ")


def check_destination(flag: str, out: PathLike, output: Output, inputs: Iterable[object]) -> None:
    """Refuse to replace anything but an earlier output of this kind, or an empty file.

    Among the `inputs`, "-" is standard input, and whatever is not a path is passed over.
    """
    path = Path(out)
    for name in inputs:
        if not isinstance(name, str | os.PathLike):
            continue
        # A missing input is reported here too, before any other is read.
        status = os.fstat(0) if name == "-" else os.stat(name)
        if path.exists() and os.path.samestat(path.stat(), status) and not path.is_char_device():
            raise InputError(f"{flag} would overwrite the input {out}. Choose another name.")
    if is_stream(path):
        return
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(
            f"cannot write {out}: {flag} must name a file in a folder that exists and is writable"
        )
    if path.exists():
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
        if start and not re.match(output.start, start, re.DOTALL):
            raise InputError(
                f"{flag} would overwrite {out}, which is not {output.noun}. "
                "Choose another name, or delete that file."
            )
