import numpy as np

RECENT_SYMBOLS: int
HIGHEST_COUNT: int

def extend_summaries(
    before: np.ndarray,
    symbols: np.ndarray,
    levels: np.ndarray,
    is_category: np.ndarray,
    n_counted: int,
    after: np.ndarray,
) -> None: ...
def interpolate_order(
    p: np.ndarray,
    keys: np.ndarray,
    older_codes: np.ndarray,
    contexts: np.ndarray,
    grams: np.ndarray,
    shares: np.ndarray,
    left_over: np.ndarray,
) -> None: ...
