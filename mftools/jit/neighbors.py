"""Exact k nearest neighbours, by brute force or a ball tree.

Both screen in float32 with a margin for its rounding, and confirm in float64 with one function, so
they give the same answer. Ties go to the lower index, and a point is not its own neighbour.
"""

from typing import Any

import numpy as np
from numba import njit, prange

from mftools.arrays import Floats, Ints
from mftools.jit import INNER

AXES = 48  # coordinates of the sketch, on leading principal axes
TREE_AXES = 16  # the tree is built on the first of them
LEAF = 64
_QUERIES = 48  # per task; their rows stay in cache while the candidates stream past
_EPSILON = 2.0**-23
_FAR = 3.0  # beyond any distance in the unit ball

Tree = tuple[Ints, Ints, Floats, Floats, Floats]

# These allocate nothing, so they can do without the reference counting that would dominate their time.
_UNCOUNTED: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}
_inner = njit(**_UNCOUNTED, **INNER)


@_inner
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


@_inner
def _products(rows: Floats, first: int, others: Floats, other: int, out: Floats) -> None:
    """Dot products of three rows from `first` with four from `other`: twelve sums held in registers."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = np.float32(0)
    for axis in range(rows.shape[1]):
        a, b, c = rows[first, axis], rows[first + 1, axis], rows[first + 2, axis]
        x = others[other, axis]
        a0, b0, c0 = a0 + a * x, b0 + b * x, c0 + c * x
        x = others[other + 1, axis]
        a1, b1, c1 = a1 + a * x, b1 + b * x, c1 + c * x
        x = others[other + 2, axis]
        a2, b2, c2 = a2 + a * x, b2 + b * x, c2 + c * x
        x = others[other + 3, axis]
        a3, b3, c3 = a3 + a * x, b3 + b * x, c3 + c * x
    out[0, 0], out[0, 1], out[0, 2], out[0, 3] = a0, a1, a2, a3
    out[1, 0], out[1, 1], out[1, 2], out[1, 3] = b0, b1, b2, b3
    out[2, 0], out[2, 1], out[2, 2], out[2, 3] = c0, c1, c2, c3


@njit(parallel=True, fastmath={"reassoc", "contract"}, cache=True)
def into_unit_ball(points: Floats, centre: Floats, rounded: Floats, sq_lengths: Floats) -> float:
    """Fill `rounded` with (points − centre) × scale and `sq_lengths` to match, and return the scale."""
    longest = 0.0
    for row in prange(len(points)):
        total = 0.0
        for axis in range(len(centre)):
            total += (points[row, axis] - centre[axis]) ** 2
        sq_lengths[row] = total
        longest = max(longest, total)
    scale = 1 / np.sqrt(longest) if longest else 1.0
    for row in prange(len(points)):
        sq_lengths[row] *= scale * scale
        for axis in range(len(centre)):
            rounded[row, axis] = (points[row, axis] - centre[axis]) * scale
    return scale


@njit(parallel=True, cache=True)
def project(rounded: Floats, axes: Floats, sketch: Floats) -> None:
    for block in prange(len(rounded) // 3):
        for axis in range(0, AXES, 4):
            _products(rounded, 3 * block, axes, axis, sketch[3 * block :, axis:])


@_inner
def _screen(
    points: Floats,
    rounded: Floats,
    sq_lengths: Floats,
    scale: float,
    start: int,
    products: Floats,
    nearest: Ints,
    sq_distances: Floats,
) -> None:
    """Every point against the task's queries."""
    n = len(points)
    kept = 1 - (rounded.shape[1] + 8) * _EPSILON  # bounds the error of |x|² + |y|² − 2x·y
    for other in range(0, n, 4):
        for first in range(start, min(n, start + _QUERIES), 3):
            _products(rounded, first, rounded, other, products)
            for row in range(3):
                query = np.uint64(min(first + row, n - 1))
                limit = sq_distances[query, -1] * scale * scale + 1e-30 - sq_lengths[query] * kept
                for column in range(4):
                    candidate = other + column
                    near = sq_lengths[np.uint64(candidate)] * kept - 2 * products[row, column] <= limit
                    if near and candidate != first + row and max(candidate, first + row) < n:
                        _offer(points, first + row, candidate, nearest, sq_distances)


