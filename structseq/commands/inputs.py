"""The files and models that the commands read."""

import argparse
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from structseq._util.errors import InputError
from structseq.formats.io.source import Source, open_source


def expand_patterns(names: list[str]) -> list[str]:
    """The files for some names. One such as `parts/*.conll` stands for its matches, sorted."""
    paths = []
    for name in names:
        if os.path.lexists(name) or glob.escape(name) == name:
            paths.append(name)
        elif matches := sorted(glob.glob(name, recursive=True)):
            paths += matches
        else:
            raise InputError(f"no file matches {name}. Check the pattern.")
    if paths.count("-") > 1:
        raise InputError("standard input can be read only once")
    return paths


@contextmanager
def open_data(path: str, args: argparse.Namespace, answering: bool = False) -> Iterator[Source]:
    """Open a file, or standard input for "-". A folder is a source without lines.

    With `answering`, the command writes as it reads, so the writer of a pipe may wait for it.
    """
    if os.path.isdir(path):
        yield Source([], path, path)
        return
    with open_source(None if path == "-" else path, args.encoding) as source:
        source.interactive = answering and source.pipe is not None
        yield source


def load_model(path: str, method: str | None = None, whole: bool = False) -> Any:
    """A saved model. `method` is "predict" if it must be a tagger, "rank" if a predictor.

    A tagger comes as `runtime.load` gives it, which is far quicker, unless it is wanted `whole`.
    """
    from structseq import catalog, runtime, storage

    record = storage.read(path)
    fitted = None if whole else runtime.fitted_part(record)
    model, kind = catalog.build(fitted or record, path), record.kind
    if not hasattr(model, "classes_") and not hasattr(model, "symbols_"):
        raise InputError(f"{path} holds an untrained {kind}. Save one after fit.")
    if method and not hasattr(model, method):
        other = "tag" if method == "rank" else "predict"
        raise InputError(f"{path} holds a trained {kind}, which goes with `structseq {other}`")
    return model


def as_model_values(sequences: list[list[Any]], known: Any) -> list[list[Any]]:
    """Labels or symbols as the model has them: a file cannot tell 1 from "1"."""
    by_text = {str(value): value for value in known if isinstance(value, str | int)}
    by_text |= {value: value for value in known if isinstance(value, str)}
    known = set(known)

    def convert(value: Any) -> Any:
        if isinstance(value, set):
            return set(map(convert, value))
        return value if value is None or value in known else by_text.get(str(value), value)

    return [list(map(convert, sequence)) for sequence in sequences]
