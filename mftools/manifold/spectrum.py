"""The Laplace-Beltrami operator's eigenvectors at each date."""

from typing import Annotated

import numpy as np

from mftools.bounds import Bound
from mftools.manifold.edges import neighbor_rows
from mftools.manifold.eigen import MOST_EIGENVECTORS, Operator, eigenpairs
from mftools.messages import progress
from mftools.tables import Cloud

Eigenvectors = Annotated[
    int, Bound(lambda count: 1 <= count <= MOST_EIGENVECTORS, f"1 to {MOST_EIGENVECTORS}")
]


def spectrum(cloud: Cloud, *, operator: Operator = "paper", eigenvectors: Eigenvectors = 6) -> Cloud:
    """Solve W φ = λ A φ from the smallest λ up, on the sparse graph.

    Each row gets the date's eigenvalues, and its stock's entry in each eigenvector.

    Args:
        cloud: A weighted graph, from `mftools affinity`.
        operator: paper takes A from the weights before they are symmetrised, as printed; laplacian
            takes it after, and skips the constant eigenvectors.
        eigenvectors: How many to keep. `select` computes more if it needs them.

    Example:
        mftools curves data_samples/market.parquet --start 2018 | mftools knn | mftools affinity |
          mftools spectrum --operator laplacian --out spectrum.parquet
    """
    cloud.require("affinities", "`mftools knn | mftools affinity` adds it")
    spectra = []
    for rows in progress(cloud.runs("date"), "spectrum"):
        points = cloud.take(rows)
        values, vectors = eigenpairs(neighbor_rows(points), points["affinities"], operator, eigenvectors)
        spectra.append(Cloud({"eigenvalues": np.tile(values, (len(points), 1)), "eigenvectors": vectors}))
    return cloud.with_columns(operator=operator, **Cloud.concat(spectra).columns)
