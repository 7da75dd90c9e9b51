"""Growing gradient-boosted trees that classify rows of levels.

A tree adds a whole vector of scores at each leaf, so one tree serves all classes. Its splits are
chosen on a few random projections of the gradient (Iosipoi and Vakhrushev's SketchBoost), so
their cost does not grow with the number of classes.
"""

import numpy as np

from structseq.data.corpus import Scale
from structseq.predictors.models.forest import Tests, indicators, reach

DEPTH = 6
_L2 = 3.0  # on the scores of a leaf
_LARGEST_STEP = 4.0  # of a score, before the rate: Newton's step overshoots where p is near 0
_LEAST_CURVATURE = 2.0  # on either side of a split
_SKETCH = 7  # projections of the gradient
_ROW_SHARE = 0.6  # that a tree's splits are chosen on
_MOST_ROWS = 40_000
_COLUMN_SHARE = 0.5


class ScoredRows:
    """Rows with their classes, and the scores that the trees so far give them."""

    def __init__(self, rows: np.ndarray, classes: np.ndarray, scores: np.ndarray) -> None:
        self.rows = rows
        self.scores = scores.astype(np.float32)  # (rows, classes)
        self._own = np.arange(len(rows)), classes

    def log_probabilities(self) -> np.ndarray:
        """Of each row's own class."""
        scores = self.scores - self.scores.max(axis=1, keepdims=True)
        return (scores[self._own] - np.log(np.exp(scores).sum(axis=1))).astype(float)

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of -log p by each score, and the diagonal of its Hessian."""
        p = np.exp(self.scores - self.scores.max(axis=1, keepdims=True))
        p /= p.sum(axis=1, keepdims=True)
        curvature = p * (1 - p)
        gradient = p
        gradient[self._own] -= 1
        return gradient, curvature

    def learn_leaves(
        self, tests: Tests, gradient: np.ndarray, curvature: np.ndarray, rate: float
    ) -> np.ndarray:
        """Add a tree whose leaves take a share of Newton's step, and return them."""
        reached = reach(tests, self.rows)
        members = indicators(reached, len(tests.column) + 1).T
        step = -(members @ gradient) / (members @ curvature + _L2)
        leaves = rate * np.clip(step, -_LARGEST_STEP, _LARGEST_STEP)
        self.scores += leaves[reached[:, 0]]
        return leaves

    def add(self, tests: Tests, leaves: np.ndarray) -> None:
        """Add a tree that was learnt from other examples."""
        self.scores += leaves[reach(tests, self.rows)[:, 0]]


class Grower:
    """Chooses the tests of one tree after another, for rows whose columns have these scales."""

    def __init__(self, scales: list[Scale], rng: np.random.Generator) -> None:
        self._rng = rng
        self._n_cells = np.array([scale.n_levels + 1 for scale in scales])  # MISSING has one too
        self._ranges = [_candidate_ranges(scale) for scale in scales]

    def grow(self, rows: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> Tests:
        """The tests that most reduce the loss, level by level, on a sample of rows and columns."""
        n_rows, n_columns = rows.shape
        share = min(_ROW_SHARE, _MOST_ROWS / n_rows)
        sample = np.flatnonzero(self._rng.random(n_rows) < share)
        columns = self._rng.choice(n_columns, max(1, round(_COLUMN_SHARE * n_columns)), False)
        rows = rows[sample]
        statistics = self._sketch(gradient[sample], curvature[sample])

        # A histogram has a cell for each level of each column, and a test adds up a run of cells.
        offsets = np.cumsum(self._n_cells[columns]) - self._n_cells[columns]
        n_cells = int(self._n_cells[columns].sum())
        cells = rows[:, columns] + offsets.astype(np.int32)
        low, high = np.concatenate([self._ranges[column] for column in columns]).T
        counts = [len(self._ranges[column]) for column in columns]
        column, offset = np.repeat(columns, counts), np.repeat(offsets, counts)

        levels = []
        nodes = np.zeros(len(rows), np.int32)  # numbered within their level
        for depth in range(DEPTH):
            n_nodes = 2**depth
            members = indicators(cells * n_nodes + nodes[:, None], n_cells * n_nodes).T
            histograms = (members @ statistics).reshape(n_cells, n_nodes, -1)
            below = np.zeros((n_cells + 1, *histograms.shape[1:]))
            np.cumsum(histograms, axis=0, out=below[1:])
            passing = below[offset + high + 1] - below[offset + low]
            gains = _gains(passing, total=below[self._n_cells[columns[0]]])
            best, splits = gains.argmax(axis=0), gains.max(axis=0) > 0
            tests = Tests(
                column=column[best].astype(np.int32),
                low=np.where(splits, low[best], 0).astype(np.uint8),
                high=np.where(splits, high[best], 255).astype(np.uint8),
            )
            levels.append(tests)
            tested = rows[np.arange(len(rows)), tests.column[nodes]]
            nodes = 2 * nodes + ((tests.low[nodes] <= tested) & (tested <= tests.high[nodes]))
        return Tests._make(map(np.concatenate, zip(*levels, strict=True)))

    def _sketch(self, gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """For each row, a few projections of its gradient, and then its total curvature."""
        n_classes = gradient.shape[1]
        if n_classes > _SKETCH:
            directions, _ = np.linalg.qr(self._rng.normal(size=(n_classes, _SKETCH)))
            gradient = gradient @ directions.astype(np.float32)
        return np.column_stack([gradient, curvature.sum(axis=1)])


def _candidate_ranges(scale: Scale) -> np.ndarray:
    """The (low, high) that a test may have. Level 0, MISSING, may go with either side."""
    if not scale.ordered:
        return np.array([(level, level) for level in range(scale.n_levels + 1)])
    with_missing = [(0, level) for level in range(scale.n_levels + 1)]
    without_missing = [(1, level) for level in range(1, scale.n_levels)]
    return np.array(with_missing + without_missing)


def _gains(passing: np.ndarray, total: np.ndarray) -> np.ndarray:
    """How much each test would lower the loss at each node, from sums of `_sketch`'s rows.

    Newton's step in a leaf with the sums G and H lowers it in proportion to |G|^2 / (H + l2).
    """

    def gain(sums: np.ndarray) -> np.ndarray:
        gradient = sums[..., :-1]
        return np.einsum("...k,...k->...", gradient, gradient) / (sums[..., -1] + _L2)

    failing = total - passing
    gains = gain(passing) + gain(failing) - gain(total)
    gains[np.minimum(passing[..., -1], failing[..., -1]) < _LEAST_CURVATURE] = 0
    return gains
