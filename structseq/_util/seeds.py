"""The argument `random_state`."""

import numpy as np

from structseq._util.checks import check_integer

Seed = int | np.random.Generator | np.random.RandomState | None


def check_seed(random_state: Seed) -> None:
    if not isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        check_integer("random_state", random_state, low=0)


def as_generator(random_state: Seed) -> np.random.Generator:
    is_legacy = isinstance(random_state, np.random.RandomState)  # which older NumPy refuses here
    return np.random.default_rng(draw_seed(random_state) if is_legacy else random_state)


def draw_seed(random_state: Seed) -> int:
    """An integer seed: the given one, or one drawn from a generator."""
    check_seed(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return int(random_state)
