"""Fit kernel PCA to a matrix of rows, by the method that suits its size, and project any rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mftools.arrays import Floats, row_blocks
from mftools.errors import DataError
from mftools.jit.kernels import TILE
from mftools.messages import progress
from mftools.scoring.kernel_pca.blas import centre, inner
from mftools.scoring.kernel_pca.kernels import Kernel, Tiles
from mftools.scoring.kernel_pca.krylov import SPACE_BLOCKS, block_width, leading_eigenpairs, rounding_level
from mftools.scoring.kernel_pca.nystrom import CHUNK_ROWS, nystrom
from mftools.threads import single_blas_thread

DENSE_ROWS = 2000
EXACT_ROWS = 50_000
_CHECKED_ROWS = 8 * TILE
_PROJECTED_ROWS = 32 * TILE


@dataclass(frozen=True)
class Request:
    """Keep `most` components or, if fewer reach it, enough for `variance` of the trace."""

    kernel: Kernel
    most: int
    variance: float | None = None
    tolerance: float = 1e-6
    seed: int = 0

    def count(self, values: Floats, trace: float) -> int:
        """How many of these eigenvalues, largest first, to keep."""
        positive = values[values > 0][: self.most]
        if self.variance is None:
            return len(positive)
        short = np.cumsum(positive) < self.variance * trace * (1 - 1e-12)
        return min(int(short.sum()) + 1, len(positive))


@dataclass(frozen=True)
class Fit:
    """The components of x are k(x, basis) @ weights - offsets.

    Float32 weights go with `Tiles`, and float64 weights with the kernel's definition. `error` is the
    largest relative error of an eigenvalue, as estimated (Krylov) or measured on a sample (Nyström).
    """

    basis: Floats
    weights: Floats
    offsets: Floats
    eigenvalues: Floats
    trace: float
    error: float = 0.0

    @property
    def shares(self) -> Floats:
        """Of the trace or, where negative eigenvalues make that smaller, of the eigenvalues kept."""
        return self.eigenvalues / max(self.trace, self.eigenvalues.sum())


def method_for(request: Request, rows: int) -> str:
    if request.kernel.name == "linear":
        return "covariance"
    if rows <= max(DENSE_ROWS, SPACE_BLOCKS * block_width(request.most)):
        return "dense"
    return "krylov" if rows <= EXACT_ROWS else "nystrom"


def sketch_size(request: Request, method: str) -> tuple[int, int]:
    """Nyström's landmarks and rank: a rough sketch to start Krylov's method, a fine one to stand alone."""
    rank = max(1536, 2 * request.most) if method == "nystrom" else max(512, 2 * request.most)
    return 2 * rank, rank


def working_bytes(request: Request, rows: int, factors: int) -> int:
    """An upper estimate of the memory that `fit` takes, beside its input."""
    method = method_for(request, rows)
    operands = 24 * rows * factors
    if method == "covariance":
        return operands
    if method == "dense":
        return operands + 40 * rows**2
    landmarks, rank = sketch_size(request, method)
    sketch = 40 * landmarks**2 + 4 * CHUNK_ROWS * (landmarks + rank)
    if method == "nystrom":
        return operands + max(sketch, 8 * rows * request.most)
    width = block_width(request.most)
    iteration = 4 * rows * (2 * SPACE_BLOCKS + 5) * width + 40 * (SPACE_BLOCKS * width) ** 2
    return operands + 4 * rows * rank + max(sketch, iteration)


def _descending(symmetric: Floats, request: Request, magnitude: float) -> tuple[Floats, Floats]:
    """The wanted eigenpairs of a float64 matrix that was centred from entries of this magnitude."""
    values, vectors = np.linalg.eigh(symmetric)
    values, vectors = values[::-1], vectors[:, ::-1]
    count = request.count(values[values > 1e-12 * max(values[0], magnitude)], np.trace(symmetric))
    return values[:count], vectors[:, :count]


def _by_covariance(request: Request, rows: Floats) -> Fit:
    means = rows.mean(axis=0)
    centred = rows - means
    scatter = inner(centred, centred)
    values, axes = _descending(scatter, request, means @ means)
    return Fit(np.eye(len(means)), axes, means @ axes, values, np.trace(scatter))


def _by_dense_matrix(request: Request, rows: Floats) -> Fit:
    matrix = request.kernel.matrix(rows, rows)
    means, magnitude = matrix.mean(axis=0), np.abs(matrix).max()
    matrix -= means
    matrix -= matrix.mean(axis=1, keepdims=True)
    values, vectors = _descending(matrix, request, magnitude * np.sqrt(len(rows)))
    weights = centre(vectors / np.sqrt(values))
    return Fit(rows, weights, means @ weights, values, np.trace(matrix))


def _by_krylov(request: Request, rows: Floats) -> Fit:
    tiles = Tiles(request.kernel, rows)
    start = nystrom(request.kernel, rows, *sketch_size(request, "krylov"), request.seed, with_vectors=True)
    found = leading_eigenpairs(tiles, start, request.count, request.most, request.tolerance)
    weights = found.vectors * np.sqrt(tiles.unit / found.values).astype(np.float32)
    offsets = np.einsum("i,ij->j", found.means, weights)
    return Fit(rows, weights, offsets, found.values * tiles.unit, found.trace * tiles.unit, found.error)


def _by_sketch(request: Request, rows: Floats, method: str = "krylov") -> Fit:
    sketch = nystrom(request.kernel, rows, *sketch_size(request, method), request.seed)
    unit = sketch.tiles.unit
    noise = rounding_level(sketch.values, request.kernel.diagonal(rows) / unit)
    count = request.count(sketch.values[sketch.values > noise], sketch.trace)
    values = sketch.values[:count] * unit
    weights = (sketch.weights[:, :count] * np.sqrt(values)).astype(np.float32)
    return Fit(sketch.tiles.basis, weights, sketch.means @ weights, values, sketch.trace * unit)


def _by_nystrom(request: Request, rows: Floats) -> Fit:
    """The error is against Rayleigh quotients of the true kernel matrix, over a sample of its rows."""
    found = _by_sketch(request, rows, "nystrom")
    vectors = np.empty((len(rows), len(found.eigenvalues)), np.float32)
    project(request.kernel, found, rows, vectors)
    vectors /= np.sqrt(found.eigenvalues)
    whole = Tiles(request.kernel, rows)
    sample = np.random.default_rng([request.seed, 1]).permutation(len(rows))[:_CHECKED_ROWS]
    images = centre(whole.product(vectors, rows[sample])).astype(np.float64) * whole.unit
    sampled = centre(vectors[sample])
    quotients = (images * sampled).sum(axis=0) / (sampled * sampled).sum(axis=0)
    return replace(found, error=float(np.abs(found.eigenvalues / quotients - 1).max(initial=0)))


def _solved(solve: Callable[[Request, Floats], Fit], request: Request, rows: Floats) -> Fit:
    if not np.ptp(rows, axis=0).any():
        raise DataError("no factor varies among the training rows; give the panel one that does")
    request.kernel.require_in_range(rows)
    with single_blas_thread():
        found = solve(request, rows)
    if not len(found.eigenvalues):
        raise DataError(
            f"the kernel ({request.kernel}) has no positive eigenvalue on these factors; "
            "run `mftools standardize` first, or change --gamma"
        )
    if request.variance and found.trace <= 0:
        raise DataError(
            f"the centred kernel ({request.kernel}) has no positive trace for --variance to share; "
            "give --components, or lower --gamma or --coef0"
        )
    # An eigenvector's sign is free: make its largest weight positive.
    signs = np.where(found.weights.max(axis=0) >= -found.weights.min(axis=0), 1, -1).astype(np.int8)
    weights = np.ascontiguousarray(found.weights * signs)
    return replace(found, weights=weights, offsets=found.offsets * signs)


def fit(request: Request, rows: Floats) -> Fit:
    solvers = {
        "covariance": _by_covariance,
        "dense": _by_dense_matrix,
        "krylov": _by_krylov,
        "nystrom": _by_nystrom,
    }
    return _solved(solvers[method_for(request, len(rows))], request, rows)


def rough_fit(request: Request, rows: Floats) -> Fit:
    """Nyström's first guess alone: good enough to compare kernels, in time that is linear in the rows."""
    return _solved(_by_covariance if request.kernel.name == "linear" else _by_sketch, request, rows)


def project(kernel: Kernel, fitted: Fit, rows: Floats, out: Floats) -> None:
    """Write the rows' components. Tiles are padded, so that later rows cannot change a rounding."""
    tiles = Tiles(kernel, fitted.basis) if fitted.weights.dtype == np.float32 else None
    with single_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        if tiles and np.array_equal(rows, fitted.basis):
            # The weights are eigenvectors of these rows' own matrix, so no pass over it is needed.
            np.multiply(fitted.weights, fitted.eigenvalues / tiles.unit, out=out)
            return
        for chunk in progress(row_blocks(len(rows), _PROJECTED_ROWS if tiles else TILE), "projecting"):
            length = len(rows[chunk])
            padded = np.pad(rows[chunk], ((0, -length % TILE), (0, 0)))
            if tiles:
                raw = tiles.product(fitted.weights, padded)
            else:
                raw = kernel.matrix(padded, fitted.basis) @ fitted.weights
            np.subtract(raw[:length], fitted.offsets, out=out[chunk])
