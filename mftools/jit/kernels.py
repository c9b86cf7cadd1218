"""Kernel matrices in float32 tiles that stay in the cache.

A tile is an elementwise function, its `form`, of left @ right.T; ANOVA alone is built from differences.
Callers hold BLAS to one thread. Every sum runs in a fixed order, so threads do not change a result.
"""

import numpy as np
import scipy.linalg  # noqa: F401  (Numba's np.dot runs on its BLAS, which can be limited only once loaded)
from numba import njit, prange

from mftools.arrays import Floats
from mftools.jit import INNER

POWER, EXP, TANH, ANOVA = range(4)
TILE = 400  # a few percent faster than 384, whose rows lie a multiple of 512 bytes apart
HIGHEST_DEGREE = 15

# No reassociation: `_exp` rounds by adding and subtracting a large number.
_FLAGS = {"contract", "nnan", "nsz"}
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_ROUNDER = np.float32(1.5 * 2**23)
_LOG2_E = np.float32(1 / np.log(2))
_LN2_HIGH = np.float32(710 / 1024)
_LN2_LOW = np.float32(np.log(2) - 710 / 1024)
_LIMIT = np.float32(50)  # exp(-50) is as good as 0, and keeps subnormal numbers out of later products
_C0, _C1, _C2, _C3, _C4, _C5 = (
    np.polynomial.Chebyshev.interpolate(np.exp, 5, [-np.log(2) / 2, np.log(2) / 2])
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float32)
)


@njit(fastmath=_FLAGS, **INNER)
def _exp(x: np.float32) -> np.float32:
    """exp(x) = 2^k exp(r) with |r| ≤ ln(2)/2, within 3e-7 relative. Unlike libm's, it vectorises."""
    x = min(max(x, -_LIMIT), _LIMIT)
    rounded = np.float32(x * _LOG2_E + _ROUNDER)
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    near_one = np.float32(_C0 + r * (_C1 + r * (_C2 + r * (_C3 + r * (_C4 + r * _C5)))))
    return np.int32(near_one.view(np.int32) + (rounded.view(np.int32) << 23)).view(np.float32)


@njit(fastmath=_FLAGS, **INNER)
def _raise(values: Floats, degree: int) -> None:
    for i in range(len(values)):
        x = values[i]
        square = x * x
        fourth = square * square
        low = (x if degree & 1 else _ONE) * (square if degree & 2 else _ONE)
        values[i] = low * (fourth if degree & 4 else _ONE) * (fourth * fourth if degree & 8 else _ONE)


@njit(fastmath=_FLAGS, **INNER)
def _mean_gaussians(left: Floats, right: Floats, out: Floats) -> None:
    """out[i, j] = the mean over k of exp(-(left[i, k] - right[j, k])²)."""
    width = left.shape[1]
    columns = np.empty((width, len(right)), np.float32)
    for j in range(len(right)):
        for k in range(width):
            columns[k, j] = right[j, k]
    share = np.float32(1 / width)
    for i in range(len(left)):
        row = out[i]
        for j in range(len(row)):
            row[j] = 0
        for k in range(width):
            x, column = left[i, k], columns[k]
            for j in range(len(row)):
                row[j] += share * _exp((x - column[j]) * (column[j] - x))


@njit(fastmath=_FLAGS, error_model="numpy", **INNER)
def _tile(left: Floats, right: Floats, form: int, degree: int) -> Floats:
    tile = np.empty((len(left), len(right)), np.float32)
    if form == ANOVA:
        _mean_gaussians(left, right, tile)
    else:
        np.dot(left, right.T, tile)
    values = tile.reshape(tile.size)
    if form == EXP:
        for i in range(len(values)):
            values[i] = _exp(min(values[i], _ZERO))  # rounding must not make a distance negative
    elif form == TANH:
        for i in range(len(values)):
            values[i] = _ONE - _TWO / (_exp(_TWO * values[i]) + _ONE)
    elif degree > 1:
        _raise(values, degree)
    return tile


@njit(**INNER)
def _add(total: Floats, term: Floats) -> None:
    for i in range(len(term)):
        for j in range(term.shape[1]):
            total[i, j] += term[i, j]


@njit(**INNER)
def _block(rows: Floats, number: np.int64 | int) -> Floats:
    return rows[number * TILE : (number + 1) * TILE]


@njit(**INNER)
def _blocks(rows: Floats) -> int:
    return (len(rows) + TILE - 1) // TILE


@njit(parallel=True, cache=True)
def kernel_matrix(left: Floats, right: Floats, form: int, degree: int, shift: Floats, out: Floats) -> None:
    """The first columns of out = K(left, right) − shift, with a shift for each column."""
    across = _blocks(right)
    for number in prange(_blocks(left) * across):
        i, j = divmod(np.int64(number), across)
        tile = _tile(_block(left, i), _block(right, j), form, degree)
        shifts = _block(shift, j)
        for row in range(len(tile)):
            source, target = tile[row], out[i * TILE + row, j * TILE :]
            for column in range(len(source)):
                target[column] = source[column] - shifts[column]


@njit(parallel=True, cache=True)
def add_product(left: Floats, right: Floats, form: int, degree: int, vectors: Floats, out: Floats) -> None:
    """out += K(left, right) @ vectors."""
    for number in prange(_blocks(left)):
        i = np.int64(number)
        for j in range(_blocks(right)):
            tile = _tile(_block(left, i), _block(right, j), form, degree)
            _add(_block(out, i), np.dot(tile, _block(vectors, j)))


@njit(parallel=True, cache=True)
def add_symmetric_product(
    left: Floats, right: Floats, form: int, degree: int, vectors: Floats, out: Floats
) -> None:
    """out += K @ vectors for a symmetric K(left, right), computing each pair of blocks once.

    Blocks meet as in a round-robin tournament. No block plays twice in a round, so no two threads
    write the same rows. With an even count, a block is added that always sits out.
    """
    blocks = _blocks(left)
    players = blocks | 1
    for turn in range(players):
        for distance in prange(players // 2 + 1):
            i = (turn + np.int64(distance)) % players
            j = (turn - np.int64(distance)) % players
            if i < blocks and j < blocks:
                tile = _tile(_block(left, i), _block(right, j), form, degree)
                _add(_block(out, i), np.dot(tile, _block(vectors, j)))
                if i != j:
                    _add(_block(out, j), np.dot(tile.T, _block(vectors, i)))
