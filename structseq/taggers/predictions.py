"""Lists of predictions that scikit-learn can join."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

_CROSS_VALIDATION = "sklearn.model_selection._validation"
_DEEPEST_CALL = 8  # from there, through a search and a pipeline


class Predictions(list[Any]):
    """A list with an entry for each sequence, which NumPy can join to another.

    scikit-learn's `cross_val_predict` concatenates its folds, and NumPy refuses plain lists of
    sequences that differ in length. Here they give a flat array of lists.
    """

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function is np.concatenate and all(isinstance(part, Predictions) for part in args[0]):
            sequences = [labels for part in args[0] for labels in part]
            if len(set(map(len, sequences))) > 1:
                return np.fromiter(sequences, object, len(sequences))
        return function(*_plain(args), **{name: _plain(value) for name, value in kwargs.items()})


def for_the_caller(labels: list[Any]) -> list[Any]:
    """`Predictions` inside scikit-learn's cross-validation, which has no hook for them.

    All other callers get the plain list, since serialisers such as PyYAML refuse a subclass.
    """
    frame = inspect.currentframe()
    for _ in range(_DEEPEST_CALL):
        if frame is None:
            break
        if frame.f_globals.get("__name__") == _CROSS_VALIDATION:
            return Predictions(labels)
        frame = frame.f_back
    return labels


def _plain(value: Any) -> Any:
    if isinstance(value, Predictions):
        return list(value)
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value
