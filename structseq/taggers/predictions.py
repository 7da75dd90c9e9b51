"""The list that a tagger's `predict` returns."""

from collections.abc import Callable
from typing import Any

import numpy as np


class Predictions(list[Any]):
    """A list with an entry for each sequence, which NumPy can join to another.

    scikit-learn's `cross_val_predict` concatenates its folds, and NumPy refuses plain lists of
    sequences that differ in length. Here they give a flat array of lists.
    """

    def tolist(self) -> list[Any]:
        """A plain list, as from the array that sklearn-crfsuite returns."""
        return list(self)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function is np.concatenate and all(isinstance(part, Predictions) for part in args[0]):
            sequences = [labels for part in args[0] for labels in part]
            if len(set(map(len, sequences))) > 1:
                return np.fromiter(sequences, object, len(sequences))
        return function(*_plain(args), **{name: _plain(value) for name, value in kwargs.items()})


def _plain(value: Any) -> Any:
    if isinstance(value, Predictions):
        return list(value)
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value
