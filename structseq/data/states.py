"""What a predictor keeps of some prefixes: arrays with a row for each, in tuples that may nest."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

State = tuple[Any, ...]


def map_state(function: Callable[..., np.ndarray], *states: State) -> State:
    """The state whose arrays are a function of the corresponding ones in these."""
    return tuple(
        function(*parts) if isinstance(parts[0], np.ndarray) else map_state(function, *parts)
        for parts in zip(*states, strict=True)
    )


def take_rows(state: State, rows: np.ndarray) -> State:
    return map_state(lambda array: array[rows], state)


def join_rows(states: Iterable[State]) -> State:
    return map_state(lambda *arrays: np.concatenate(arrays), *states)
