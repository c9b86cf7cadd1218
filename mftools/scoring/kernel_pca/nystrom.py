"""Nyström's approximation: kernel PCA within the span of a random sample of rows, the landmarks."""

from dataclasses import dataclass

import numpy as np

from mftools.arrays import Floats, row_blocks
from mftools.scoring.kernel_pca.blas import inner, times
from mftools.scoring.kernel_pca.kernels import Kernel, Tiles

CHUNK_ROWS = 8192
_SMALLEST = 2e-7  # of the landmarks' largest eigenvalue: float32 resolves nothing below


@dataclass(frozen=True)
class Nystrom:
    """(K(rows, landmarks) - means) @ weights are orthonormal, approximate eigenvectors of the centred
    kernel matrix, and `vectors` holds them if they were asked for. `values` are their eigenvalues, largest
    first; they and `trace` are in `tiles.unit`.
    """

    tiles: Tiles
    means: Floats
    weights: Floats
    values: Floats
    trace: float
    vectors: Floats


def _significant(symmetric: Floats, most: int) -> tuple[Floats, Floats]:
    """The eigenpairs of largest magnitude, without those that are rounding error."""
    values, vectors = np.linalg.eigh(symmetric)
    kept = np.argsort(-np.abs(values), kind="stable")[:most]
    kept = kept[np.abs(values[kept]) > _SMALLEST * np.abs(values).max()]
    return values[kept], vectors[:, kept]


def nystrom(
    kernel: Kernel, rows: Floats, landmarks: int, rank: int, seed: int, with_vectors: bool = False
) -> Nystrom:
    """K ≈ C W⁺ Cᵀ, with C = K(rows, landmarks) and W the landmarks' own matrix, cut to `rank`.

    Cutting W is what keeps this stable for an indefinite kernel, whose signs are kept.
    """
    diagonal = kernel.diagonal(rows)
    # Long rows rule a polynomial's spectrum, so a row's chance goes mostly by its k(x, x).
    chances = np.abs(diagonal) + np.median(np.abs(diagonal)) / 4 + np.finfo(np.float32).tiny
    chosen = np.argsort(np.random.default_rng(seed).exponential(1 / chances))[:landmarks]
    tiles = Tiles(kernel, rows[np.sort(chosen)])
    own = tiles.matrix(tiles.basis).astype(np.float64)
    rough_means = own.mean(axis=0)
    own -= rough_means
    own -= own.mean(axis=1, keepdims=True)
    sizes, axes = _significant(own, rank)
    whitening = (axes - axes.mean(axis=0)) / np.sqrt(np.abs(sizes))
    del own, axes

    gram, sums = np.zeros((len(sizes), len(sizes))), np.zeros(len(whitening))
    stored = np.empty((len(rows) if with_vectors else 0, len(sizes)), np.float32)
    for chunk in row_blocks(len(rows), CHUNK_ROWS):
        columns = tiles.matrix(rows[chunk], rough_means)
        sums += columns.sum(axis=0, dtype=np.float64)
        features = times(columns, whitening, stored[chunk] if with_vectors else None)
        gram += inner(features, features)
    drift = sums / len(rows) @ whitening
    gram -= len(rows) * np.outer(drift, drift)

    # With features F and FᵀF = L Lᵀ, F diag(signs) Fᵀ has the eigenvalues of Lᵀ diag(signs) L.
    # L is no Cholesky factor, because a few extreme rows can make FᵀF singular in float32.
    spreads, axes = np.linalg.eigh(gram)
    kept = spreads > _SMALLEST * spreads.max(initial=0)
    root = axes[:, kept] * np.sqrt(spreads[kept])
    values, directions = spreads[kept], root
    if (sizes < 0).any():
        signed = np.sign(sizes)[:, None] * root
        values, rotation = np.linalg.eigh(root.T @ signed)
        directions = signed @ rotation
    mixing = (directions / values)[:, ::-1]
    stored -= drift.astype(np.float32)
    vectors = times(stored, np.ascontiguousarray(mixing), stored[:, : len(values)])
    means = rough_means + sums / len(rows)
    # The mean of K is the squared length of the rows' mean, expanded about the landmarks' mean.
    overall = 2 * means.mean() - rough_means.mean() + np.sign(sizes) @ drift**2
    trace = diagonal.sum() / tiles.unit - len(rows) * overall
    return Nystrom(tiles, means, whitening @ mixing, values[::-1], float(trace), vectors)
