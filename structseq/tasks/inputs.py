"""The data and the models that the tasks are given."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from structseq import runtime, storage
from structseq._util.errors import InputError, InputTypeError
from structseq.data.containers import is_frame
from structseq.formats.io.source import Source, open_source
from structseq.formats.options import ReadOptions

# A file or folder, "-" for standard input, a pandas frame, or a list of records or texts.
Data = Any

_NAME_OF_FILE = re.compile(r"\w[.][A-Za-z]\w{1,7}$|^-$")


def as_inputs(data: Data | list[Data]) -> list[Data]:
    """Each file, frame or list. A name such as `parts/*.conll` gives its matches."""
    is_several = isinstance(data, list | tuple) and data and _are_inputs(data)
    inputs = []
    for each in data if is_several else [data]:
        if not isinstance(each, str) or os.path.lexists(each) or glob.escape(each) == each:
            inputs.append(each)
        elif matches := sorted(glob.glob(each, recursive=True)):
            inputs += matches
        else:
            raise InputError(f"no file matches {each}. Check the pattern.")
    if sum(isinstance(each, str) and each == "-" for each in inputs) > 1:
        raise InputError("standard input can be read only once")
    return inputs


def _are_inputs(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether a list holds files, frames and lists of records, and is not itself the data."""
    first = items[0]
    if all(isinstance(item, str) for item in items):  # sequences of symbols, or names
        n_names = sum(bool(os.path.lexists(item) or _NAME_OF_FILE.search(item)) for item in items)
        if any(" " in item or not item.isascii() for item in items):
            return 2 * n_names >= len(items)  # one text of many may end in "example.org"
        return True
    if isinstance(first, list):
        return bool(first) and isinstance(first[0], dict)
    return isinstance(first, str | os.PathLike) or is_frame(first)


@contextmanager
def open_data(data: Data, options: ReadOptions, answering: bool = False) -> Iterator[Source]:
    """Open a file, a frame, a list, or standard input for "-". A folder is a source without lines.

    With `answering`, answers are written as it is read, so the writer of a pipe may wait for them.
    """
    if data is None:
        raise InputTypeError("the data must be a file's name, a pandas frame or a list, not None")
    if isinstance(data, str | os.PathLike):
        data = os.fspath(data)
        if os.path.isdir(data):
            yield Source([], data, data)
            return
        data = None if data == "-" else data
    with open_source(data, options.encoding) as source:
        source.interactive = answering and source.pipe is not None
        yield source


def trained_model(model: Any) -> Any:
    """The part that predicts, of a trained estimator or of a model's file."""
    if isinstance(model, str | os.PathLike):
        return runtime.load(model)  # far more quickly than its estimator would load
    if isinstance(model, storage.Stored):  # as `runtime.load` gives it
        return model
    from structseq.estimator import Estimator

    if not isinstance(model, Estimator):
        raise InputTypeError(f"model must be a trained model or its file, not {model!r:.60}")
    return model._fitted_model()


def trained_tagger(model: Any) -> Any:
    """The same, where a predictor is of no use."""
    trained = trained_model(model)
    if trained.task == "symbols":
        raise InputError("the model is a predictor, which goes with `structseq predict`")
    return trained


def trained_predictor(model: Any) -> Any:
    """The same, where a tagger is of no use."""
    trained = trained_model(model)
    if trained.task != "symbols":
        raise InputError("the model is a tagger, which goes with `structseq tag`")
    return trained
