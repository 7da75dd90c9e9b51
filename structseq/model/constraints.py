"""Forbidden transitions, as a matrix whose last row is the start and last column the end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from structseq._util.checks import check_choice, suggest
from structseq.data.labels import Label, Targets
from structseq.data.sequences import Ragged
from structseq.data.tags import parse_tags

Constraints = str | Sequence[tuple[Label | None, Label | None]] | None

_ROLES = {"bio": "BIO", "bioes": "BIOES"}


def check_constraints(constraints: Any) -> None:
    if isinstance(constraints, str):
        check_choice("constraints", constraints.lower(), _ROLES)
    elif constraints is not None and not (
        isinstance(constraints, list | tuple | set | frozenset)
        and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in constraints)
    ):
        raise TypeError(
            "constraints must be 'bio', 'bioes' or a list of forbidden (previous, current) pairs, "
            f"with None for the start or the end; got {constraints!r:.60}"
        )


def forbidden_pairs(constraints: Constraints, classes: Sequence[Label]) -> np.ndarray:
    if isinstance(constraints, str):
        return _broken_spans(constraints.lower(), classes)
    forbidden = np.zeros((len(classes) + 1,) * 2, bool)
    index = {label: number for number, label in enumerate([*classes, None])}
    for pair in constraints or ():
        for label in pair:
            if label not in index:
                advice = suggest(label, classes)
                raise ValueError(f"constraints name {label!r}, which is not a label. {advice}")
        forbidden[index[pair[0]], index[pair[1]]] = True
    return forbidden


def check_obeyed(
    forbidden: np.ndarray, targets: Targets, batch: Ragged, classes: Sequence[Label]
) -> None:
    """Refuse training labels that take a forbidden step."""
    k = len(classes)
    boundary, choice = k, k + 1  # the start or the end; a token that has no single label
    is_forbidden = np.pad(forbidden, (0, 1))  # nothing is, next to a choice
    current = np.where(targets.codes < k, targets.codes, choice)
    previous = np.roll(current, 1)
    previous[batch.firsts] = boundary
    names = [*map(repr, classes), "the start"]

    bad_steps = np.flatnonzero(is_forbidden[previous, current])
    bad_ends = batch.lasts[is_forbidden[current[batch.lasts], boundary]]
    if len(bad_steps):
        token = bad_steps[0]
        step = f"{names[current[token]]} after {names[previous[token]]}"
    elif len(bad_ends):
        token = bad_ends[0]
        step = f"{names[current[token]]} at the end"
    else:
        return
    raise ValueError(
        f"{batch.locate(token)}: the constraints forbid {step}. Correct the labels, or train "
        "without the constraints."
    )


def _broken_spans(scheme: str, classes: Sequence[Label]) -> np.ndarray:
    try:
        tags = parse_tags(classes)
    except ValueError:
        tags = {}
    if not tags or any(role not in _ROLES[scheme] for role, _ in tags.values()):
        raise ValueError(
            f"constraints={scheme!r} needs tags such as B-NP with the roles "
            f"{', '.join(_ROLES[scheme])}; the labels are {list(classes)!r:.100}"
        )
    roles, kinds = map(np.array, zip(*tags.values(), ("O", ""), strict=True))
    is_open, continues = np.isin(roles, ["B", "I"])[:, None], np.isin(roles, ["I", "E"])
    forbidden = continues & ~(is_open & np.equal.outer(kinds, kinds))
    if scheme == "bioes":
        forbidden |= is_open & ~continues
    return forbidden
