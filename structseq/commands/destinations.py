"""Making sure that what a command writes destroys nothing that it reads."""

import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from structseq._util.errors import InputError
from structseq._util.files import is_stream


def check_destination(out: str, inputs: Iterable[str | None]) -> None:
    """Find now what would otherwise be found after training. An input of "-" is standard input."""
    path = Path(out)
    for name in filter(None, inputs):
        # A missing input is reported here too, before any other is read.
        status = os.fstat(0) if name == "-" else os.stat(name)
        if path.exists() and os.path.samestat(path.stat(), status) and not path.is_char_device():
            raise InputError(f"--out would overwrite the input {out}. Choose another name.")
    if is_stream(path):
        return
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(
            f"cannot write {out}: --out must name a file in a folder that exists and is writable"
        )


def check_standard_output(inputs: Iterable[str | None]) -> None:
    """Refuse `tag FILE >> FILE`, which would read its own output until the disk is full."""
    try:
        output = os.fstat(sys.stdout.fileno())
    except (OSError, ValueError):  # not a file at all, as in a notebook
        return
    if not stat.S_ISREG(output.st_mode):
        return
    for name in filter(None, inputs):
        status = os.fstat(0) if name == "-" else os.stat(name)
        if os.path.samestat(output, status):
            what = "standard input" if name == "-" else name
            raise InputError(f"the output goes to the same file as {what}. Write to another file.")
