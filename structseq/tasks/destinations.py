"""Making sure that what is written destroys nothing."""

import os
from collections.abc import Iterable
from pathlib import Path

from structseq._util.errors import InputError
from structseq._util.files import PathLike, is_stream


def check_destination(out: PathLike, inputs: Iterable[object]) -> None:
    """Find now what would otherwise be found after training. An input of "-" is standard input."""
    path = Path(out)
    for name in inputs:
        if not isinstance(name, str | os.PathLike):
            continue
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
