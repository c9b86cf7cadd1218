"""The weights that an index's published levels imply.

An index that holds w today held, on an earlier day t, w_i g_it with g_it = price_i(t − 1) / price_i(today).
Its return R_t then satisfies Σ w_i g_it (r_it − R_t) = 0. A year of such equations cannot fix 300 weights,
so they are fitted by non-negative ridge regression toward the float-cap weights b:

    minimise  mean_t [Σ_i w_i x_it]² / (RIDGE × s) + Σ_i (w_i − b_i)² / v_i,   Σ w = 1

where x_it is the term above, v_i ∝ b_i^1.5 sums to 1, and s = Σ_i v_i mean_t x_it². The settings were chosen
on the CSI 300 in 2010–2014.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mftools.arrays import Dates, Floats, Ints
from mftools.construction.weights import FLOOR, capped, sizes
from mftools.errors import DataError
from mftools.markets.actions import moves
from mftools.markets.periods import LONGEST_HOLIDAY
from mftools.markets.series import benchmark_series
from mftools.markets.universe import SEASONING
from mftools.tables import Levels, Market

FITTED_RETURNS = 250
FEWEST_RETURNS = 20
HALF_LIFE = 120  # returns
RIDGE = 3e-4
PRIOR_POWER = 1.5  # a large stock's weight is less certain than a small one's, but not in proportion
_PASSES = 3
_TAIL_DEGREES = 4  # of Student's t, so that one wrong level does not bend the weights
_MEDIAN_SQUARE = 0.455  # of a standard normal
_BUDGET = 1000.0


def fitted_weights(terms: Floats, prior: Floats, max_weight: float) -> Floats:
    """`terms` is x, returns by stocks, oldest first."""
    from mftools.jit.dual_newton import bounded_least_squares  # Numba is slow to import

    variances = prior**PRIOR_POWER / (prior**PRIOR_POWER).sum()
    recency = 0.5 ** (np.arange(len(terms))[::-1] / HALF_LIFE)
    wanted, trust = np.append(np.zeros(len(terms)), _BUDGET), np.ones(len(terms))
    floors = FLOOR * np.minimum(prior, max_weight)
    weights = prior
    for _ in range(_PASSES):
        rows = terms * np.sqrt(recency * trust)[:, None]
        scale = (rows**2).sum(axis=0) @ variances
        if not scale:  # every stock moved as the index did, so any weights fit
            break
        loadings = np.vstack([rows / np.sqrt(RIDGE * scale), np.full(len(prior), _BUDGET)])
        weights = bounded_least_squares(loadings, wanted, 1 / variances, prior, floors, max_weight)
        squares = (terms @ weights) ** 2
        usual = _TAIL_DEGREES * np.median(squares) / _MEDIAN_SQUARE
        trust = usual / (usual + squares) if usual else trust
    return capped(weights, max_weight)


@dataclass(frozen=True)
class PublishedIndex:
    """An index's levels on those of the market's days that have one."""

    market: Market
    name: str
    days: Ints
    levels: Floats
    total_return: bool

    @classmethod
    def of(cls, market: Market, table: Levels, name: str | None) -> Self:
        size = "float_shares" if "float_shares" in market else "shares"
        market.require(size, "--by levels starts from market caps; use `mftools ingest prices --shares FILE`")
        table = benchmark_series(table, name)
        _, days, rows = np.intersect1d(market.days, table["date"], return_indices=True)
        return cls(
            market, str(table["strategy"][0]), days, table["level"][rows], table["returns"][0] == "total"
        )

    def _window(self, day: int) -> slice:
        stop, date = int(np.searchsorted(self.days, day, side="right")), self.market.days[day]
        if stop <= FEWEST_RETURNS:
            raise DataError(
                f"weights from levels need over {FEWEST_RETURNS} levels of {self.name} with prices up to "
                f"{date}, and there are {stop}; start the holdings later"
            )
        last = self.market.days[self.days[stop - 1]]
        if date - last > LONGEST_HOLIDAY:
            raise DataError(
                f"the levels of {self.name} stop on {last}, before the review of {date}; add newer ones"
            )
        return slice(max(0, stop - FITTED_RETURNS - 1), stop)

    def weights(self, day: int, stocks: Ints, joined: Dates, max_weight: float) -> Floats:
        """The index's weights in these stocks at that day's close, from its levels up to that day.

        A stock takes no part in the returns before it `joined` the index, nor in its first days of trading.
        """
        market, window = self.market, self._window(day)
        days, levels = self.days[window], self.levels[window]
        span = slice(days[0], day + 1)
        if self.total_return:
            market.require_dividends(f"fitting the total return {self.name}", span, stocks)
        moved = moves(market, span, stocks)
        prices = np.cumprod(moved.growth if self.total_return else moved.price_growth, axis=0)
        prices = prices[days - days[0]] / prices[-1]
        first = market.first_days[stocks]
        held = (first == 0) | (days[:-1, None] + 1 - first >= SEASONING)
        held &= ~(market.days[days[1:], None] < joined)
        size = sizes(market, day, stocks, "float" if "float_shares" in market else "cap")
        prior = size / size.sum()
        terms = held * (prices[1:] - prices[:-1] * (levels[1:] / levels[:-1])[:, None])
        return fitted_weights(terms / (prices[:-1] @ prior)[:, None], prior, max_weight)
