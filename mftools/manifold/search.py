"""Exact nearest neighbours among the rows of a matrix: prepare the kernels' input and choose one."""

from typing import Literal

import numpy as np

from mftools.arrays import Floats, Ints
from mftools.jit import neighbors as kernels
from mftools.jit.neighbors import AXES, LEAF, TREE_AXES, Tree
from mftools.threads import single_blas_thread

Method = Literal["auto", "brute", "balltree"]

_AXIS_SAMPLE = 192
_GOLDEN_RATIO = 1.618033988749895
_SCREENS_PER_MEASURE = 10  # an exact distance costs about as much as this many of brute force's screens


def _unfilled(n: int, k: int) -> tuple[Ints, Floats]:
    return np.full((n, k), n, np.int64), np.full((n, k), np.inf)


def _sketch(rounded: Floats) -> Floats:
    """Coordinates whose distances never exceed the true ones, and for price curves come close.

    Any orthonormal axes keep the bound, so those of a sample after one power step will do.
    """
    sample = rounded[:: -(-len(rounded) // _AXIS_SAMPLE)].astype(np.float64)
    start = sample[:: max(1, len(sample) // AXES)][:AXES]
    with single_blas_thread():
        found = np.linalg.qr(sample.T @ (sample @ start.T))[0].T
    axes, sketch = np.zeros((AXES, rounded.shape[1]), np.float32), np.empty((len(rounded), AXES), np.float32)
    axes[: len(found)] = found
    kernels.project(rounded, axes, sketch)
    return sketch


def _tree(sketch: Floats) -> Tree:
    leaves = -(-len(sketch) // LEAF)
    nodes = 2 << (leaves - 1).bit_length()
    order, spans = np.arange(len(sketch)), np.zeros((nodes, 2), np.int64)
    balls, radii = np.empty((nodes, 3 * TREE_AXES), np.float32), np.empty(nodes, np.float32)
    kernels.build_tree(sketch, order, spans, balls, radii)
    by_axis = sketch[np.resize(order, (leaves, LEAF)), :TREE_AXES].transpose(0, 2, 1)
    return order, spans, balls, radii, np.ascontiguousarray(by_axis).reshape(leaves, -1)


def nearest_neighbors(points: Floats, k: int, method: Method = "auto") -> tuple[Ints, Floats]:
    """Each row's k nearest other rows, nearest first with ties to the lower index, and squared distances."""
    points = np.ascontiguousarray(points, np.float64).view()
    points.flags.writeable = False  # one compiled signature, whether or not the memory is Arrow's
    n, dimensions = points.shape
    rounded = np.zeros((-(-n // 12) * 12, -(-dimensions // 8) * 8), np.float32)
    sq_lengths, centre = np.zeros(len(rounded)), points[:: -(-n // _AXIS_SAMPLE)].mean(axis=0)
    scale = kernels.into_unit_ball(points, centre, rounded, sq_lengths)
    if method != "brute":
        sketch = _sketch(rounded)[:n]
        tree = _tree(sketch)

        def search(leaves: Ints, step: int) -> tuple[Ints, Floats, Ints]:
            found = (*_unfilled(n, k), np.empty(len(leaves), np.int64))
            kernels.search_tree(points, sketch, scale, tree, leaves, step, *found)
            return found

        # Shuffled, so that each thread gets dense and sparse regions alike.
        leaves = np.argsort(np.arange(len(tree[-1])) * _GOLDEN_RATIO % 1)
        # A few trial queries tell how well the tree prunes these points.
        trials = leaves[: 4 + len(leaves) // 16]
        if method == "balltree" or search(trials, LEAF)[2].mean() * _SCREENS_PER_MEASURE < max(n, 1000):
            return search(leaves, 1)[:2]
    found = _unfilled(n, k)
    kernels.brute_force(points, rounded, sq_lengths, scale, *found)
    return found
