"""Weights on the neighbour graph. Apart from `knn`, so that this stage does not wait for Numba to load."""

import numpy as np

from mftools.bounds import Positive
from mftools.manifold.edges import SPECTRUM_COLUMNS, gaussian_weights
from mftools.tables import Cloud


def affinity(cloud: Cloud, *, t: Positive | None = None, t_scale: Positive = 1.0) -> Cloud:
    """Weigh each edge of the neighbour graph by exp(−d² / t).

    Args:
        cloud: A graph, from `mftools knn`.
        t: The Gaussian's width. Default: each date's largest neighbour d², which is free of scale.
        t_scale: A multiple of that width.

    Example:
        mftools curves data_samples/market.parquet --start 2018 | mftools knn | mftools affinity --t-scale 0.5
    """
    cloud.require("sq_distances", "`mftools knn` adds it")
    weights = []
    for rows in cloud.runs("date"):
        points = cloud.take(rows)
        sq_distances = np.array(points["sq_distances"], np.float64)
        affinities = gaussian_weights(sq_distances, float((t or sq_distances.max() or 1.0) * t_scale))
        points.refuse(~(affinities.sum(axis=1) > 1e-300), "t is so small that every weight is 0")
        weights.append(Cloud({"affinities": affinities}))
    return cloud.without(*SPECTRUM_COLUMNS).with_columns(**Cloud.concat(weights).columns)
