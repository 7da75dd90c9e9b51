"""Lists of predictions that scikit-learn can join."""

from collections.abc import Callable
from typing import Any

import numpy as np


class Predictions(list[Any]):
    """A list with an entry for each sequence, which NumPy can join to another.

    scikit-learn's `cross_val_predict` concatenates its folds, and NumPy refuses plain lists of
    sequences that differ in length, and turns spans into rows of text. Here they give a flat
    array of lists.
    """

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function is np.concatenate and all(isinstance(part, Predictions) for part in args[0]):
            sequences = [labels for part in args[0] for labels in part]
            if not _is_matrix_of_labels(sequences):
                return np.fromiter(sequences, object, len(sequences))
        return function(*_plain(args), **{name: _plain(value) for name, value in kwargs.items()})


def _is_matrix_of_labels(sequences: list[Any]) -> bool:
    kinds = {type(label) for labels in sequences for label in labels}
    return len(set(map(len, sequences))) == 1 and kinds in ({str}, {int})


def _plain(value: Any) -> Any:
    if isinstance(value, Predictions):
        return list(value)
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value
