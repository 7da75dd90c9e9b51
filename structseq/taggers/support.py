"""Which weights a model has: the attributes of each term, and the columns of each attribute."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from structseq._ext.attributes import seen_pairs
from structseq._util.checks import suggest
from structseq.data.labels import Targets
from structseq.data.sequences import Ragged
from structseq.taggers import sparse
from structseq.taggers.objective import Data
from structseq.taggers.rows import Rows
from structseq.taggers.structure import Structure, field_columns
from structseq.taggers.terms import Term, check_size

Uses = tuple[np.ndarray, np.ndarray]  # tokens, and a column that each uses

FREQUENT = 20  # occurrences from which an attribute has a weight in every column
_FEW_WEIGHTS = 200_000  # so few that every attribute may as well have
_EDGE_COUNT = 5
_EDGE_WEIGHTS = 100_000
_EDGE_WORK = 8_000  # weights that an average token brings to its edges


def used_columns(structure: Structure, targets: Targets, batch: Ragged) -> list[Uses]:
    """The columns of the token term and of the edge term that some labels use."""
    k, codes = structure.n_labels, targets.codes
    previous = np.roll(codes, 1)
    previous[batch.firsts] = len(targets.allowed)
    on_tokens = targets.candidates()
    if structure.fields:
        on_tokens = field_columns(*on_tokens, codes != previous, k)
    steps = np.flatnonzero((previous < k) & (codes < k))
    return [on_tokens, (steps, previous[steps].astype(np.int64) * k + codes[steps])]


def chain_terms(
    structure: Structure,
    data: Data,
    constants: Sequence[np.ndarray],
    wanted: Sequence[np.ndarray],
    all_pairs: bool | str,
) -> list[Term]:
    """The token and edge terms of a chain of labels."""
    seen = used_columns(structure, data.targets, data.rows.batch)
    edges, tokens = (  # the larger first, so that a refusal comes before any work
        new_term(data.rows, constants[term], wanted[term], all_pairs, seen[term]) for term in (1, 0)
    )
    return [tokens, edges]


def hidden_terms(
    structure: Structure, data: Data, wanted: np.ndarray, on_edges: np.ndarray
) -> list[Term]:
    """The token, edge and emission terms. Any state may come to emit a token's label."""
    rows, constants = data.rows, [np.ones(shape, bool) for shape in structure.shapes]
    k, sizes = structure.n_labels, structure.chains
    by_label = new_term(
        rows, np.ones((1, k), bool), wanted, "auto", data.targets.candidates(), 0, sum(sizes)
    )
    check_size(len(by_label.values) * sum(sizes))
    to_states = sparse.hstack(
        [sparse.kron(sparse.eye_array(k), np.ones((1, n))) for n in sizes], format="csr"
    )
    to_states.eliminate_zeros()
    terms = new_term(rows, constants[0], wanted), new_term(rows, constants[1], on_edges)
    return [*terms, by_label.tied(to_states)]


def new_term(
    rows: Rows,
    constants: np.ndarray,
    wanted: np.ndarray,
    all_pairs: bool | str = True,
    seen: Uses | None = None,
    least: float = 0,
    copies: int = 1,
) -> Term:
    """A term with a weight, of 1, wherever `constants` is true and for the `wanted` attributes.

    As `all_pairs` says, an attribute has every column, or those that `seen` pairs with its tokens
    at `least` so often. Each weight will be made into `copies`.
    """
    n_constants, n_columns = constants.shape
    if not wanted.any():
        return Term.of(constants, n_constants)
    if all_pairs is True or seen is None or (rows.arrays is not None and all_pairs):
        full = wanted
    elif all_pairs == "auto":
        full = wanted & (
            rows.counts >= FREQUENT * (wanted.sum() * n_columns * copies > _FEW_WEIGHTS)
        )
    else:
        full = np.zeros_like(wanted)
    check_size(int(full.sum()) * n_columns)
    attributes = np.flatnonzero(full).astype(np.int32)
    every = np.arange(n_columns, dtype=np.int32)
    parts = [
        tuple(each.astype(np.int32) for each in np.nonzero(constants)),
        (np.repeat(attributes + n_constants, n_columns), np.tile(every, len(attributes))),
    ]
    if seen is not None and (partial := wanted & ~full).any():
        order = np.argsort(seen[1], kind="stable")
        tokens, columns = (each[order].astype(np.int64) for each in seen)
        # As in CRFsuite, a feature that is False with a label has been seen with it.
        indptr, ids, _ = rows.named if rows.named and not least else rows.sparse
        found = seen_pairs(indptr, ids, partial.view(np.uint8), tokens, columns)
        found = found[found[:, 2] >= least] if least > 1 else found
        parts.append((found[:, 0] + n_constants, found[:, 1]))
    where = tuple(map(np.concatenate, zip(*parts, strict=True)))
    shape = n_constants + rows.n_columns, n_columns
    return Term.of(sparse.coo_array((np.ones(len(where[0])), where), shape), n_constants)


def check_edge_features(choice: Any) -> None:
    if choice is None or isinstance(choice, str):
        if choice not in (None, "auto", "all"):
            advice = suggest(choice, ["auto", "all"])
            raise ValueError(f"edge_features={choice!r} is not valid. {advice} Or give a list.")
    elif not isinstance(choice, list | tuple | range | set | frozenset | np.ndarray) or not all(
        isinstance(each, str | int | np.integer) and not isinstance(each, bool) for each in choice
    ):
        raise TypeError(
            "edge_features must be 'auto', 'all', or a list of names, patterns such as 'pos*', or "
            f"column numbers; got {choice!r:.60}"
        )


def edge_attributes(choice: Any, rows: Rows, n_columns: int, extractor: Any) -> np.ndarray:
    """Which attributes reach the edges, for the argument `edge_features`."""
    if not isinstance(choice, str):
        chosen = np.zeros(rows.n_columns, bool)
        for each in () if choice is None else choice:
            if not (found := matching(rows, [each])).any():
                raise ValueError(f"edge_features has {each!r}, which matches no attribute")
            chosen |= found
        return chosen
    if choice == "all":
        return rows.counts > 0
    if hasattr(extractor, "edge_patterns"):
        return matching(rows, extractor.edge_patterns())
    # The commonest, as far as their weights stay few and quick to add up.
    order = np.argsort(-rows.counts, kind="stable")[: _EDGE_WEIGHTS // n_columns]
    work = np.cumsum(rows.counts[order]) * n_columns / rows.batch.n_tokens
    chosen = np.zeros(rows.n_columns, bool)
    chosen[order[(work <= _EDGE_WORK) & (rows.counts[order] >= _EDGE_COUNT)]] = True
    return chosen


def matching(rows: Rows, patterns: Sequence[Any]) -> np.ndarray:
    """The attributes that have one of these numbers or names, or fit one as a pattern or a key."""
    if isinstance(rows.columns, int):
        return np.isin(np.arange(rows.columns), [p for p in patterns if not isinstance(p, str)])
    names, found = rows.columns.names(), np.zeros(rows.n_columns, bool)
    for pattern in map(str, patterns):
        key, fixed = pattern + ":", pattern.split("*")[0].split("?")[0].split("[")[0]
        for number, name in enumerate(names):
            if name.startswith(fixed):
                found[number] |= (
                    name == pattern or name.startswith(key) or fnmatchcase(name, pattern)
                )
    return found
