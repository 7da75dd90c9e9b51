"""Forbidden transitions, as a matrix whose last row is the start and last column the end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from structseq._util.checks import check_choice, suggest
from structseq._util.errors import InputError, InputTypeError
from structseq.data.labels import Label, Targets
from structseq.data.schemes import SCHEMES
from structseq.data.sequences import Ragged
from structseq.data.tags import OUTSIDE, parse_tags
from structseq.engine.chain import Chain

_FORBIDDEN, _IMPOSSIBLE = -1e5, -1e8  # scores, far below the log of any float

AUTO = "auto"  # the scheme that the training labels follow, if any

Constraints = str | Sequence[tuple[Label | None, Label | None]] | None


def check_constraints(constraints: Any) -> None:
    if isinstance(constraints, str):
        check_choice("constraints", constraints.lower(), SCHEMES)
    elif constraints is not None and not (
        isinstance(constraints, list | tuple | set | frozenset)
        and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in constraints)
    ):
        raise InputTypeError(
            "constraints must be a scheme such as 'bio' or a list of forbidden (previous, current) "
            f"pairs, with None for the start or the end; got {constraints!r:.60}"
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
                raise InputError(f"constraints name {label!r}, which is not a label. {advice}")
        forbidden[index[pair[0]], index[pair[1]]] = True
    return forbidden


def takes_forbidden_step(labels: np.ndarray, forbidden: np.ndarray, batch: Ragged) -> np.ndarray:
    """For each token, whether its label may not follow the one before, or may not end there."""
    previous = np.roll(labels, 1)
    previous[batch.firsts] = -1
    broken = forbidden[previous, labels]
    broken[batch.lasts] |= forbidden[labels[batch.lasts], -1]
    return broken


def best_allowed(marginals: np.ndarray, forbidden: np.ndarray, batch: Ragged) -> np.ndarray:
    """The labels with the highest product of marginals, among those without a forbidden step.

    Labels that were fixed come first: a forbidden step is taken sooner than a marginal of 0.
    """
    unary = np.log(marginals, out=np.full_like(marginals, _IMPOSSIBLE), where=marginals > 0)
    steps = np.where(forbidden, _FORBIDDEN, 0.0)
    chain = Chain(unary, steps[:-1, :-1], batch.lengths, start=steps[-1, :-1], end=steps[:-1, -1])
    return chain.viterbi().states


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
    raise InputError(
        f"{batch.locate(token)}: the constraints forbid {step}. Correct the labels, name their "
        "scheme (bio, iob1, ioe2, ioe1 or bioes), or train without the constraints."
    )


def _broken_spans(name: str, classes: Sequence[Label]) -> np.ndarray:
    scheme = SCHEMES[name]
    try:
        tags = list(parse_tags(classes).values())
    except ValueError:
        tags = []
    if not tags or any(tag.role not in scheme.roles for tag in tags):
        raise InputError(
            f"constraints={name!r} needs tags such as I-NP with the roles "
            f"{', '.join(scheme.roles)}; the labels are {list(classes)!r:.100}. The schemes are "
            f"{', '.join(SCHEMES)}."
        )
    return ~scheme.allowed_steps([*tags, OUTSIDE])
