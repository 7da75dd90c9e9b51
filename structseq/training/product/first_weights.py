"""The random weights from which experts are trained. From 0, all their features would stay alike.

A layer reaches the labels only through those below it. If all began small, their gradients would
be so small that the penalty took them to 0. So layers begin large, but favour no label or feature:
the quickest cure for a random bias is to switch the features off, and they never come back.
"""

import math

import numpy as np

from structseq.model.chain.terms import with_values
from structseq.model.product.experts import LABELS, CollapsedExpert, Expert, UpperExpert
from structseq.training.corpus.survey import TrainingSet

_DEVIATION = 0.1
_UPPER_DEVIATION = 5.0  # over the root of the number of inputs


def at_random(expert: Expert, data: TrainingSet, rng: np.random.Generator) -> Expert:
    units = data.survey.weight_units(expert.terms)
    terms = with_values(expert.terms, rng.normal(0, _DEVIATION, len(units)) / units)
    if isinstance(expert, CollapsedExpert):
        terms = {**terms, LABELS: terms[LABELS].with_values(_label_codes(expert, rng).ravel())}
    elif isinstance(expert, UpperExpert):
        terms = {**terms, LABELS: terms[LABELS].with_values(_balanced(expert, rng).ravel())}
    return expert.with_terms(terms)


def _label_codes(expert: CollapsedExpert, rng: np.random.Generator) -> np.ndarray:
    """No bias, and the same signs for each label in an order of its own, so all score the same."""
    signs = np.resize([1.0, -1.0], expert.n_features)
    codes = rng.permuted(np.tile(signs, (expert.n_inputs, 1)), axis=1)
    return np.vstack([np.zeros(expert.n_features), codes])


def _balanced(expert: UpperExpert, rng: np.random.Generator) -> np.ndarray:
    """Biases and weights with which both layers get no input while all features are half on."""
    shape = expert.fan_in, expert.n_features
    weights = rng.normal(0, _UPPER_DEVIATION / math.sqrt(expert.fan_in), shape)
    weights -= weights.mean(axis=1, keepdims=True)
    return np.vstack([-weights.sum(axis=0) / 2, weights])
