"""The neighbour graph of a cloud."""

import numpy as np

from mftools.bounds import Count
from mftools.errors import DataError
from mftools.manifold.edges import SPECTRUM_COLUMNS
from mftools.manifold.search import Method, nearest_neighbors
from mftools.messages import progress
from mftools.tables import Cloud, Ragged, Text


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
    return cloud.without("affinities", *SPECTRUM_COLUMNS).with_columns(**Cloud.concat(graphs).columns)
