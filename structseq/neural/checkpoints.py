"""The state of a network's training, as named arrays in one sealed file."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from structseq._util.sealed import read_sealed, write_sealed
from structseq._util.text import notify


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """The file's name is its key, and so must be a digest of all that the arrays came from."""
    archive = io.BytesIO()
    np.savez(archive, **arrays)  # type: ignore[arg-type]
    write_sealed(path, path.name, archive.getbuffer())


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """None if the file is missing, damaged or another run's, and the work must be done again."""
    contents = read_sealed(path, path.name)
    if contents is None:
        if path.exists():
            notify(f"{path} is damaged, or belongs to another run. Its work is done again.")
        return None
    with np.load(io.BytesIO(contents), allow_pickle=False) as archive:
        return dict(archive)
