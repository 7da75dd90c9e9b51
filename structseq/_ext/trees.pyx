"""Boosted trees over rows of levels, which are bytes.

Trees are full: node n has the children 2n + 1 and 2n + 2. A row goes right at a node if its level
in the node's column is from `low` to `high`. The callers see to it that columns are in range.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

cdef enum:
    WIDTH = 8  # numbers for each row in a histogram: projections of the gradient, then curvature
    LEVELS = 256
    GROUP = 8  # trees that are descended side by side, so that their loads overlap

SKETCH = WIDTH - 1


def add_leaves(
    const uint8_t[:, ::1] rows,
    const int32_t[:, ::1] column,
    const uint8_t[:, ::1] low,
    const uint8_t[:, ::1] high,
    const float[:, :, ::1] leaves,
    float[:, ::1] scores,
):
    """Add to each row's scores the leaf that it reaches in each tree."""
    cdef Py_ssize_t n_trees = column.shape[0], n_nodes = column.shape[1]
    cdef Py_ssize_t row, group, first, tree, n, g, k, node
    cdef Py_ssize_t[GROUP] nodes
    cdef uint8_t level
    cdef const float* leaf
    cdef float* total
    with nogil:
        # A group of trees stays in the cache while all the rows pass through it.
        for group in range((n_trees + GROUP - 1) // GROUP):
            first = group * GROUP
            n = min(<Py_ssize_t>GROUP, n_trees - first)
            for row in range(rows.shape[0]):
                for g in range(n):
                    nodes[g] = 0
                while nodes[0] < n_nodes:
                    for g in range(n):
                        tree, node = first + g, nodes[g]
                        level = rows[row, column[tree, node]]
                        nodes[g] = 2 * node + 1 + (
                            (low[tree, node] <= level) & (level <= high[tree, node])
                        )
                total = &scores[row, 0]
                for g in range(n):
                    leaf = &leaves[first + g, nodes[g] - n_nodes, 0]
                    for k in range(scores.shape[1]):
                        total[k] += leaf[k]


def leaf_sums(
    const uint8_t[:, ::1] rows,
    const int32_t[::1] column,
    const uint8_t[::1] low,
    const uint8_t[::1] high,
    const float[:, ::1] gradient,
    const float[:, ::1] p,
):
    """For each leaf of one tree, the sums over its rows of the gradient and of p (1 - p)."""
    cdef Py_ssize_t n_nodes = column.shape[0], row, node, k
    cdef uint8_t level
    result = np.zeros((2, n_nodes + 1, p.shape[1]))
    cdef double[:, :, ::1] sums = result
    with nogil:
        for row in range(rows.shape[0]):
            node = 0
            while node < n_nodes:
                level = rows[row, column[node]]
                node = 2 * node + 1 + ((low[node] <= level) & (level <= high[node]))
            node -= n_nodes
            for k in range(p.shape[1]):
                sums[0, node, k] += gradient[row, k]
                sums[1, node, k] += p[row, k] * (<float>1 - p[row, k])
    return result


def best_tests(
    const uint8_t[:, ::1] columns,
    const int64_t[::1] n_levels,
    const uint8_t[::1] ordered,
    const int32_t[::1] nodes,
    Py_ssize_t n_nodes,
    const float[:, ::1] sketch,
    float l2,
    float least_curvature,
):
    """For each column and node, the greatest gain of a test, with that test's `low` and `high`.

    `columns` is (columns, rows), and `nodes` says where each row is. A test is one category, or
    the ordered levels up to some, with or without level 0, which stands for a missing value.
    """
    shape = (columns.shape[0], n_nodes)
    results = np.zeros(shape, np.float32), np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    cdef float[:, ::1] gains = results[0]
    cdef uint8_t[:, ::1] lows = results[1], highs = results[2]
    cdef float[::1] histograms = np.empty(n_nodes * LEVELS * WIDTH, np.float32)
    cdef float[WIDTH] total, passing
    cdef float* histogram
    cdef float* cell
    cdef const float* own
    cdef float gain, before
    cdef Py_ssize_t c, row, node, level, k, n_cells, low
    with nogil:
        for c in range(columns.shape[0]):
            n_cells = n_levels[c] + 1
            memset(&histograms[0], 0, n_nodes * n_cells * WIDTH * sizeof(float))
            for row in range(columns.shape[1]):
                cell = &histograms[(nodes[row] * n_cells + columns[c, row]) * WIDTH]
                own = &sketch[row, 0]
                for k in range(WIDTH):
                    passing[k] = cell[k] + own[k]
                for k in range(WIDTH):
                    cell[k] = passing[k]
            for node in range(n_nodes):
                histogram = &histograms[node * n_cells * WIDTH]
                memset(total, 0, sizeof(total))
                for level in range(n_cells):
                    for k in range(WIDTH):
                        total[k] += histogram[level * WIDTH + k]
                if total[WIDTH - 1] < 2 * least_curvature:
                    continue
                before = reduction(total, l2)
                for low in range(2 if ordered[c] and histogram[WIDTH - 1] > 0 else 1):
                    memset(passing, 0, sizeof(passing))
                    for level in range(low, n_cells):
                        cell = &histogram[level * WIDTH]
                        if cell[WIDTH - 1] == 0:
                            continue
                        for k in range(WIDTH):
                            passing[k] = passing[k] + cell[k] if ordered[c] else cell[k]
                        gain = split_reduction(passing, total, l2, least_curvature) - before
                        if gain > gains[c, node]:
                            gains[c, node], highs[c, node] = gain, level
                            lows[c, node] = low if ordered[c] else level
    return results


cdef inline float reduction(const float* sums, float l2) noexcept nogil:
    # Newton's step in a leaf with the sums G and H lowers the loss in proportion to |G|^2 / (H + l2).
    cdef float square = 0
    cdef Py_ssize_t k
    for k in range(WIDTH - 1):
        square += sums[k] * sums[k]
    return square / (sums[WIDTH - 1] + l2)


cdef inline float split_reduction(
    const float* passing, const float* total, float l2, float least_curvature
) noexcept nogil:
    cdef float[WIDTH] failing
    cdef Py_ssize_t k
    for k in range(WIDTH):
        failing[k] = total[k] - passing[k]
    if min(passing[WIDTH - 1], failing[WIDTH - 1]) < least_curvature:
        return 0
    return reduction(passing, l2) + reduction(failing, l2)
