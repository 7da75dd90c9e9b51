"""Gradient-boosted trees over rows of levels, for any loss on a vector of scores.

A tree adds a whole vector at each leaf, so one tree serves all classes. Its splits are chosen on a
few random projections of the gradient (Iosipoi and Vakhrushev's SketchBoost), so their cost does
not grow with the number of classes.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from structseq._ext.trees import SKETCH, add_leaves, best_tests, leaf_sums
from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.data.corpus import Scale
from structseq.predictors.models.forest import Forest, Splits, softmax

DEPTH = 6

_LARGEST_STEP = 4.0  # of a score, before the rate: Newton's step overshoots where p is near 0
_SAFE_SCORE = 70  # whose exponential fits in 32 bits
_ROW_SHARE = 0.6  # that a tree's splits are chosen on
_MOST_ROWS = 40_000
_COLUMN_SHARE = 0.5
_MOST_COLUMNS = 96
_SCREEN_EVERY = 10  # trees


class ScoredRows(ABC):
    """Rows with their answers, and the scores that the trees so far give them."""

    def __init__(self, rows: np.ndarray, scores: np.ndarray) -> None:
        self.rows = np.ascontiguousarray(rows)
        self.scores = scores.astype(np.float32, order="C")

    @abstractmethod
    def loss(self) -> float:
        """The mean over the rows."""

    @abstractmethod
    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The loss's gradient by each score, and the p whose p (1 - p) is its curvature."""

    def add(self, splits: Splits, leaves: np.ndarray) -> None:
        column, low, high = (each[None] for each in splits)
        add_leaves(self.rows, column, low, high, leaves[None], self.scores)


class ClassRows(ScoredRows):
    """Each row has one class, and the loss is -log softmax."""

    def __init__(self, rows: np.ndarray, classes: np.ndarray, scores: np.ndarray) -> None:
        super().__init__(rows, scores)
        self._own = np.arange(len(rows)), classes

    def loss(self) -> float:
        return float(-np.log(self._chances()[self._own].astype(float) + 1e-30).mean())

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        p = self._chances()
        gradient = p.copy()
        gradient[self._own] -= 1
        return gradient, p

    def _chances(self) -> np.ndarray:
        """The softmax, without the maximum of each row, which NumPy is slow to find."""
        if max(self.scores.max(initial=0), -self.scores.min(initial=0)) > _SAFE_SCORE:
            return softmax(self.scores)
        p = np.exp(self.scores)
        p /= np.einsum("ij->i", p)[:, None]
        return p


class Settings(NamedTuple):
    max_trees: int
    rate: float  # the share of Newton's step that a leaf takes
    l2: float = 3.0  # on the scores of a leaf
    least_curvature: float = 2.0  # on either side of a split
    least_share: float = 0.0  # of the greatest gain of a split so far in its tree
    patience: int = 20  # trees grown beyond the best
    least_gain: float = 1e-5  # of the held-out loss


class Boosted(NamedTuple):
    forest: Forest
    history: list[dict[str, Any]]
    stop_reason: str


def boost(
    train: ScoredRows,
    held_out: ScoredRows,
    scales: list[Scale],
    settings: Settings,
    rng: np.random.Generator,
) -> Boosted:
    """Add trees while the held-out loss falls."""
    grower = _Grower(train.rows, scales, settings, rng)
    trees: list[Splits] = []
    leaves, history = [], []
    n_best, best_loss, stop_reason = 1, np.inf, "max_trees"
    with one_blas_thread(), progress("Trees") as advance:
        while len(trees) < settings.max_trees:
            derivatives = train.derivatives()
            trees.append(grower.grow(*derivatives))
            leaves.append(_learn_leaves(train, trees[-1], *derivatives, settings))
            held_out.add(trees[-1], leaves[-1])
            loss = held_out.loss() if len(held_out.rows) else 0.0
            history.append({"n_trees": len(trees), "validation": loss})
            advance(f"held-out loss {loss:.3f}")
            if loss < best_loss - settings.least_gain:
                n_best, best_loss = len(trees), loss
            elif len(trees) - n_best == settings.patience:
                stop_reason = "validation"
                break
    return Boosted(Forest.of(trees[:n_best], leaves[:n_best]), history, stop_reason)


def with_new_leaves(forest: Forest, scored: ScoredRows, settings: Settings) -> Forest:
    """The same trees, whose leaves are learnt again from other rows."""
    trees = list(map(Splits, forest.column, forest.low, forest.high))
    leaves = [_learn_leaves(scored, splits, *scored.derivatives(), settings) for splits in trees]
    return Forest.of(trees, leaves)


