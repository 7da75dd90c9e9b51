from enum import IntEnum
from typing import Any

import numpy as np

class Rule(IntEnum):
    PERCEPTRON = 0
    PASSIVE_AGGRESSIVE = 1
    AROW = 2

def aligned_zeros(size: int) -> np.ndarray: ...
def padded(n: int) -> int: ...

class MistakeLearner:
    n_steps: int
    def __init__(
        self,
        problem: Any,
        rule: Rule,
        limit: float,
        damping: float,
        counts_errors: bool,
        lags: np.ndarray | None,
    ) -> None: ...
    def learn(self, order: np.ndarray) -> float: ...

class GradientLearner:
    def __init__(self, problem: Any, squares: np.ndarray, decays: np.ndarray) -> None: ...
    def learn(self, order: np.ndarray, eta: float) -> float: ...
