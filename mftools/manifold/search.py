"""Exact nearest neighbours among the rows of a matrix: prepare the kernels' input and choose one."""

from typing import Literal

import numpy as np

from mftools.arrays import Floats, Ints
from mftools.jit.neighbors import AXES, LEAF, brute_force, build_tree, search_tree
from mftools.threads import single_blas_thread

Method = Literal["auto", "brute", "balltree"]

_AXIS_SAMPLE = 192
_PROBES = 16
_SCREENS_PER_MEASURE = 10  # an exact distance costs about as much as this many of brute force's screens


def _unit_scale(sq_lengths: Floats) -> float:
    return float(sq_lengths.max() ** -0.5) if sq_lengths.any() else 1.0


def _unfilled(n: int, k: int) -> tuple[Ints, Floats]:
    return np.full((n, k), n, np.int64), np.full((n, k), np.inf)


def _sketch(centred: Floats, sq_lengths: Floats) -> Floats:
    """Coordinates whose distances never exceed the true ones, and for price curves come close.

    Any orthonormal axes keep the bound, so those of a sample after one power step will do.
    """
    sample = centred[:: -(-len(centred) // _AXIS_SAMPLE)]
    start = sample[:: max(1, len(sample) // AXES)][: AXES - 1]
    with single_blas_thread():
        axes = np.linalg.qr(sample.T @ (sample @ np.linalg.qr(start.T)[0]))[0]
        leading = centred @ axes
    sketch = np.zeros((len(centred), AXES))
    sketch[:, : axes.shape[1]] = leading
    sketch[:, -1] = np.sqrt(np.maximum(sq_lengths - np.einsum("ij,ij->i", leading, leading), 0))
    return sketch


def _tree(sketch: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    leaves = 1 << ((len(sketch) - 1) // LEAF).bit_length()
    tree = (
        np.arange(len(sketch)),
        np.empty((2 * leaves, 3, AXES), np.float32),
        np.empty(2 * leaves, np.float32),
        np.zeros((leaves, AXES, LEAF), np.float32),
    )
    build_tree(sketch, *tree)
    return tree


def nearest_neighbors(points: Floats, k: int, method: Method = "auto") -> tuple[Ints, Floats]:
    """Each row's k nearest other rows, nearest first with ties to the lower index, and squared distances."""
    points = np.ascontiguousarray(points, np.float64).view()
    points.flags.writeable = False  # one compiled signature, whether or not the memory is Arrow's
    n, dimensions = points.shape
    centred = points - points[:: -(-n // _AXIS_SAMPLE)].mean(axis=0)
    sq_lengths = np.einsum("ij,ij->i", centred, centred)
    scale = _unit_scale(sq_lengths)
    if method != "brute":
        sketch = (_sketch(centred, sq_lengths) * scale).astype(np.float32)
        tree = _tree(sketch)

        def search(queries: Ints) -> tuple[Ints, Floats, Ints]:
            found = (*_unfilled(n, k), np.empty(len(queries), np.int64))
            search_tree(points, sketch, scale, tree, queries, *found)
            return found

        # A few trial queries tell how well the tree prunes these points.
        probes = np.arange(0, n, -(-n // _PROBES))
        if method == "balltree" or search(probes)[2].mean() * _SCREENS_PER_MEASURE < max(n, 1000):
            return search(tree[0])[:2]
    rounded = np.zeros((-(-n // 12) * 12, -(-dimensions // 8) * 8), np.float32)
    np.multiply(centred, scale, out=rounded[:n, :dimensions], casting="same_kind")
    found = _unfilled(n, k)
    brute_force(points, rounded, sq_lengths * scale**2, scale, *found)
    return found
