"""Kernels on a k-nearest-neighbour graph, stored as an n × k array of indices."""

import math

import numpy as np
from numba import njit, prange

from mftools.arrays import Bools, Floats, Ints


@njit(parallel=True, cache=True)
def gaussian_weights(sq_distances: Floats, t: float) -> Floats:
    """exp(−d² / t) for each edge."""
    weights = np.empty_like(sq_distances)
    for point in prange(len(sq_distances)):
        for edge in range(sq_distances.shape[1]):
            weights[point, edge] = math.exp(-sq_distances[point, edge] / t)
    return weights


@njit(parallel=True, cache=True)
def local_extrema(values: Floats, neighbors: Ints, margin: float) -> Bools:
    """Mark the points that are above, or below, all their neighbours by more than `margin`."""
    extreme = np.empty(len(values), np.bool_)
    for point in prange(len(values)):
        above = below = True
        for edge in range(neighbors.shape[1]):
            gap = values[point] - values[neighbors[point, edge]]
            above, below = above and gap > margin, below and gap < -margin
        extreme[point] = above or below
    return extreme
