"""CRFsuite's training algorithms, with the names, defaults and ranges of their parameters."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from structseq._util.checks import check_choice, check_number

Value = bool | int | float | str

UNLIMITED = 2**31 - 1
ALGORITHMS = {
    "lbfgs": "lbfgs",
    "l2sgd": "l2sgd",
    "ap": "ap",
    "averaged-perceptron": "ap",
    "pa": "pa",
    "passive-aggressive": "pa",
    "arow": "arow",
}
_LINE_SEARCHES = "MoreThuente", "Backtracking", "StrongBacktracking"


class Parameter(NamedTuple):
    """Its type is that of its default. A number lies from `low` to `high`."""

    default: Value
    help: str
    low: float = 0
    high: float = 1e100


_TINY = 1e-100  # for what must be above 0
_NO_EFFECT = "It has no effect here, where each weight finds its own rate."
_FEATURES = {
    "feature.minfreq": Parameter(
        0.0, "Features whose absolute values sum to less get no weight.", low=-1e100
    ),
    "feature.possible_states": Parameter(
        False, "Give every attribute a weight for every label, seen together or not."
    ),
    "feature.possible_transitions": Parameter(
        False, "Give every pair of labels a weight, seen together or not."
    ),
}
_C2 = Parameter(1.0, "The L2 penalty: c2 times the sum of the squared weights.")
_PERIOD = Parameter(10, "The iterations over which delta is measured; 0 turns that rule off.")
_DELTA_HELP = "Stop when the loss falls by less than this share in `period` iterations."
_PASSES = {
    "max_iterations": Parameter(100, "The most passes over the data."),
    "epsilon": Parameter(0.0, "Stop when a pass's mean loss on a sequence is below this."),
}

PARAMETERS: dict[str, dict[str, Parameter]] = {
    "lbfgs": {
        **_FEATURES,
        "c1": Parameter(0.0, "The L1 penalty: c1 times the sum of the absolute weights."),
        "c2": _C2,
        "max_iterations": Parameter(UNLIMITED, "The most iterations; 0 sets no limit."),
        "num_memories": Parameter(6, "The steps that L-BFGS remembers.", low=1, high=1000),
        "epsilon": Parameter(1e-5, "Stop when |gradient| / max(1, |weights|) is at most this."),
        "period": _PERIOD,
        "delta": Parameter(1e-5, _DELTA_HELP),
        "linesearch": Parameter(
            _LINE_SEARCHES[0], f"One of {', '.join(_LINE_SEARCHES)}. All mean backtracking here."
        ),
        "max_linesearch": Parameter(20, "The most trials in one line search.", low=1),
    },
    "l2sgd": {
        **_FEATURES,
        "c2": _C2,
        "max_iterations": Parameter(1000, "The most passes over the data."),
        "period": _PERIOD,
        "delta": Parameter(1e-6, _DELTA_HELP),
        "calibration.eta": Parameter(0.1, _NO_EFFECT),
        "calibration.rate": Parameter(2.0, _NO_EFFECT),
        "calibration.samples": Parameter(1000.0, _NO_EFFECT),
        "calibration.candidates": Parameter(10, _NO_EFFECT),
        "calibration.max_trials": Parameter(20, _NO_EFFECT),
    },
    "ap": {**_FEATURES, **_PASSES},
    "pa": {
        **_FEATURES,
        "type": Parameter(1, "0 leaves steps whole, 1 caps them at c, 2 damps them.", high=2),
        "c": Parameter(1.0, "How aggressive the steps of types 1 and 2 are.", low=_TINY),
        "error_sensitive": Parameter(True, "Ask for a wider margin where more labels are wrong."),
        "averaging": Parameter(True, "Keep the mean of the weights over all steps, not the last."),
        **_PASSES,
    },
    "arow": {
        **_FEATURES,
        "variance": Parameter(1.0, "The variance that each weight starts with.", low=_TINY),
        "gamma": Parameter(1.0, "The larger it is, the smaller the steps are.", low=_TINY),
        **_PASSES,
    },
}


def with_defaults(algorithm: str, given: Mapping[str, Value]) -> dict[str, Value]:
    return {name: given.get(name, each.default) for name, each in PARAMETERS[algorithm].items()}


def parse(name: str, parameter: Parameter, given: Any) -> Value:
    """As in CRFsuite, a number may be given as text, and an integer drops its fraction."""
    if isinstance(parameter.default, str):
        check_choice(name, given, _LINE_SEARCHES)
        return str(given)
    try:
        number = float(given)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number, not {given!r:.40}") from None
    if isinstance(parameter.default, bool) and math.isfinite(number):
        return bool(int(number))
    check_number(name, number, low=parameter.low, high=parameter.high)
    return type(parameter.default)(number)
