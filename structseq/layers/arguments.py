"""What the layers of both frameworks accept."""

from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any

import numpy as np

from structseq._util.checks import check_integer
from structseq._util.errors import InputError, InputTypeError
from structseq.data.labels import Label
from structseq.model.chain.constraints import Constraints, check_constraints, forbidden_pairs

UNKNOWN = -100  # as a label, any label; as an answer, a masked position

Shape = Sequence[int | None]  # None is a size that is not known until the graph runs
LabelNames = Iterable[Label] | Mapping[Any, Any]


def names_in_order(label_names: LabelNames | None) -> list[Label] | None:
    """The name of label 0, of label 1, and so on. A dict may go from names to numbers, or back."""
    if label_names is None:
        return None
    if isinstance(label_names, str | Set):
        raise InputTypeError(
            "label_names must say which label has which number: give a list, or a dict such as "
            f"label2id, and not {label_names!r:.60}"
        )
    if not isinstance(label_names, Mapping):
        return list(label_names)
    if all(isinstance(number, Integral) for number in label_names.values()):
        by_number = {str(number): name for name, number in label_names.items()}
    else:  # in JSON, the numbers are strings
        by_number = {str(number): name for number, name in label_names.items()}
    numbers = list(map(str, range(len(label_names))))
    if by_number.keys() != set(numbers):
        raise InputError(
            f"label_names must number the labels from 0 to {len(numbers) - 1}; "
            f"got {label_names!r:.100}"
        )
    return [by_number[number] for number in numbers]


def read_constraints(
    n_labels: int, constraints: Constraints, label_names: Sequence[Label] | None
) -> np.ndarray:
    """The forbidden steps, as a matrix whose last row is the start and last column the end."""
    check_integer("n_labels", n_labels)
    check_constraints(constraints)
    if label_names is None:
        if isinstance(constraints, str):
            raise InputError(
                f"constraints={constraints!r} needs label_names, such as ['O', 'B-PER', 'I-PER']"
            )
        return forbidden_pairs(constraints, range(n_labels))
    if len(label_names) != n_labels or len(set(label_names)) != n_labels:
        raise InputError(
            f"label_names must hold {n_labels} different names; got {label_names!r:.100}"
        )
    return forbidden_pairs(constraints, list(label_names))


def check_scores(shape: Shape, n_labels: int) -> None:
    if len(shape) != 3 or shape[2] not in (None, n_labels):
        raise InputError(
            f"scores must have the shape (batch, time, {n_labels}), not {tuple(shape)}"
        )


def check_positions(name: str, shape: Shape, scores_shape: Shape) -> None:
    """Refuse labels or a mask without one entry for each position of the scores."""
    wanted = tuple(scores_shape[:2])
    if len(shape) != 2 or not all(map(_may_be_equal, shape, wanted)):
        raise InputError(f"{name} must have the shape (batch, time) = {wanted}, not {tuple(shape)}")


def _may_be_equal(size: int | None, other: int | None) -> bool:
    return size is None or other is None or size == other
