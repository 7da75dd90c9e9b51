"""`class_weight`: a labelling's probability is multiplied by the weight of each of its labels.

A chain's loss is no sum over tokens, so no token's share of it can be weighted. But weighting a
classifier's loss tends, with enough data, to p(y | x) weight(y), and a chain can have just that:
log(weight) is added to the label's bias.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from structseq._util.checks import check_choice, check_number, suggest
from structseq._util.errors import InputError, InputTypeError
from structseq.data.labels import Label
from structseq.model.chain.model import ChainModel
from structseq.training.corpus.seen import count_columns, label_uses
from structseq.training.corpus.survey import TrainingSet

ClassWeight = Mapping[Label, float] | str | None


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


def label_weights(class_weight: ClassWeight, data: TrainingSet) -> dict[Label, float]:
    """The weight of each label of the data, over the least. It is empty if there are none."""
    if class_weight is None:
        return {}
    classes = data.survey.classes
    if isinstance(class_weight, str):
        weights = 1 / np.maximum(count_columns(data, label_uses, len(classes)), 1)
    else:
        _check_labels(class_weight, classes)
        weights = np.array([class_weight.get(label, 1.0) for label in classes], np.float64)
    return dict(zip(classes, (weights / weights.min()).tolist(), strict=True))


def weighted(model: ChainModel, weights: Mapping[Label, float], power: int = 1) -> ChainModel:
    """The chain of labels under these weights. A `power` of -1 takes them off again."""
    if not weights:
        return model
    biases = power * np.log([weights[label] for label in model.classes])
    return model.with_bias(range(len(biases)), biases)


def _check_labels(class_weight: Mapping[Label, float], classes: Sequence[Label]) -> None:
    """As in scikit-learn: a fold may lack a label, but one that is misspelt leaves another out."""
    unknown = [label for label in class_weight if label not in classes]
    if unknown and not all(label in class_weight for label in classes):
        raise InputError(
            f"class_weight names {unknown[0]!r}, which is not among the labels. If the data may "
            f"lack it, give a weight for every label. {suggest(unknown[0], classes)}"
        )
