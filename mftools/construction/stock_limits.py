"""Each stock's least and most weight."""

from collections.abc import Callable

import numpy as np

from mftools.arrays import Bools, Floats

SLACK = 1e-10  # on a sum of bounds, for rounding


def can_fill(floor: Floats, cap: Floats) -> bool:
    return bool(floor.sum() <= 1 + SLACK and cap.sum() >= 1 - SLACK)


def _least(stated: float, suffices: Callable[[float], bool]) -> float:
    """The stated limit if it suffices, or else the least above it that does."""
    if suffices(stated):
        return stated
    low, high = stated, 1.0
    while high - low > SLACK:
        middle = (low + high) / 2
        low, high = (low, middle) if suffices(middle) else (middle, high)
    return high + SLACK


def stock_bounds(
    target: Floats, least: Floats, most: Floats, max_active: float, max_weight: float
) -> tuple[Floats, Floats]:
    """Floors and caps that allow a sum of 1, within the `least` and `most` that can be traded to.

    Where the limits leave no such room, `max_active` widens and then, if it must, `max_weight`.
    """
    max_weight = _least(max_weight, lambda limit: can_fill(least, np.clip(limit, least, most)))
    most = np.clip(max_weight, least, most)

    def bounds(active: float) -> tuple[Floats, Floats]:
        return np.clip(target - active, least, most), np.clip(target + active, least, most)

    return bounds(_least(max_active, lambda limit: can_fill(*bounds(limit))))


def held_at(
    weights: Floats, stocks: Bools, optional: bool, least: Floats, most: Floats
) -> tuple[Floats, Floats]:
    """`least` and `most`, with these stocks at these weights, or as near as can be traded to.

    If `optional`, they may weigh less. Nothing changes if the other stocks could not make up a sum of 1.
    """
    weights = np.clip(weights, least, most)
    floor = least if optional else np.where(stocks, weights, least)
    cap = np.where(stocks, weights, most)
    return (floor, cap) if can_fill(floor, cap) else (least, most)


def fewest_stocks(cap: Floats, needed: Bools) -> float:
    """How many stocks it takes to fill the fund, with the needed ones among them; inf if all cannot."""
    others = np.sort(cap[~needed])[::-1]
    filled = cap[needed].sum() + np.append(0, np.cumsum(others))
    enough = filled >= 1 - SLACK
    return float(needed.sum() + enough.argmax()) if enough.any() else np.inf