def _learn_leaves(
    scored: ScoredRows, splits: Splits, gradient: np.ndarray, p: np.ndarray, settings: Settings
) -> np.ndarray:
    """Add a tree whose leaves take a share of Newton's step, and return them."""
    slope, curvature = leaf_sums(scored.rows, *splits, gradient, p)
    step = np.clip(-slope / (curvature + settings.l2), -_LARGEST_STEP, _LARGEST_STEP)
    leaves = (settings.rate * step).astype(np.float32)
    scored.add(splits, leaves)
    return leaves


class _Grower:
    """Chooses the splits of one tree after another, each on a sample of the rows and columns."""

    def __init__(
        self, rows: np.ndarray, scales: list[Scale], settings: Settings, rng: np.random.Generator
    ) -> None:
        self._columns, self._settings, self._rng = np.ascontiguousarray(rows.T), settings, rng
        self._n_levels = np.array([scale.n_levels for scale in scales], np.int64)
        self._ordered = np.array([scale.ordered for scale in scales], np.uint8)
        varies = (self._columns != self._columns[:, :1]).any(axis=1)
        self._useful = np.flatnonzero(varies) if varies.any() else np.arange(1)
        self._n_grown = 0

    def grow(self, gradient: np.ndarray, p: np.ndarray) -> Splits:
        """The splits that most reduce the loss, level by level."""
        share = min(_ROW_SHARE, _MOST_ROWS / max(1, len(p)))
        sample = np.flatnonzero(self._rng.random(len(p)) < share)
        sketch = self._sketch(gradient[sample], p[sample])
        chosen = self._choose_columns(sample, sketch)
        columns = self._columns[chosen].take(sample, axis=1)
        levels, nodes = [], np.zeros(len(sample), np.int32)  # numbered within their level
        greatest = 0.0
        for depth in range(DEPTH):
            gains, lows, highs = self._best_tests(columns, chosen, nodes, 2**depth, sketch)
            best = gains.argmax(axis=0), np.arange(2**depth)
            greatest = max(greatest, gains.max())
            is_split = gains[best] > self._settings.least_share * greatest
            low = np.where(is_split, lows[best], 0).astype(np.uint8)
            high = np.where(is_split, highs[best], 255).astype(np.uint8)
            levels.append(Splits(chosen[best[0]].astype(np.int32), low, high))
            tested = columns.take(best[0][nodes] * len(sample) + np.arange(len(sample)))
            nodes = 2 * nodes + ((low[nodes] <= tested) & (tested <= high[nodes]))
        self._n_grown += 1
        return Splits._make(map(np.concatenate, zip(*levels, strict=True)))

    def _choose_columns(self, sample: np.ndarray, sketch: np.ndarray) -> np.ndarray:
        """Some at random. Among very many, half are those that would split the root best."""
        useful, n_wanted = self._useful, max(1, round(_COLUMN_SHARE * len(self._useful)))
        if n_wanted <= _MOST_COLUMNS:
            return self._rng.choice(useful, n_wanted, replace=False)
        if self._n_grown % _SCREEN_EVERY == 0:
            columns = self._columns[useful].take(sample, axis=1)
            root = np.zeros(len(sample), np.int32)
            gains, _, _ = self._best_tests(columns, useful, root, 1, sketch)
            self._useful = useful = useful[np.argsort(-gains[:, 0], kind="stable")]
        best, others = np.split(useful, [_MOST_COLUMNS // 2])
        return np.concatenate([best, self._rng.choice(others, _MOST_COLUMNS // 2, replace=False)])

    def _best_tests(
        self,
        columns: np.ndarray,
        chosen: np.ndarray,
        nodes: np.ndarray,
        n_nodes: int,
        sketch: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scales = self._n_levels[chosen], self._ordered[chosen]
        penalties = self._settings.l2, self._settings.least_curvature
        return best_tests(columns, *scales, nodes, n_nodes, sketch, *penalties)

    def _sketch(self, gradient: np.ndarray, p: np.ndarray) -> np.ndarray:
        """For each row, a few projections of its gradient, and then its total curvature."""
        n_rows, n_scores = gradient.shape
        if n_scores > SKETCH:
            directions, _ = np.linalg.qr(self._rng.normal(size=(n_scores, SKETCH)))
            gradient = gradient @ directions.astype(np.float32)
        sketch = np.zeros((n_rows, SKETCH + 1), np.float32)
        sketch[:, : gradient.shape[1]] = gradient
        sketch[:, -1] = np.einsum("ij,ij->i", p, 1 - p) + 1e-12  # so that only an empty cell has 0
        return sketch
