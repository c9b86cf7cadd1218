"""Dense algebra whose result does not depend on the thread count: fixed blocks, in `single_blas_thread`."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from mftools.arrays import Floats, row_blocks
from mftools.threads import in_threads

Result = TypeVar("Result")

_BLOCK_ROWS = 2048


def _over_blocks(work: Callable[[slice], Result], length: int) -> Iterator[Result]:
    return in_threads(work, row_blocks(length, _BLOCK_ROWS))


def inner(tall: Floats, other: Floats) -> Floats:
    """tall.T @ other, with the blocks summed in float64."""
    total = np.zeros((tall.shape[1], other.shape[1]))
    for term in _over_blocks(lambda rows: tall[rows].T @ other[rows], len(tall)):
        total += term
    return total


def times(tall: Floats, small: Floats, out: Floats | None = None) -> Floats:
    """tall @ small, in tall's precision. `out` may overlap `tall`."""
    small = small.astype(tall.dtype, copy=False)
    product = np.empty((len(tall), small.shape[1]), tall.dtype) if out is None else out
    list(_over_blocks(lambda rows: np.matmul(tall[rows], small, out=product[rows]), len(tall)))
    return product


def centre(tall: Floats) -> Floats:
    """Subtract each column's mean, in place."""
    tall -= tall.mean(axis=0, dtype=np.float64).astype(tall.dtype)
    return tall
