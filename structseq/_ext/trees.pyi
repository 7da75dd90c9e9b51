import numpy as np

SKETCH: int

def add_leaves(
    rows: np.ndarray,
    column: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    leaves: np.ndarray,
    scores: np.ndarray,
) -> None: ...
def leaf_sums(
    rows: np.ndarray,
    column: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    gradient: np.ndarray,
    p: np.ndarray,
) -> np.ndarray: ...
def best_tests(
    columns: np.ndarray,
    n_levels: np.ndarray,
    ordered: np.ndarray,
    nodes: np.ndarray,
    n_nodes: int,
    sketch: np.ndarray,
    l2: float,
    least_curvature: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