@njit(parallel=True, cache=True)
def brute_force(
    points: Floats, rounded: Floats, sq_lengths: Floats, scale: float, nearest: Ints, sq_distances: Floats
) -> None:
    """`rounded` and `sq_lengths` are those of `into_unit_ball`, padded to a multiple of 12 rows."""
    for task in prange((len(points) + _QUERIES - 1) // _QUERIES):
        products = np.empty((3, 4), np.float32)
        _screen(points, rounded, sq_lengths, scale, task * _QUERIES, products, nearest, sq_distances)


@_inner
def _split(sketch: Floats, order: Ints, axis: int, left: int, middle: int, right: int) -> None:
    """Quickselect: order[left:middle] get the points that are lowest on the axis."""
    while left < right:
        pivot, i, j = sketch[order[middle], axis], left, right
        while i <= j:
            while sketch[order[i], axis] < pivot:
                i += 1
            while sketch[order[j], axis] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        left, right = (i if j < middle else left), (j if middle < i else right)


@njit(cache=True, **_UNCOUNTED)
def build_tree(sketch: Floats, order: Ints, spans: Ints, balls: Floats, radii: Floats) -> None:
    """Halve the points along their widest axis, at a multiple of LEAF, until a node is one leaf.

    Node i holds order[spans[i, 0]:spans[i, 1]] and has the children 2i and 2i + 1. It has a ball and,
    to sharpen that, a box: `balls[i]` is the centre, the low corner and the high corner.
    """
    spans[1, 1] = len(sketch)
    for node in range(1, len(spans)):
        start, stop = spans[node, 0], spans[node, 1]
        if start == stop:
            continue
        ball = balls[node]
        centre, low, high = ball[:TREE_AXES], ball[TREE_AXES:-TREE_AXES], ball[-TREE_AXES:]
        for axis in range(len(centre)):
            centre[axis], low[axis], high[axis] = 0, np.inf, -np.inf
        for place in range(start, stop):
            point = sketch[order[place]]
            for axis in range(len(centre)):
                centre[axis] += point[axis] / np.float32(stop - start)
                low[axis], high[axis] = min(low[axis], point[axis]), max(high[axis], point[axis])
        farthest, widest = np.float32(0), 0
        for place in range(start, stop):
            point, distance = sketch[order[place]], np.float32(0)
            for axis in range(len(centre)):
                distance += (point[axis] - centre[axis]) ** 2
            farthest = max(farthest, distance)
        radii[node] = np.sqrt(farthest)
        if stop - start > LEAF:
            for axis in range(len(centre)):
                if high[axis] - low[axis] > high[widest] - low[widest]:
                    widest = axis
            middle = start + (stop - start + LEAF - 1) // LEAF // 2 * LEAF
            _split(sketch, order, widest, start, middle, stop - 1)
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop


@_inner
def _sq_distance(x: Floats, y: Floats) -> np.float32:
    distance = np.float32(0)
    for axis in range(len(x)):
        distance += (x[axis] - y[axis]) * (x[axis] - y[axis])
    return distance


@_inner
def _reach(queries: Floats, ball: Floats, radius: float, limits: Floats, reaches: Ints) -> np.int32:
    """Mark and count the queries of a leaf that could have a neighbour under a node."""
    zero, count = np.float32(0), np.int32(0)
    for place in range(len(reaches)):
        to_centre = to_box = zero
        for axis in range(TREE_AXES):
            x = queries[axis * LEAF + place]
            below, above = ball[TREE_AXES + axis] - x, x - ball[2 * TREE_AXES + axis]
            gap = below if below > above else above
            gap = gap if gap > zero else zero
            to_box += gap * gap
            to_centre += (x - ball[axis]) * (x - ball[axis])
        limit = limits[place]
        reaches[place] = (to_box <= limit * abs(limit)) & (to_centre <= (limit + radius) * (limit + radius))
        count = np.int32(count + reaches[place])
    return count


@_inner
def _leaf_floors(point: Floats, leaf: Floats, floors: Floats) -> None:
    """Squared distances, on the tree's axes, to a leaf's points."""
    for place in range(len(floors)):
        floor = np.float32(0)
        for axis in range(TREE_AXES):
            gap = leaf[axis * LEAF + place] - point[axis]
            floor += gap * gap
        floors[place] = floor


@_inner
def _lowest(bits: Ints) -> np.int32:
    """Where the lowest of some positive floats is, nearly: the place rides in each one's last bits."""
    lowest = np.int32(2**31 - 1)
    for place in range(len(bits)):
        lowest = min(lowest, np.int32(bits[place] & -LEAF | place))
    return lowest & (LEAF - 1)


@_inner
def _search_leaf(
    points: Floats,
    sketch: Floats,
    scale: float,
    tree: Tree,
    own: int,
    found: tuple[Ints, Floats],
    scratch: tuple[Ints, Ints, Floats, Floats],
) -> int:
    """Take one leaf's points down the tree together, so that what they read is fetched once for all."""
    order, spans, balls, radii, leaves = tree
    (nearest, sq_distances), (stack, reaches, limits, floors) = found, scratch
    home, measured, depth, bits = sketch[order[own * LEAF], :TREE_AXES], 0, 1, floors.view(np.int32)
    slack = (
        (points.shape[1] + 64) * np.sqrt(AXES) * _EPSILON
    )  # bounds the sketch's rounding, in the unit ball
    stack[0] = 1
    while depth:
        depth -= 1
        node = stack[depth]
        start, stop = spans[node, 0], spans[node, 1]
        if not _reach(leaves[own], balls[node], radii[node], limits, reaches):
            continue
        if stop - start > LEAF:
            left, right = 2 * node, 2 * node + 1
            if start <= own * LEAF < stop:
                right_first = own * LEAF >= spans[right, 0]
            else:
                right_first = _sq_distance(home, balls[right]) < _sq_distance(home, balls[left])
            stack[depth], stack[depth + 1] = right - right_first, left + right_first
            depth += 2
            continue
        for slot in range(LEAF):
            if not reaches[slot]:
                continue
            query = order[own * LEAF + slot]
            _leaf_floors(sketch[query], leaves[start // LEAF], floors)
            for _ in range(LEAF):  # nearest first, since each find lowers the limit for the rest
                place = _lowest(bits)
                floor, floors[place] = floors[place], np.inf
                if floor > limits[slot] * limits[slot] * np.float32(1.0001):
                    break
                if start + place >= stop or order[start + place] == query:
                    continue
                candidate = order[start + place]
                floor += _sq_distance(sketch[query, TREE_AXES:], sketch[candidate, TREE_AXES:])
                if floor <= limits[slot] * limits[slot]:
                    _offer(points, query, candidate, nearest, sq_distances)
                    limits[slot] = min(np.sqrt(sq_distances[query, -1]) * scale + slack, _FAR)
                    measured += 1
    return measured


@njit(parallel=True, cache=True)
def search_tree(
    points: Floats,
    sketch: Floats,
    scale: float,
    tree: Tree,
    chosen: Ints,
    step: int,
    nearest: Ints,
    sq_distances: Floats,
    measured: Ints,
) -> None:
    """Find the neighbours of every `step`-th point of the chosen leaves, and count the exact distances.

    Distances in `sketch` are at most `scale` times the true ones.
    """
    order, spans, balls, radii, leaves = tree
    for task in prange(len(chosen)):
        own, limits = chosen[task], np.empty(LEAF, np.float32)
        for slot in range(LEAF):
            limits[slot] = _FAR if slot % step == 0 and own * LEAF + slot < len(points) else -1
        scratch = np.empty(64, np.int64), np.empty(LEAF, np.int32), limits, np.empty(LEAF, np.float32)
        whole, found = (order, spans, balls, radii, leaves), (nearest, sq_distances)
        measured[task] = _search_leaf(points, sketch, scale, whole, own, found, scratch)
