"""What a backtest's runs did, as tables."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from mftools.arrays import Floats, Ints
from mftools.errors import DataError
from mftools.markets.periods import years_spanned
from mftools.tables import DailyPositions, Levels, Market, Summary, Table, Text
from mftools.tables.columns import Column
from mftools.tables.table import Deferred
from mftools.trading.hedge import Short
from mftools.trading.orders import whole_where_possible
from mftools.trading.runs import Run
from mftools.trading.shortfall import CAUSES


def levels_of(run: Run, market: Market, short: Short | None, has_dividends: bool) -> Levels:
    """The net asset value from 1. Where the prices leave dividends out, it is called a price return."""
    value, beta, dates = run.series("value"), run.series("beta"), market.days[run.days]
    growth = value[1:] / value[:-1] + (short.returns(beta, dates) if short else 0)
    if short and (growth <= 0).any():
        raise DataError(
            f"the short loses all of {run.name}'s account on {dates[1:][growth <= 0][0]}; "
            "check that day's --levels"
        )
    total = np.cumprod(np.append(1, growth))
    price = np.cumprod(np.append(1, growth - run.series("dividends")[1:] / value[:-1]))
    columns = {"strategy": run.name, "date": dates, "level": total, "returns": "total"}
    columns |= {"price_level": price, "total_level": total, "cash": run.series("cash")}
    levels = Levels(columns | ({"hedge_ratio": beta} if short else {}))
    return (
        levels if has_dividends else levels.with_columns(level=price, returns="price").without("total_level")
    )


def orders_of(run: Run, market: Market, stocks: Ints) -> Summary:
    """Every order, filled or not, each day's sales first."""
    fills = run.account.fills

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(fill, name) for fill in fills])

    days = np.repeat([fill.day for fill in fills], [len(fill.places) for fill in fills])
    side = joined("side")
    table = Summary(
        {
            "strategy": run.name,
            "date": market.days[days],
            "symbol": Text(stocks[joined("places")].astype(np.int32), market.symbols),
            "side": Text((side < 0).astype(np.int32), np.array(["buy", "sell"])),
            "shares": whole_where_possible(joined("shares")),
            "price": joined("price"),
            "fees": joined("fees"),
            "impact": joined("impact"),
            "reason": joined("reason"),
            "wanted": whole_where_possible(joined("wanted")),
        }
    )
    return table.take(np.lexsort([side, days]))


def turnover_of(run: Run, market: Market) -> Summary:
    """Each review's sales and costs as shares of the account, with all the trades up to the next review."""
    days = np.array(list(run.target.reviews))
    sold, fees, impact = np.zeros((3, len(days)))
    for fill in run.account.fills:
        review = np.searchsorted(days, fill.decided, side="right") - 1
        sold[review] += (fill.shares * (fill.side < 0)) @ fill.quoted / fill.account_value
        fees[review] += fill.fees.sum() / fill.account_value
        impact[review] += fill.impact.sum() / fill.account_value
    amounts = {"turnover": sold, "costs": fees + impact, "fees": fees, "impact": impact}
    return Summary({"strategy": run.name, "date": market.days[days], **amounts})


def shortfall_of(run: Run, market: Market, short: Short | None) -> Summary:
    """Each day's return on paper and in the account, and the causes that add up to the difference."""
    paper_return, *causes = np.array(run.shortfalls).T
    value, dates = run.series("value"), market.days[run.days]
    hedge = {"hedge": short.returns(run.series("beta"), dates)} if short else {}
    return Summary(
        {
            "strategy": run.name,
            "holdings": run.strategy,
            "date": dates[1:],
            "paper_return": paper_return,
            "account_return": value[1:] / value[:-1] - 1 + hedge.get("hedge", 0),
            **dict(zip(CAUSES, causes, strict=True)),
            **hedge,
        }
    )


def capacity_of(run: Run, market: Market, shortfall: Summary) -> Summary:
    """One row: annual returns, compounded, and each cause's daily returns added up over a year."""
    years = years_spanned(market.days[run.days])

    def annual(returns: Floats) -> float:
        return float(np.prod(1 + returns) ** (1 / years) - 1)

    return Summary(
        {
            "strategy": run.name,
            "capital": run.capital,
            "paper_return": annual(shortfall["paper_return"]),
            "annual_return": annual(shortfall["account_return"]),
            **{cause: shortfall[cause].sum() / years for cause in CAUSES},
            "invested": float(1 - np.mean(run.series("cash")[1:] / run.series("value")[1:])),
        }
    )


class _OnDemand(Deferred):
    """A column of a table that is built only if someone reads it."""

    def __init__(self, build: Callable[[], Table], name: str, length: int) -> None:
        self.build, self.name, self.length = build, name, length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: object) -> Column:
        return self.build().column(self.name)[rows]


def _positions_of(run: Run, market: Market, stocks: Ints) -> DailyPositions:
    held, values, prices = (
        np.concatenate([getattr(close, name) for close in run.closes])
        for name in ("held", "values", "prices")
    )
    counts = [len(close.held) for close in run.closes]
    return DailyPositions(
        {
            "strategy": run.name,
            "date": np.repeat(market.days[run.days], counts),
            "symbol": Text(stocks[held].astype(np.int32), market.symbols),
            "shares": whole_where_possible(np.round(values / prices, 4)),
            "price": prices,
            "value": values,
            "weight": values / np.repeat(run.series("value"), counts),
        }
    )


def daily_positions(runs: Sequence[Run], market: Market, stocks: Ints) -> DailyPositions:
    """What each account held at each close. It is large, and most backtests do not ask for it."""
    build = cache(lambda: DailyPositions.concat([_positions_of(run, market, stocks) for run in runs]))
    length = sum(len(close.held) for run in runs for close in run.closes)
    names = (*DailyPositions.key, *DailyPositions.numbers)
    return DailyPositions({name: _OnDemand(build, name, length) for name in names})
