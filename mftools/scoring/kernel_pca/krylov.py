"""The leading eigenpairs of a centred kernel matrix that is never stored.

A block Krylov method of Davidson's kind: Nyström's eigenvectors start it and precondition it, and each
pass over the matrix multiplies only the corrections of eigenpairs that have not converged.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mftools.arrays import Floats
from mftools.errors import DataError
from mftools.messages import progress
from mftools.scoring.kernel_pca.blas import centre, inner, times
from mftools.scoring.kernel_pca.kernels import Tiles
from mftools.scoring.kernel_pca.nystrom import Nystrom

SPACE_BLOCKS = 3
_MOST_PASSES = 200
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Eigenpairs:
    """In `Tiles.unit`. `means` are the row means of the matrix before centring."""

    values: Floats
    vectors: Floats
    trace: float
    means: Floats
    error: float


def block_width(count: int) -> int:
    """Spare vectors open a gap between the last eigenvalue wanted and the first one not held."""
    return count + max(16, count // 4)


def rounding_level(values: Floats, diagonal: Floats) -> float:
    """The size below which an eigenvalue or residual of float32 tiles is noise."""
    return _ROUNDING * float(max(values.max(initial=0), np.linalg.norm(diagonal)))


def _orthonormal(block: Floats, basis: Floats) -> Floats:
    """The block's independent directions that are orthogonal to the basis and to a constant."""
    for _ in range(2):
        block -= times(basis, inner(basis, block))
        gram = inner(centre(block), block)
        lengths = np.sqrt(np.diag(gram)) + 1e-30
        sizes, axes = np.linalg.eigh(gram / np.outer(lengths, lengths))
        kept = sizes > 1e-5
        # This stays close to the given vectors, so large and small eigenvalues are not mixed in float32.
        mixing = axes[:, kept] / np.sqrt(sizes[kept])
        block = times(block, (mixing @ axes.T if kept.all() else mixing) / lengths[:, None])
    return block


def _corrections(residuals: Floats, shifts: Floats, values: Floats, vectors: Floats) -> Floats:
    """Solve (shift - K) t = residual, up to scale, with K's approximate eigenpairs below the block."""
    gains = values[:, None] / np.maximum(shifts - values[:, None], 0.1 * shifts)
    residuals += times(vectors, gains * inner(vectors, residuals))
    return residuals


def _expected_values(start: Nystrom, most: int, diagonal: Floats) -> Floats:
    """Nyström's eigenvalues fall short: give each a part of the trace that they miss."""
    values = np.pad(start.values, (0, max(0, most - len(start.values))))
    shortfall = max(0, start.trace - values.sum()) / (2 * len(values))
    return np.maximum(values + shortfall, rounding_level(values, diagonal))


def leading_eigenpairs(
    tiles: Tiles, start: Nystrom, wanted: Callable[[Floats, float], int], most: int, tolerance: float
) -> Eigenpairs:
    """Iterate until each wanted eigenvalue's relative error is estimated to be within `tolerance`.

    `wanted(values, trace)` says how many are, at most `most`. The error of a Ritz value is its squared
    residual over its distance from the spectrum outside the block, and never more than the residual.
    """
    n = len(tiles.basis)
    diagonal = tiles.kernel.diagonal(tiles.basis) / tiles.unit
    width = block_width(wanted(_expected_values(start, most, diagonal), start.trace))
    space = np.empty((n, SPACE_BLOCKS * block_width(most)), np.float32)
    images = np.empty_like(space)
    unguessed = np.random.default_rng(0).standard_normal((n, max(0, width - len(start.values))), np.float32)
    block = np.hstack([start.vectors[:, :width], unguessed])
    tail_values, tail_vectors = start.values[width:], start.vectors[:, width:]
    projected, used = np.zeros((0, 0)), 0

    for number in progress(range(_MOST_PASSES), "kernel PCA, passes over the matrix", total=0):
        block = _orthonormal(block, space[:, :used])
        if number:
            product = tiles.product(block)
        else:
            product = tiles.product(np.column_stack([block, np.ones(n, np.float32)]))
            product, means = product[:, :-1], product[:, -1].astype(np.float64) / n
            trace = float(diagonal.sum() - means.sum())
        new = slice(used, used + block.shape[1])
        used = new.stop
        space[:, new], images[:, new] = block, centre(product)
        projected = np.pad(projected, (0, block.shape[1]))
        projected[:, new] = inner(space[:, :used], product)
        values, rotation = np.linalg.eigh(projected, "U")
        values, rotation = values[::-1], rotation[:, ::-1]

        noise = rounding_level(values, diagonal)
        # A Ritz value only rises, so one that is not positive yet stays wanted until it has settled.
        count = wanted(np.maximum(values, noise), trace)
        held = min(block_width(count), used)
        residuals = times(images[:, :used], rotation[:, :held])
        residuals -= times(space[:, :used], rotation[:, :held] * values[:held])
        lengths = np.sqrt(np.einsum("ij,ij->j", residuals, residuals), dtype=np.float64)
        sizes = np.maximum(np.abs(values[:held]), noise)
        errors = lengths**2 / np.maximum(values[:held] - values[held - 1], lengths + 1e-30) / sizes
        # Rounding moves every eigenvalue by a small part of the noise level, which no pass can mend.
        rounding = 0.01 * noise / sizes
        unsettled = (errors > np.maximum(tolerance, rounding)) & (lengths > noise)
        if not unsettled[:count].any():
            count = int((values[:count] > noise).sum())
            vectors = times(space[:, :used], rotation[:, :count])
            error = float((errors + rounding)[:count].max(initial=tiles.precision))
            return Eigenpairs(values[:count], vectors, trace, means, error)

        if number:  # one correction is enough for the spare vectors
            unsettled[count:] = False
        block = _corrections(
            residuals.compress(unsettled, axis=1), sizes[unsettled], tail_values, tail_vectors
        )
        if used + block.shape[1] > space.shape[1]:
            kept = min(2 * held, used)
            for stored in (space, images):
                times(stored[:, :used], rotation[:, :kept], out=stored[:, :kept])
            projected, used = np.diag(values[:kept]), kept
    raise DataError(
        f"the eigenvalues of the kernel ({tiles.kernel}) did not settle in {_MOST_PASSES} passes; "
        "lower --gamma or --components, or raise --tolerance"
    )
