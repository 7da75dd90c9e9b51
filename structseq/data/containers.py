"""Reading whatever holds a user's sequences."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from structseq._ext.attributes import TOKEN_SHAPE
from structseq._util.errors import InputTypeError


def iterate(values: Any, name: str = "X", shape: str = TOKEN_SHAPE) -> Iterable[Any]:
    """The values, unless they are one token, text or matrix where a list is needed."""
    if type(values) is list:
        return values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputTypeError(f"{name} is {values!r:.40}, which is not a list. {shape}")
    if not isinstance(values, Iterator) and is_sparse_matrix(values):
        raise InputTypeError(f"{name} is one matrix. Give a list, with a matrix for each sequence.")
    return values


def is_sparse_matrix(value: Any) -> bool:
    """As `scipy.sparse.issparse`, which takes longer to import than a short file takes to tag."""
    return hasattr(value, "tocsr")
