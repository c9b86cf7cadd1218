"""Exact k nearest neighbours, by brute force or a ball tree.

Both screen in float32 with a margin for its rounding, and confirm in float64 with one function, so
they give the same answer. Ties go to the lower index, and a point is not its own neighbour.
"""

import numpy as np
from numba import njit, prange

from mftools.arrays import Floats, Ints

AXES = 32  # coordinates of the sketch: leading principal axes, then the length of what they leave
LEAF = 32
_QUERIES = 48  # per task; their rows stay in cache while the candidates stream past
_FAST = {"reassoc", "contract"}
_EPSILON = 2.0**-23


@njit(fastmath=_FAST, cache=True)
def _offer(points: Floats, query: int, candidate: int, nearest: Ints, sq_distances: Floats) -> None:
    """Measure a candidate exactly, and insert it in the query's sorted row if it belongs there."""
    distance = 0.0
    for axis in range(points.shape[1]):
        distance += (points[query, axis] - points[candidate, axis]) ** 2
    place = nearest.shape[1]
    while place > 0 and (
        distance < sq_distances[query, place - 1]
        or (distance == sq_distances[query, place - 1] and candidate < nearest[query, place - 1])
    ):
        place -= 1
        if place + 1 < nearest.shape[1]:
            nearest[query, place + 1] = nearest[query, place]
            sq_distances[query, place + 1] = sq_distances[query, place]
    if place < nearest.shape[1]:
        nearest[query, place], sq_distances[query, place] = candidate, distance


