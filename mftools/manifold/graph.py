"""The neighbour graph of a cloud, and its weights."""

import numpy as np

from mftools.bounds import Count, Positive
from mftools.errors import DataError
from mftools.jit.graph import gaussian_weights
from mftools.manifold.search import Method, nearest_neighbors
from mftools.messages import progress
from mftools.tables import Cloud, Ragged, Text

_SPECTRUM = ("operator", "eigenvalues", "eigenvectors")


def knn(cloud: Cloud, *, k: Count = 5, method: Method = "auto") -> Cloud:
    """Find each stock's k nearest curves at each date, exactly. Ties go by symbol.

    Args:
        cloud: Curves, from `mftools curves`.
        k: Neighbours for each stock.
        method: Both searches give the same answer; auto tries a few queries and takes the faster.

    Example:
        mftools curves data_samples/market.parquet --start 2018 | mftools knn --k 5 | mftools show --rows 5
    """
    graphs = []
    for rows in progress(cloud.runs("date"), "knn"):
        points = cloud.take(rows)
        if k >= len(points):
            raise DataError(
                f"--k {k} needs more than the {len(points):,} stocks on {points['date'][0]}; lower --k"
            )
        curve = points["curve"]
        if curve.dtype.kind not in "fiu":
            raise DataError("column curve must hold a list of numbers in each row")
        points.refuse(~np.isfinite(curve).all(axis=1), "a curve has a missing or infinite value")
        nearest, sq_distances = nearest_neighbors(curve, k, method)
        symbols: Text = points.column("symbol")
        neighbors = Ragged(symbols[nearest.ravel()], np.arange(len(points) + 1) * k)
        graphs.append(Cloud({"neighbors": neighbors, "sq_distances": sq_distances}))
    return cloud.without("affinities", *_SPECTRUM).with_columns(**Cloud.concat(graphs).columns)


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
    return cloud.without(*_SPECTRUM).with_columns(**Cloud.concat(weights).columns)
