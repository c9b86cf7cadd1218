"""The daily returns and trading that an estimate looks back on."""

from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mftools.arrays import Bools, Floats, Ints
from mftools.markets.periods import trading_days_a_year
from mftools.markets.universe import SEASONING
from mftools.tables import Market

# In trading days.
WINDOW = 500
LIQUIDITY_DAYS = 60
_BLOCK = 250

_KEPT_BLOCKS = 12  # a window and a year after it, of each kind


@dataclass(frozen=True)
class ReturnHistory:
    """Stocks by days, in single precision, ending at a review's close.

    Attributes:
        marked: Total returns at the last close: 0 while suspended, and the whole move on resuming.
            NaN until the stock is seasoned.
        regular: Whether the stock traded on both the day and the day before.
        suspended: Whether the stock did not trade on the last day.
        activity: The last 60 days' volume over shares, or else in currency; None without volume.
        caps: Each stock's market cap at the review, NaN where unknown; None without share counts.
        days_per_year: Of trading, in this window.
    """

    marked: Floats
    regular: Bools
    suspended: Bools
    activity: Floats | None
    caps: Floats | None
    days_per_year: float

    @cached_property
    def weights(self) -> Floats:
        return cap_weights(self.caps, len(self.marked))

    @property
    def interrupted(self) -> tuple[Ints, Ints]:
        """The stocks and days of suspensions and resumptions."""
        cells = np.flatnonzero(~self.regular)
        cells = cells[~np.isnan(self.marked.ravel()[cells])]
        return np.divmod(cells, self.marked.shape[1])


def known_caps(market: Market, day: int, stocks: Ints) -> Floats | None:
    """Market caps at the last close, NaN where unknown; None without share counts."""
    return market.stated_caps(day, stocks) if "shares" in market else None


def cap_weights(caps: Floats | None, count: int) -> Floats:
    """An unknown cap counts as the median. Weights are equal if none is known."""
    if caps is None or np.isnan(caps).all():
        return np.full(count, 1 / count)
    caps = np.where(np.isnan(caps), np.median(caps[~np.isnan(caps)]), caps)
    return caps / caps.sum()


def days_per_year(market: Market, day: int) -> float:
    """Trading days in a year, from the window that ends on the day."""
    return trading_days_a_year(market.days[max(0, day - WINDOW) : day + 1])


class History:
    """Reads the market in blocks of days, so that the overlapping windows of many reviews are read once."""

    def __init__(self, market: Market) -> None:
        self.market = market
        self._blocks: OrderedDict[tuple[str, int], np.ndarray] = OrderedDict()

    def window(self, day: int, stocks: Ints) -> ReturnHistory:
        market, first = self.market, max(1, day + 1 - WINDOW)
        activity = None
        if "volume" in market:
            activity = self._span("activity", max(0, day + 1 - LIQUIDITY_DAYS), day, stocks)
        marked, regular = (self._span(name, first, day, stocks) for name in ("marked", "regular"))
        suspended, caps = ~market.traded(day, stocks), known_caps(market, day, stocks)
        return ReturnHistory(marked, regular, suspended, activity, caps, days_per_year(market, day))

    def returns(self, first: int, last: int, stocks: Ints) -> Floats:
        """Stocks by days, from one close to a later one, marked to market; 0 until a stock is seasoned."""
        return np.nan_to_num(self._span("marked", first + 1, last, stocks))

    def _span(self, name: str, first: int, last: int, stocks: Ints) -> np.ndarray:
        pieces = [
            self._block(name, block)[stocks, max(first - block * _BLOCK, 0) : last + 1 - block * _BLOCK]
            for block in range(first // _BLOCK, last // _BLOCK + 1)
        ]
        return np.concatenate(pieces, axis=1)

    def _block(self, name: str, block: int) -> np.ndarray:
        if (name, block) not in self._blocks:
            days = np.arange(block * _BLOCK, min((block + 1) * _BLOCK, len(self.market.days)))
            self._blocks[name, block] = np.ascontiguousarray(self._read(name, days).T)
            if len(self._blocks) > _KEPT_BLOCKS:
                self._blocks.popitem(last=False)
        self._blocks.move_to_end((name, block))
        return self._blocks[name, block]

    def _read(self, name: str, days: Ints) -> np.ndarray:
        market = self.market
        if name == "activity":
            unit = 1 / market.grid("shares", days) if "shares" in market else market.grid("close", days)
            return (market.grid("volume", days) * unit).astype(np.float32)
        closes = np.append(max(days[0] - 1, 0), days)
        seasoned = (days[:, None] - market.first_days >= SEASONING) | (market.first_days == 0)
        if name == "regular":
            traded = market.traded(closes)
            return traded[1:] & traded[:-1] & seasoned
        prices = market.grid("adj_close", closes, carry=True)
        return np.where(seasoned, prices[1:] / prices[:-1] - 1, np.nan).astype(np.float32)
