"""Carrying the weights of a chain of labels over to one with more attributes and labels.

The earlier model's attributes must be the new one's first, and its labels among the new one's.
"""

from dataclasses import replace

import numpy as np

from structseq.model.chain_model import ChainModel
from structseq.model.spaces import EDGES, TOKENS
from structseq.model.terms import Shape, Term, check_size, flat_values

NEW = -1  # in place of an earlier weight's number


def starting_from(model: ChainModel, earlier: ChainModel) -> ChainModel:
    """The model, holding the weights that it shares with the earlier one."""
    return model.holding(carried(flat_values(earlier.terms), origins(model, earlier), 0.0))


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
        keys = np.append(term.keys, np.iinfo(np.int64).max)  # so that every search ends at a key
        old_keys = _moved_keys(name, earlier, model)
        places = np.searchsorted(keys, old_keys)
        shared = np.flatnonzero(keys[places] == old_keys)
        numbers = np.full(len(term.values), NEW)
        numbers[places[shared]] = n_before + shared
        parts.append(numbers)
        n_before += len(old_keys)
    return np.concatenate(parts)


def carried(values: np.ndarray, origins: np.ndarray, of_new: float) -> np.ndarray:
    """From a number for each earlier weight, one for each of the model's."""
    return np.append(values, of_new)[origins]


def _moved_keys(name: str, earlier: ChainModel, model: ChainModel) -> np.ndarray:
    """The key in the model of each earlier weight of one term; `NEW` if it has no such column."""
    k = len(model.classes)
    number = {label: number for number, label in enumerate(model.classes)}
    moved = np.array([number[label] for label in earlier.classes])
    new_columns = {
        TOKENS: np.add.outer(k * np.arange(3), moved).ravel(),  # in each block of `FieldStates`
        EDGES: np.add.outer(k * moved, moved).ravel(),
    }
    old, n_columns = earlier.terms[name], model.terms[name].n_columns
    columns = new_columns[name][old.columns]
    return np.where(columns < n_columns, old.rows * n_columns + columns, NEW)
