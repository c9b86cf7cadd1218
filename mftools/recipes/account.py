"""Orders for a review, and the paper account that stands in when no positions are given."""

import numpy as np

from mftools.errors import UsageError, some
from mftools.messages import log
from mftools.portfolio.actions import moves
from mftools.portfolio.orders import Costs, plan_orders
from mftools.tables import Holdings, Market, Positions, Summary

DEFAULT_CAPITAL = 10_000_000.0


def _since(market: Market, date: np.datetime64) -> slice:
    return slice(max(int(market.day_of(date)), 0), len(market.days))


def _rolled(account: Summary, strategy: str, market: Market) -> tuple[Positions, float]:
    """The account after its last orders, with the bonus shares and dividends since."""
    held = account.take((account["strategy"] == strategy) & np.isin(account["symbol"], market.symbols))
    moved = moves(
        market, _since(market, np.datetime64(account.meta["date"])), market.stocks_of(held["symbol"])
    )
    shares = held["shares"] * np.cumprod(moved.split, axis=0)
    cash = account.meta["cash"][strategy] + float((shares[:-1] * moved.dividend[1:]).sum())
    return Positions({"symbol": held["symbol"], "shares": np.floor(shares[-1] + 1e-6)}), max(cash, 0.0)


def _filled(positions: Positions, cash: float, orders: Summary) -> tuple[Summary, float]:
    bought = np.where(orders["side"] == "buy", 1.0, -1.0) * orders["shares"]
    symbols, places = np.unique(np.append(positions["symbol"], orders["symbol"]), return_inverse=True)
    shares = np.bincount(places, np.append(positions["shares"], bought), len(symbols))
    left = cash - float(np.nansum(bought * orders["price"]) + orders["fees"].sum())
    return Summary({"symbol": symbols[shares > 0], "shares": shares[shares > 0].astype(float)}), max(
        left, 0.0
    )


def review_orders(
    holdings: Holdings,
    market: Market,
    account: Summary | None,
    positions: Positions | None,
    cash: float | None,
    costs: Costs,
) -> tuple[Summary, Summary]:
    """Orders toward the latest holdings as they have drifted since, and the account if all are filled."""
    latest = holdings.take(holdings["date"] == holdings["date"].max())
    if positions is not None and len(names := np.unique(latest["strategy"])) > 1:
        raise UsageError(f"one account cannot follow {some(names)}; name one as strategy under [rebalance]")
    orders, accounts, balances = [], [], {}
    for strategy, target in latest.groups("strategy"):
        if positions is not None:
            held, money = positions, cash or 0.0
        elif account is not None and strategy in account.meta["cash"]:
            held, money = _rolled(account, strategy, market)
        else:
            held = Positions({"symbol": np.array([], str), "shares": np.array([])})
            money = DEFAULT_CAPITAL if cash is None else cash
        if len(unknown := held["symbol"][~np.isin(held["symbol"], market.symbols) & (held["shares"] > 0)]):
            log.warning(
                "the market has no prices for the positions in %s, so they are left alone", some(unknown)
            )
        growth = moves(market, _since(market, target["date"][0]), market.stocks_of(target["symbol"])).growth
        weights = target["weight"] * growth.prod(axis=0)
        planned = plan_orders(market, len(market.days) - 1, target["symbol"], weights, held, money, costs)
        after, balances[strategy] = _filled(held, money, planned)
        orders.append(planned.with_columns(strategy=strategy, date=market.days[-1]))
        accounts.append(after.with_columns(strategy=strategy))
    return Summary.concat(orders), Summary.concat(accounts).with_meta(
        date=str(market.days[-1]), cash=balances
    )
