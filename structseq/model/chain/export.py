"""A chain in CRFsuite's terms: weights of (attribute, label) and of (label, label), and no more."""

from typing import NamedTuple

import numpy as np

from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike, atomic_write
from structseq.encoding.vectorizer import Vectorizer
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import BIAS, EDGES, END, START, TOKENS, LabelStates
from structseq.storage.crfsuite import SuiteFile, Weights

EVERY, FIRST, LAST = "every", "first", "last"

# Its exp is 1e-65, which no sum of probabilities notices. CRFsuite's exp overflows at 709.
_FORBIDDEN = -150.0


class BiasCarrier(NamedTuple):
    """An attribute that is 1 on every token, on the first or on the last, and 0 on any other."""

    name: str
    place: str


def export(
    path: PathLike, vectorizer: Vectorizer, model: ChainModel, marker: BiasCarrier | None
) -> None:
    """Write a file for CRFsuite itself."""
    if marker is not None and not isinstance(marker.name, str):
        raise InputTypeError(f"bias is the name of an attribute, not {marker.name!r:.40}")
    contents = as_suite_file(vectorizer, model, marker)
    for name in contents.labels + contents.attributes:
        if "\0" in name:
            raise InputError(f"CRFsuite ends a name at a NUL, so it cannot express {name!r:.60}")
    with atomic_write(path) as file:
        file.write(contents.to_bytes())


def as_suite_file(
    vectorizer: Vectorizer, model: ChainModel, marker: BiasCarrier | None = None
) -> SuiteFile:
    """The same p(y | x) for inputs that have the marker. Numbers become text.

    Adding u[previous] + v[current] to the transitions, u to the end scores and v to the start
    scores, and taking u + v from the bias, changes no path's score. So any two of bias, start and
    end can be made 0. The third is then their sum, and becomes the weights of the marker.
    """
    _check_expressible(model)
    constants, transitions = _finite_scores(model)
    if marker is None and np.ptp(constants.sum(axis=0)) > 0:
        raise InputError(
            "CRFsuite cannot express the bias, start and end weights, unless an attribute carries "
            "them. Pass bias='bias', and give that attribute to every token that CRFsuite tags."
        )
    labels = list(map(str, model.classes))
    if len(set(labels)) < len(labels):
        raise InputError("CRFsuite's labels are text, and two of these would be the same")
    names = vectorizer.names()
    if names is None:
        names = list(map(str, range(vectorizer.n_columns)))

    term = model.terms[TOKENS]
    n_constant_weights = term.indptr[term.n_constants]
    sources = term.rows[n_constant_weights:] - term.n_constants
    states = Weights(sources, term.columns[n_constant_weights:], term.values[n_constant_weights:])
    bias, start, end = constants[BIAS], constants[START], constants[END]
    place = EVERY if marker is None else marker.place
    u = bias + start if place == LAST else -end
    v = bias + end if place == FIRST else -start
    transitions = transitions + np.add.outer(u, v)
    if marker is not None and constants.any():
        if marker.name not in names:
            names.append(marker.name)
        states = _added(states, names.index(marker.name), bias + start + end)
    previous, current = np.nonzero(transitions)
    edges = Weights(previous, current, transitions[previous, current])
    return SuiteFile(labels, names, states, edges)


def _finite_scores(model: ChainModel) -> tuple[np.ndarray, np.ndarray]:
    """The token term's constant rows, and the transitions, with `_FORBIDDEN` for -inf."""
    constants, forbidden = model.terms[TOKENS].constants(), model.space.forbidden_steps
    if forbidden is not None:
        constants[START, forbidden[-1, :-1]] = constants[END, forbidden[:-1, -1]] = _FORBIDDEN
    return constants, np.nan_to_num(model.label_transitions(), neginf=_FORBIDDEN)


def _check_expressible(model: ChainModel) -> None:
    edges, faults = model.terms[EDGES], []
    if type(model.space) is not LabelStates:
        faults.append("more than labels (leave out field_states, order and label_parts)")
    if model.normalisation == "local":
        faults.append("a normaliser at each step (use ICRF)")
    if n_weights := np.count_nonzero(edges.values[edges.indptr[edges.n_constants] :]):
        faults.append(f"{n_weights:,} weights of attributes on transitions (use ICRF)")
    if faults:
        raise InputError(f"CRFsuite cannot express {'; nor '.join(faults)}.")


def _added(weights: Weights, source: int, row: np.ndarray) -> Weights:
    """The weights, with a row of one number for each label added to those of one source."""
    start, stop = np.searchsorted(weights.sources, [source, source + 1])
    values = row.copy()
    values[weights.labels[start:stop]] += weights.values[start:stop]
    new = np.full(len(row), source), np.arange(len(row)), values
    parts = zip(weights, new, strict=True)
    return Weights(*(np.concatenate([old[:start], mine, old[stop:]]) for old, mine in parts))
