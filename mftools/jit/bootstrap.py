"""Random draws: weighted sums over subsets, and moments of rows drawn with replacement."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, prange, types
from numba.extending import intrinsic

from mftools.arrays import Floats, Ints
from mftools.jit import INNER

_BLOCK = 256  # draws that share one set of scratch arrays
_PICKS_PER_WORD = 4  # 64 random bits are plenty for four picks among a market's stocks
_ONE = np.uint64(1)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _typed_wide_product(_context: Any, _a: Any, _b: Any) -> Any:
    """The high and low words of a 64 × 64 bit product: one instruction, which Numba has no name for."""

    def emit(context: Any, builder: Any, signature: Any, factors: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(factor, wide) for factor in factors))
        halves = [builder.trunc(builder.lshr(product, wide(64)), word), builder.trunc(product, word)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), emit


_wide_product: Any = intrinsic(_typed_wide_product)


@njit(**INNER)
def _splitmix(state: np.uint64) -> np.uint64:
    """SplitMix64's output for a counter: consecutive counters give unrelated words."""
    z = (state + _ONE) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@njit(fastmath={"contract"}, **INNER)
def _random_sum(key: np.uint64, values: Floats, weights: Floats, pool: Floats, taken: Ints) -> float:
    """The first steps of a Fisher-Yates shuffle of `pool`, then undone: the cost is the sample's size.

    A word read as a fraction, times the number left, gives a pick and a new fraction for the next.
    Indexes are unsigned, which spares Numba's check for negative ones.
    """
    total, i, left = 0.0, np.uint64(0), np.uint64(len(values))
    for _ in range(len(weights) // _PICKS_PER_WORD):
        key += _GOLDEN
        high, low = _wide_product(key, key ^ np.uint64(0xE7037ED1A0B428DB))  # wyrand
        word, part = high ^ low, 0.0
        for _ in range(_PICKS_PER_WORD):
            offset, word = _wide_product(word, left - i)
            taken[i] = j = i + offset
            part += weights[i] * pool[j]
            pool[j] = pool[i]
            i += _ONE
        total += part
    word = _splitmix(key)
    for _ in range(len(weights) % _PICKS_PER_WORD):
        offset, word = _wide_product(word, left - i)
        taken[i] = j = i + offset
        total += weights[i] * pool[j]
        pool[j] = pool[i]
        i += _ONE
    for j in taken:
        pool[j] = values[j]
    return total


@njit(parallel=True, cache=True)
def random_growth(
    growth: Floats,
    growth_starts: Ints,
    weights: Floats,
    weight_starts: Ints,
    stage_starts: Ints,
    draws: int,
    seed: int,
) -> Floats:
    """For each draw, the product over stages of Σ weights[i] × growth[a random place in i's group].

    No place is taken twice. Group g owns growth[growth_starts[g]:growth_starts[g + 1]], and likewise
    weights; stage s owns the groups from stage_starts[s] up to stage_starts[s + 1]. Each draw is seeded
    by its own number, so it is the same at any thread count and any number of draws.
    """
    result = np.ones(draws)
    stream = _splitmix(np.uint64(seed))
    for block in prange((draws + _BLOCK - 1) // _BLOCK):
        first = block * _BLOCK
        sums = np.zeros(min(_BLOCK, draws - first))
        for stage in range(len(stage_starts) - 1):
            for group in range(stage_starts[stage], stage_starts[stage + 1]):
                values = growth[growth_starts[group] : growth_starts[group + 1]]
                shares = weights[weight_starts[group] : weight_starts[group + 1]]
                key = _splitmix(stream + np.uint64(group))
                pool, taken = values.copy(), np.empty(len(shares), np.uint64)
                for i in range(len(sums)):
                    sums[i] += _random_sum(_splitmix(key + np.uint64(first + i)), values, shares, pool, taken)
            for i in range(len(sums)):
                result[first + i] *= sums[i]
                sums[i] = 0.0
    return result


@njit(parallel=True, cache=True)
def resampled_moments(x: Floats, y: Floats, picks: int, seed: int, moments: Floats) -> None:
    """Fill each row of `moments` with the means of x, y, x², xy and y² over `picks` random places.

    Places are drawn with replacement, and each row is seeded by its own number.
    """
    stream = _splitmix(np.uint64(seed))
    for draw in prange(len(moments)):
        key = _splitmix(stream + np.uint64(draw))
        sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
        for pick in range(picks):
            place, _ = _wide_product(_splitmix(key + np.uint64(pick)), np.uint64(len(x)))
            sum_x += x[place]
            sum_y += y[place]
            sum_xx += x[place] * x[place]
            sum_xy += x[place] * y[place]
            sum_yy += y[place] * y[place]
        for column, total in enumerate((sum_x, sum_y, sum_xx, sum_xy, sum_yy)):
            moments[draw, column] = total / picks
