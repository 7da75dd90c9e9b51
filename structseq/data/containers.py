"""Reading whatever holds a user's sequences: lists, arrays, Series and frames.

Looping over a frame gives its columns, so every estimator and metric loops through `iterate` or
`tokens_in`. Nothing here imports pandas or SciPy: a value can be of their classes only if the
user has imported them.
"""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from structseq._ext.attributes import TOKEN_SHAPE
from structseq._util.errors import InputError, InputTypeError


def iterate(values: Any, name: str = "X", shape: str = TOKEN_SHAPE) -> Iterable[Any]:
    """The items of a list, a Series, an array, a frame of one column, or any other iterable.

    `shape` is a sentence that says what is wanted, for the message about anything else.
    """
    if type(values) is list:
        return values
    if is_frame(values):
        return _only_column(values, name, shape)
    if _is_instance(values, "polars", "DataFrame") or _is_instance(values, "pyarrow", "Table"):
        raise InputTypeError(f"{name} is a table. Give one of its columns, as a list. {shape}")
    if is_sparse_matrix(values) or isinstance(values, np.matrix):
        raise InputTypeError(f"{name} is one matrix, and not a list. {shape}")
    is_scalar = isinstance(values, np.ndarray) and not values.ndim
    if is_scalar or isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputTypeError(f"{name} is {values!r:.40}, which is not a list. {shape}")
    return values


def tokens_in(sequence: Any, number: int, *, named: bool, shape: str = TOKEN_SHAPE) -> Any:
    """One sequence as a list of tokens, or as a plain array or sparse matrix with a row for each.

    A row of a frame is a token: a dict by the columns' names if it is to be `named`, or else a
    list of its cells.
    """
    if is_frame(sequence):
        if not sequence.columns.is_unique:
            raise InputError(f"sequence {number} is a frame in which two columns share a name")
        return sequence.rename(columns=str).to_dict("records") if named else _rows(sequence)
    if isinstance(sequence, np.ndarray) and sequence.ndim:
        array = _plain_array(sequence, number)
        return array if array.dtype.kind in "biuf" and array.size else array.tolist()
    if is_sparse_matrix(sequence):
        return sequence
    return list(iterate(sequence, f"sequence {number}", shape))


def as_list(values: Any, name: str, shape: str) -> list[Any]:
    """As `iterate`, with Python's numbers and strings for NumPy's. A masked entry is None."""
    values = iterate(values, name, shape)
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def is_frame(value: Any) -> bool:
    return _is_instance(value, "pandas", "DataFrame")


def is_sparse_matrix(value: Any) -> bool:
    return any(_is_instance(value, "scipy.sparse", name) for name in ("sparray", "spmatrix"))


def _is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _only_column(frame: Any, name: str, shape: str) -> list[Any]:
    if frame.shape[1] != 1:
        raise InputTypeError(
            f"{name} is a frame with {frame.shape[1]} columns, {list(frame.columns)!r:.80}. "
            f"Give just one of them. {shape}"
        )
    return frame.iloc[:, 0].tolist()


def _rows(frame: Any) -> list[list[Any]]:
    return frame.to_numpy(object).tolist()


def _plain_array(array: np.ndarray, number: int) -> np.ndarray:
    """Without the subclass, such as `np.matrix`, whose rows would still be matrices."""
    if _is_instance(array, "numpy.ma", "MaskedArray") and np.ma.is_masked(array):
        raise InputError(
            f"sequence {number} has masked entries. Fill them, as with array.filled(0), or leave "
            "out the tokens that are padding."
        )
    return np.asarray(array)
