"""How far the wrong labels' scores are raised in training: `margin`, and `class_weight`.

A chain's loss is no sum over tokens, so a token cannot be given a weight. Instead, each labelling
counts in Z as many times as the product of the weights of the true labels that it misses. That is
a softmax margin (Gimpel and Smith 2010) of log(weight) at such a token.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from structseq._util.checks import check_choice, check_number, suggest
from structseq._util.errors import InputError, InputTypeError
from structseq.data.labels import Label, Targets
from structseq.model.chain.spaces import TOKENS, LabelStates
from structseq.training.corpus.seen import TermUses, count_columns
from structseq.training.corpus.survey import TrainingSet

ClassWeight = Mapping[Label, float] | str | None
Margin = float | np.ndarray  # one for all, or one for each true label


def check_class_weight(class_weight: Any) -> None:
    if isinstance(class_weight, str):
        check_choice("class_weight", class_weight, ["balanced"])
    elif isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_number(f"class_weight[{label!r}]", weight, low=1e-100, high=1e100)
    elif class_weight is not None:
        raise InputTypeError(
            f"class_weight must be 'balanced' or a dict of weights, not {class_weight!r:.60}"
        )


def label_margins(margin: float, class_weight: ClassWeight, data: TrainingSet) -> Margin:
    """Only the weights' ratios count, so the lightest label has the plain margin."""
    if class_weight is None:
        return margin
    classes = data.survey.classes
    if isinstance(class_weight, str):
        uses = TermUses(LabelStates(len(classes)), TOKENS)
        weights = 1 / np.maximum(count_columns(data, uses, len(classes)), 1)
    else:
        weights = np.array([class_weight.get(label, 1.0) for label in classes], np.float64)
        _check_labels(class_weight, classes)
    return margin + np.log(weights / weights.min())


def code_margins(margin: Margin, targets: Targets) -> np.ndarray:
    """A margin for each code. A choice of labels has the least of theirs."""
    return np.where(targets.allowed, margin, np.max(margin)).min(axis=1).astype(np.float64)


def _check_labels(class_weight: Mapping[Label, float], classes: tuple[Label, ...]) -> None:
    """As in scikit-learn: a fold may lack a label, but one that is misspelt leaves another out."""
    unknown = [label for label in class_weight if label not in classes]
    if unknown and not all(label in class_weight for label in classes):
        raise InputError(
            f"class_weight names {unknown[0]!r}, which is not among the labels. If the data may "
            f"lack it, give a weight for every label. {suggest(unknown[0], classes)}"
        )
