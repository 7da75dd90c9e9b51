"""A CRFsuite file as the node that `SuiteCRF.save` would have written."""

import numpy as np

from structseq._util.errors import InputError
from structseq.storage.crfsuite.file import SuiteFile
from structseq.storage.nodes import Node

_MAX_LABELS = 46_340  # their pairs are numbered in 31 bits
_N_TOKEN_CONSTANTS = 3  # the rows of the bias, the start and the end, which CRFsuite lacks


def as_node(file: SuiteFile) -> Node:
    k, states, transitions = len(file.labels), file.states, file.transitions
    if not 0 < k <= _MAX_LABELS:
        raise InputError(f"it has {k:,} labels, and must have 1 to {_MAX_LABELS:,}")
    token_rows = np.arange(-_N_TOKEN_CONSTANTS, len(file.attributes) + 1)
    tokens = {
        "indptr": np.searchsorted(states.sources, token_rows).astype(np.int32),
        "columns": states.labels.astype(np.int32),
        "values": states.values,
        "n_columns": k,
        "n_constants": _N_TOKEN_CONSTANTS,
    }
    edges = {
        "indptr": np.array([0, len(transitions.values)], np.int32),
        "columns": (transitions.sources * k + transitions.labels).astype(np.int32),
        "values": transitions.values,
        "n_columns": k * k,
        "n_constants": 1,
    }
    model = {
        "classes": tuple(file.labels),
        "space": Node("LabelStates", {"n_labels": k}),
        "terms": {"tokens": Node("Term", tokens), "edges": Node("Term", edges)},
    }
    names = list(map(str.encode, file.attributes))
    vectorizer = {
        "names": np.frombuffer(b"".join(names), np.uint8),
        "name_ends": np.cumsum(list(map(len, names)), dtype=np.int64),
    }
    fitted = {
        "vectorizer": Node("AttributeVectorizer", vectorizer),
        "model": Node("ChainModel", model),
    }
    state = {
        "classes_": list(file.labels),
        "features_": None,
        "fitted": Node("FittedChainTagger", fitted),
    }
    return Node("SuiteCRF", {"parameters": {}, "state": state})
