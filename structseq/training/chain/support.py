"""Which weights a new model has: the columns of each attribute in a term. All start at 0."""

import numpy as np
from scipy import sparse

from structseq.model.chain.spaces import EDGES, EMISSIONS, TOKENS, HiddenStates, LabelStates
from structseq.model.chain.terms import Term, Terms
from structseq.model.chain.ties import Tie
from structseq.training.corpus.seen import (
    Seen,
    TermUses,
    UsesOf,
    count_columns,
    find_pairs,
    label_uses,
)
from structseq.training.corpus.survey import Survey, TrainingSet

MANY_LABELS = 100

_FREQUENT = 20  # occurrences from which an attribute has a weight in every column
_FEW_WEIGHTS = 200_000  # so few that every attribute may as well have


def new_term(
    data: TrainingSet, constants: np.ndarray, full: np.ndarray, seen: Seen | None = None
) -> Term:
    """A term with a weight wherever `constants` is true, and in every column for those `full`."""
    n_constants, n_columns = constants.shape
    if seen is not None and not seen.attributes.any():
        seen = None
    if seen is None and not full.any():
        return Term.of_constants(constants)
    data.resources.check_weights(int(full.sum()) * n_columns, at_least=True)
    constant_rows, constant_columns = np.nonzero(constants)
    full_rows = n_constants + np.flatnonzero(full).astype(np.int32)
    rows = [constant_rows.astype(np.int32), np.repeat(full_rows, n_columns)]
    columns = [
        constant_columns.astype(np.int32),
        np.tile(np.arange(n_columns, dtype=np.int32), len(full_rows)),
    ]
    if seen is not None:
        seen_attributes, seen_columns = find_pairs(data, seen, n_columns)
        rows.append(n_constants + seen_attributes)
        columns.append(seen_columns)
    where = np.concatenate(rows), np.concatenate(columns)
    shape = n_constants + len(full), n_columns
    matrix = sparse.csr_array((np.ones(len(where[0]), bool), where), shape)
    return Term(
        indptr=matrix.indptr.astype(np.int32, copy=False),
        columns=matrix.indices.astype(np.int32, copy=False),
        values=np.broadcast_to(0.0, matrix.nnz),  # which takes no room
        n_columns=n_columns,
        n_constants=n_constants,
    )


def labelled_term(
    data: TrainingSet,
    constants: np.ndarray,
    wanted: np.ndarray,
    uses: UsesOf,
    all_pairs: bool | str,
    copies: int = 1,
) -> Term:
    """A term whose `wanted` attributes have every column or those seen, as `all_pairs` says.

    Each of its weights will be made into so many `copies`.
    """
    n_columns = constants.shape[1]
    if all_pairs == "auto":
        full = _deserving(data.survey, wanted, n_columns * copies)
    elif all_pairs:
        full = wanted
    else:
        full = np.zeros_like(wanted)
    return new_term(data, constants, full, Seen(wanted & ~full, uses))


def seen_transitions(data: TrainingSet) -> np.ndarray:
    """A mask of previous * n_labels + current, for the labels that are neighbours somewhere."""
    k = len(data.survey.classes)
    return count_columns(data, TermUses(LabelStates(k), EDGES), k * k) > 0


def worthwhile_transitions(data: TrainingSet) -> np.ndarray:
    """All, unless there are many labels. Then the unseen ones stay at 0, and cost no time."""
    k = len(data.survey.classes)
    if k <= MANY_LABELS:
        return np.ones(k * k, bool)
    return seen_transitions(data)


def hidden_terms(
    space: HiddenStates, data: TrainingSet, on_tokens: np.ndarray, on_edges: np.ndarray
) -> Terms:
    """The token, edge and emission terms. Any state may come to emit a token's label."""
    k, n_own_states = space.n_labels, sum(space.chains)
    biases = np.ones((1, k), bool)
    by_label = labelled_term(data, biases, on_tokens, label_uses, "auto", n_own_states)
    data.resources.check_weights(len(by_label.values) * n_own_states)
    label_of_column = np.concatenate([np.repeat(np.arange(k), n) for n in space.chains])
    return {
        TOKENS: new_term(data, np.ones(space.shapes[TOKENS], bool), on_tokens),
        EDGES: new_term(data, np.ones(space.shapes[EDGES], bool), on_edges),
        EMISSIONS: Tie([label_of_column], k).apply(by_label).term,
    }


def _deserving(survey: Survey, wanted: np.ndarray, n_columns: int) -> np.ndarray:
    """The wanted attributes that get every column: all in a small model, or the frequent ones."""
    if wanted.sum() * n_columns <= _FEW_WEIGHTS:
        return wanted
    if len(survey.classes) <= MANY_LABELS:
        deserving = survey.counts >= _FREQUENT
    else:  # those that have met a good share of the labels anyway
        deserving = survey.counts >= len(survey.classes)
    deserving[: survey.n_dense] = True
    return wanted & deserving
