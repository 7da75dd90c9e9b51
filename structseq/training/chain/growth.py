"""Carrying the weights of a chain of labels over to one with more attributes and labels.

The earlier model's attributes must be the new one's first, and its labels among the new one's.
"""

from dataclasses import replace

import numpy as np

from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import LabelStates
from structseq.model.chain.terms import Shape, Term, check_size, flat_values

NEW = -1  # in place of an earlier weight's number


def starting_from(model: ChainModel, earlier: ChainModel) -> ChainModel:
    """The model, holding the weights that it shares with the earlier one."""
    return model.with_values(carried(flat_values(earlier.terms), origins(model, earlier), 0.0))


def covering(model: ChainModel, earlier: ChainModel, n_attributes: int) -> ChainModel:
    """The model with a weight of 0 wherever either has one."""
    terms = {}
    for name, term in model.terms.items():
        old_keys = _moved_keys(name, earlier, model)
        keys = np.sort(np.concatenate([term.keys, old_keys[old_keys != NEW]]), kind="stable")
        keys = keys[np.diff(keys, prepend=-1) > 0]
        check_size(len(keys))
        n_rows = term.n_constants
        if term.n_attributes or earlier.terms[name].n_attributes:
            n_rows += n_attributes
        terms[name] = Term.of_keys(keys, n_rows, Shape(term.n_constants, term.n_columns))
    return replace(model, terms=terms)


def origins(model: ChainModel, earlier: ChainModel) -> np.ndarray:
    """For each of the model's weights, its number among those of the earlier one, or `NEW`."""
    parts, n_before = [], 0
    for name, term in model.terms.items():
        places = _places(_moved_keys(name, earlier, model), term.keys)
        shared = np.flatnonzero(places != NEW)
        numbers = np.full(len(term.values), NEW)
        numbers[places[shared]] = n_before + shared
        parts.append(numbers)
        n_before += len(places)
    return np.concatenate(parts)


def carried(values: np.ndarray, origins: np.ndarray, of_new: float | np.ndarray) -> np.ndarray:
    """From a number for each earlier weight, one for each of the model's."""
    return np.where(origins == NEW, of_new, np.append(values, 0)[origins])


def _moved_keys(name: str, earlier: ChainModel, model: ChainModel) -> np.ndarray:
    """The key in the model of each earlier weight of one term; `NEW` if it has no such column."""
    k = len(model.classes)
    number = {label: number for number, label in enumerate(model.classes)}
    moved = np.array([number[label] for label in earlier.classes])
    assert isinstance(model.space, LabelStates) and isinstance(earlier.space, LabelStates)
    old, n_columns = earlier.terms[name], model.terms[name].n_columns
    columns = _places(
        earlier.space.column_keys(moved, k)[name], model.space.column_keys(np.arange(k), k)[name]
    )[old.columns]
    return np.where(columns == NEW, NEW, old.rows * n_columns + columns)


def _places(wanted: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each of the wanted keys is among the rising `keys`, or `NEW`."""
    keys = np.append(keys, np.iinfo(np.int64).max)  # so that every search ends at a key
    places = np.searchsorted(keys, wanted)
    return np.where(keys[places] == wanted, places, NEW)
