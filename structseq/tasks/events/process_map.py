"""The layout of a process map, or directly-follows graph."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from structseq.data.symbols import END

START = None
BOX = 190, 38  # its width and height

_LABEL = 60, 16
_COLUMN, _ROW, _MARGIN = 300, 120, 130
_MOST_ACTIVITIES, _MOST_ARROWS = 24, 45
_LEAST_SHARE = 0.005  # of the commonest step's count
_LABEL_PLACES = 0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8  # along an arrow, the best first

Step = tuple[Any, Any]  # an activity or START, and the next one or END
Point = tuple[float, float]


class Box(NamedTuple):
    activity: Any
    n_events: int
    x: float  # of its centre
    y: float


class Arrow(NamedTuple):
    step: Step
    n_taken: int
    path: str
    width: float
    label_at: Point | None  # None if it has no label, or there is no room


class ProcessMap:
    """The commonest activities and steps. No label covers a box or a commoner step's label."""

    def __init__(self, steps: Counter[Step], has_label: Callable[[Step], bool]) -> None:
        most = max(steps.values(), default=1)
        boxes = _boxes(steps, _LEAST_SHARE * most)
        self.boxes, self.arrows = list(boxes.values()), list[Arrow]()
        self.width = max(box.x for box in self.boxes) + _COLUMN / 2 + _MARGIN
        self.height = boxes[END].y + BOX[1]
        self._covered = [((box.x, box.y), BOX) for box in self.boxes]
        entered, left = set(), set()
        for step, n in steps.most_common():
            is_wanted = n >= _LEAST_SHARE * most and len(self.arrows) < _MOST_ARROWS
            if set(step) <= boxes.keys() and (
                is_wanted or step[0] not in left or step[1] not in entered
            ):
                left.add(step[0])
                entered.add(step[1])
                points = _curve(boxes[step[0]], boxes[step[1]])
                path = "M{} C{} {} {}".format(*(f"{x:.0f},{y:.0f}" for x, y in points))
                label_at = self._take_room(points) if has_label(step) else None
                self.arrows.append(
                    Arrow(step, n, path, round(1 + 6 * (n / most) ** 0.5, 1), label_at)
                )

    def _take_room(self, points: list[Point]) -> Point | None:
        for t in _LABEL_PLACES:
            weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
            x, y = np.dot(weights, points).round().tolist()
            if not any(
                2 * abs(x - at[0]) < size[0] + _LABEL[0]
                and 2 * abs(y - at[1]) < size[1] + _LABEL[1]
                for at, size in self._covered
            ):
                self._covered.append(((x, y), _LABEL))
                return x, y
        return None


def _boxes(steps: Counter[Step], least: float) -> dict[Any, Box]:
    """Each activity is a row below the one that most often leads to it."""
    counts, n_cases = Counter[Any](), 0
    for (before, activity), n in steps.items():
        counts[activity] += n
        n_cases += n * (before is START)
    n_ends = counts.pop(END, 0)
    waiting = [activity for activity, n in counts.most_common(_MOST_ACTIVITIES) if n >= least]
    rows: dict[Any, int] = {START: 0}
    while waiting:  # Prim's algorithm, for the heaviest tree
        before, activity = max(((a, b) for a in rows for b in waiting), key=steps.__getitem__)
        rows[activity] = rows[before] + 1
        waiting.remove(activity)
    rows[END] = max(rows.values()) + 1
    counts.update({START: n_cases, END: n_ends})
    sizes, placed, boxes = Counter(rows.values()), Counter[int](), dict[Any, Box]()
    for activity, row in rows.items():
        column = placed[row] + (max(sizes.values()) - sizes[row] + 1) / 2
        placed[row] += 1
        x, y = _MARGIN + column * _COLUMN, BOX[1] + row * _ROW
        boxes[activity] = Box(activity, counts[activity], x, y)
    return boxes


def _curve(source: Box, target: Box) -> list[Point]:
    """A Bézier curve: straight down to the next row, and otherwise round the side."""
    x, y, to_x, to_y = source.x, source.y, target.x, target.y
    across, down = BOX[0] / 2, BOX[1] / 2
    if source is target:
        edge = x + across
        return [(edge, y - 9), (edge + 50, y - 28), (edge + 50, y + 28), (edge, y + 9)]
    if to_y == y:
        side = math.copysign(down, to_x - x)  # above going right, and below going left
        return [(x, y - side), (x, y - 3 * side), (to_x, y - 3 * side), (to_x, y - side)]
    if to_y - y == _ROW:
        return [(x, y + down), (x, y + _ROW / 2), (to_x, y + _ROW / 2), (to_x, to_y - down)]
    # Round the outer side of the lower box; in one column, down on the right and up on the left.
    side = math.copysign(1, (to_x - x) * (to_y - y) or to_y - y)
    edge, out = side * across, side * (across + min(_MARGIN, 30 + abs(to_y - y) / 4))
    return [(x + edge, y), (x + out, y), (to_x + out, to_y), (to_x + edge, to_y)]
