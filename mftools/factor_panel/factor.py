"""What a factor is, and the arithmetic on unknown values that the formulas share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from mftools.arrays import Floats

View = TypeVar("View")


class MissingInput(Exception):
    """A formula asked for a table or column that was not given; the argument names it."""


@dataclass(frozen=True)
class Factor(Generic[View]):
    """`formula` maps what was known at a review to one value for each stock, or one for all."""

    name: str
    category: str
    definition: str
    formula: Callable[[View], Floats | float]


class Entry(NamedTuple):
    """A factor, with the table that it is computed from."""

    source: str
    factor: Factor[Any]


def over(top: Floats, bottom: Floats) -> Floats:
    """A ratio, unknown unless the denominator is positive: a loss on negative equity is no return."""
    return top / np.where(bottom > 0, bottom, np.nan)


def mean(values: Floats) -> Floats:
    """Down each column, over the known values; unknown unless at least half are known."""
    known = np.isfinite(values)
    count = known.sum(axis=0, dtype=np.int32)
    return np.where(known, values, 0).sum(axis=0) / np.where(2 * count >= len(values), count, np.nan)


def centred(values: Floats) -> Floats:
    shifted = values - np.fmax.reduce(values)  # so that a constant gives exact zeros
    return shifted - mean(shifted)


def standard_deviation(values: Floats) -> Floats:
    """Of a sample: the squares are divided by the count less one."""
    count = np.isfinite(values).sum(axis=0, dtype=np.int32)
    return np.sqrt(over(mean(centred(values) ** 2) * count, count - 1))