@njit(fastmath=_FAST, cache=True)
def _products(rows: Floats, first: int, other: int, out: Floats) -> None:
    """Dot products of three rows from `first` with four from `other`: twelve sums held in registers."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = np.float32(0)
    for axis in range(rows.shape[1]):
        a, b, c = rows[first, axis], rows[first + 1, axis], rows[first + 2, axis]
        x = rows[other, axis]
        a0, b0, c0 = a0 + a * x, b0 + b * x, c0 + c * x
        x = rows[other + 1, axis]
        a1, b1, c1 = a1 + a * x, b1 + b * x, c1 + c * x
        x = rows[other + 2, axis]
        a2, b2, c2 = a2 + a * x, b2 + b * x, c2 + c * x
        x = rows[other + 3, axis]
        a3, b3, c3 = a3 + a * x, b3 + b * x, c3 + c * x
    out[0, 0], out[0, 1], out[0, 2], out[0, 3] = a0, a1, a2, a3
    out[1, 0], out[1, 1], out[1, 2], out[1, 3] = b0, b1, b2, b3
    out[2, 0], out[2, 1], out[2, 2], out[2, 3] = c0, c1, c2, c3


@njit(parallel=True, cache=True)
def brute_force(
    points: Floats, rounded: Floats, sq_lengths: Floats, scale: float, nearest: Ints, sq_distances: Floats
) -> None:
    """`rounded` is (points − centre) × scale in float32, padded with zeros to a multiple of 12 rows."""
    n = len(points)
    kept = 1 - (rounded.shape[1] + 8) * _EPSILON  # bounds the error of |x|² + |y|² − 2x·y
    for task in prange((n + _QUERIES - 1) // _QUERIES):
        products = np.empty((3, 4), np.float32)
        for other in range(0, n, 4):
            for first in range(task * _QUERIES, min(n, (task + 1) * _QUERIES), 3):
                _products(rounded, first, other, products)
                for query in range(first, min(n, first + 3)):
                    limit = sq_distances[query, -1] * scale * scale + 1e-30
                    for candidate in range(other, min(n, other + 4)):
                        floor = (sq_lengths[query] + sq_lengths[candidate]) * kept
                        if (
                            floor - 2 * products[query - first, candidate - other] <= limit
                            and candidate != query
                        ):
                            _offer(points, query, candidate, nearest, sq_distances)


@njit(fastmath=_FAST, cache=True)
def build_tree(sketch: Floats, order: Ints, balls: Floats, radii: Floats, leaves: Floats) -> None:
    """Halve the points along their widest axis until each leaf is at most LEAF of them.

    Node i has the children 2i and 2i + 1, and the last half of the nodes are the leaves. Each has a
    ball (centre and radius) and, to sharpen it, a box: `balls[node]` is the centre, low and high
    corner. A leaf's coordinates are stored axis by axis.
    """
    n, count = len(sketch), len(leaves)
    for node in range(1, 2 * count):
        width = 1
        while 2 * width <= node:
            width *= 2
        start, stop = (node - width) * n // width, (node - width + 1) * n // width
        centre, low, high = balls[node, 0], balls[node, 1], balls[node, 2]
        for axis in range(AXES):
            centre[axis], low[axis], high[axis] = 0, np.inf, -np.inf
        for place in range(start, stop):
            point = sketch[order[place]]
            for axis in range(AXES):
                centre[axis] += point[axis] / np.float32(stop - start)
                low[axis], high[axis] = min(low[axis], point[axis]), max(high[axis], point[axis])
        farthest, widest = np.float32(0), 0
        for place in range(start, stop):
            point, distance = sketch[order[place]], np.float32(0)
            for axis in range(AXES):
                distance += (point[axis] - centre[axis]) ** 2
            farthest = max(farthest, distance)
        radii[node] = np.sqrt(farthest)
        if node >= count:
            for place in range(start, stop):
                for axis in range(AXES):
                    leaves[node - count, axis, place - start] = sketch[order[place], axis]
            continue
        for axis in range(AXES):
            if high[axis] - low[axis] > high[widest] - low[widest]:
                widest = axis
        middle, left, right = (2 * (node - width) + 1) * n // (2 * width), start, stop - 1
        while left < right:  # quickselect
            pivot, i, j = sketch[order[middle], widest], left, right
            while i <= j:
                while sketch[order[i], widest] < pivot:
                    i += 1
                while sketch[order[j], widest] > pivot:
                    j -= 1
                if i <= j:
                    order[i], order[j] = order[j], order[i]
                    i, j = i + 1, j - 1
            left, right = (i if j < middle else left), (j if middle < i else right)


@njit(fastmath=_FAST, cache=True)
def _node_floor(sketch: Floats, query: int, balls: Floats, radii: Floats, node: int) -> float:
    """No point under the node is nearer than this, squared."""
    to_centre = to_box = zero = np.float32(0)
    for axis in range(sketch.shape[1]):
        x = sketch[query, axis]
        below, above = balls[node, 1, axis] - x, x - balls[node, 2, axis]
        gap = below if below > above else above
        gap = gap if gap > zero else zero
        to_box += gap * gap
        to_centre += (x - balls[node, 0, axis]) * (x - balls[node, 0, axis])
    to_ball = max(np.sqrt(to_centre) - radii[node], zero)
    return max(to_box, to_ball * to_ball)


@njit(fastmath=_FAST, cache=True)
def _search_one(
    points: Floats,
    sketch: Floats,
    scale: float,
    tree: tuple[Ints, Floats, Floats, Floats],
    query: int,
    found: tuple[Ints, Floats],
    scratch: tuple[Ints, Floats, Floats],
) -> int:
    (order, balls, radii, leaves), (nearest, sq_distances), (stack, stacked_floors, floors) = (
        tree,
        found,
        scratch,
    )
    n, count = len(points), len(leaves)
    limit, measured, depth = np.inf, 0, 1
    stack[0], stacked_floors[0] = 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        if stacked_floors[depth] > limit:
            continue
        if node < count:
            left = _node_floor(sketch, query, balls, radii, 2 * node)
            right = _node_floor(sketch, query, balls, radii, 2 * node + 1)
            stack[depth], stacked_floors[depth] = 2 * node + (left <= right), max(left, right)
            stack[depth + 1], stacked_floors[depth + 1] = 2 * node + (left > right), min(left, right)
            depth += 2
            continue
        leaf = node - count
        for place in range(leaves.shape[2]):
            floor = np.float32(0)
            for axis in range(AXES):
                gap = leaves[leaf, axis, place] - sketch[query, axis]
                floor += gap * gap
            floors[place] = floor
        start = leaf * n // count
        for place in range((leaf + 1) * n // count - start):
            if floors[place] <= limit and order[start + place] != query:
                _offer(points, query, order[start + place], nearest, sq_distances)
                # The sketch lies in the unit ball, so its rounding errors are absolute.
                limit = (np.sqrt(sq_distances[query, -1]) * scale + 64 * _EPSILON) ** 2
                measured += 1
    return measured


@njit(parallel=True, cache=True)
def search_tree(
    points: Floats,
    sketch: Floats,
    scale: float,
    tree: tuple[Ints, Floats, Floats, Floats],
    queries: Ints,
    nearest: Ints,
    sq_distances: Floats,
    measured: Ints,
) -> None:
    """`sketch` distances are at most scale × the true ones. `measured` counts exact distances by query."""
    order, balls, radii, leaves = tree
    for task in prange((len(queries) + _QUERIES - 1) // _QUERIES):
        scratch = np.empty(64, np.int64), np.empty(64, np.float32), np.empty(LEAF, np.float32)
        for place in range(task * _QUERIES, min(len(queries), (task + 1) * _QUERIES)):
            measured[place] = _search_one(
                points,
                sketch,
                scale,
                (order, balls, radii, leaves),
                queries[place],
                (nearest, sq_distances),
                scratch,
            )
