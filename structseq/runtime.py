"""Predicting with a saved model, without scikit-learn. A tagger needs no SciPy either."""

from typing import Any

from structseq import catalog, storage
from structseq._util.errors import InputError
from structseq._util.files import PathLike

__all__ = ["load"]


def load(path: PathLike) -> Any:
    """Read a model's file, for predicting alone.

    The result has the model's methods for predicting, with a tagger's `classes_` and `attributes_`
    or a predictor's `symbols_`, and no `fit`. It never changes, so threads can share it.
    A damaged or foreign file raises `ValueError`.
    """
    node = storage.read(path)
    fitted = node.fields["state"].get("fitted")
    if fitted is None:
        raise InputError(
            f"{path} holds a {node.kind} that is not a trained model. Use structseq.load."
        )
    return catalog.build(fitted, path)
