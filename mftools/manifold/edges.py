"""A cloud's neighbours, from symbols back to row numbers."""

import numpy as np

from mftools.arrays import Ints
from mftools.tables import Cloud


def neighbor_rows(points: Cloud) -> Ints:
    """For the rows of one date, an n × k array of positions among them."""
    points.require("neighbors", "`mftools knn` adds it")
    symbols, neighbors = points["symbol"], points["neighbors"]
    rows = np.minimum(np.searchsorted(symbols, neighbors), len(symbols) - 1)
    points.refuse((symbols[rows] != neighbors).any(axis=1), "run `mftools knn` again: a neighbour has no row")
    return rows
