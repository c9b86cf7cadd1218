"""The accounts that follow a recipe's holdings: the real one, or one on paper for each strategy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mftools.arrays import Floats, Ints
from mftools.errors import UsageError, some
from mftools.ingestion.matching import matched
from mftools.live.account import StatedAccount, WrongAccount, read_account, require_new_export
from mftools.live.ledger import Balances, Ledger, lookup
from mftools.live.ordering import Desk
from mftools.live.reconciliation import has_new_cash
from mftools.live.settings import Settings
from mftools.markets.drift import drifted
from mftools.markets.reviews import positions, priced_day
from mftools.tables import Delistings, Holdings, Market, Summary

DEFAULT_CAPITAL = 10_000_000.0
_ROUNDING = 1e-4  # of the account


@dataclass(frozen=True)
class Opening:
    """The accounts as this evening finds them."""

    statement: StatedAccount
    ledgers: dict[str, Ledger]  # the last evening's, brought forward
    real: Balances | None
    has_new_cash: bool

    @classmethod
    def checked(
        cls,
        statement: StatedAccount,
        stored: dict[str, Ledger],
        last_run: dict[str, Any],
        market: Market,
        delistings: Delistings | None,
        max_jump: float,
    ) -> "Opening":
        ledgers = {name: ledger.brought_forward(market, delistings) for name, ledger in stored.items()}
        last = next((ledger for ledger in ledgers.values() if ledger.real), None)
        if statement.positions is None:
            if last is not None or last_run.get("positions_modified"):
                raise WrongAccount(
                    "earlier runs followed a real account, but --positions is left out; give it, "
                    "or start a new --state folder for a paper account"
                )
            return cls(statement, ledgers, None, bool(statement.flow))
        account = read_account(statement, market)
        if last is None:
            return cls(statement, {}, account, True)
        new_cash = has_new_cash(account, last, statement.flow or 0.0, market, delistings, max_jump)
        require_new_export(statement, account, last, last_run)
        return cls(statement, ledgers, account, new_cash)

    def account(self, strategy: str, market: Market) -> Balances:
        if self.real is not None:
            return self.real
        if strategy in self.ledgers:
            account = self.ledgers[strategy].after
            # Rounded adjusted closes imply tiny dividends of either sign, which are no debt to sell for.
            if -account.cash < _ROUNDING * account.value(market):
                account = replace(account, cash=max(account.cash, 0.0))
        else:
            capital = DEFAULT_CAPITAL if self.statement.cash is None else self.statement.cash
            account = Balances.of(np.array([], str), np.array([]), capital)
        account = replace(account, cash=account.cash + (self.statement.flow or 0.0))
        if account.value(market) <= 0:
            raise WrongAccount(f"the paper account of {strategy} has nothing left; check --cash and --flow")
        return account


def weights_today(market: Market, review: Holdings, delistings: Delistings | None) -> tuple[Ints, Floats]:
    """One review's stocks, and their weights as drifted to the market's last close."""
    review = matched({"market": market, "the holdings": positions(review)})["the holdings"]
    stocks = market.stocks_of(review["symbol"])
    since = priced_day(market, review["date"][0], stocks)
    return stocks, drifted(market, stocks, review["weight"], since, len(market.days) - 1, delistings)


def _followed_reviews(holdings: Holdings, settings: Settings, real: bool) -> dict[str, Holdings]:
    latest = holdings.latest_reviews()
    if settings.strategy:
        if settings.strategy not in latest:
            raise UsageError(f"strategy is {settings.strategy}, but the recipe makes {some(latest)}")
        return {settings.strategy: latest[settings.strategy]}
    if real and len(latest) > 1:
        raise UsageError(f"one account cannot follow {some(latest)}; name one as strategy under [rebalance]")
    return latest


def _weights(market: Market, strategy: str, ledger: Ledger, against: tuple[Ints, Floats]) -> Summary:
    """The account's weights before its orders, beside those that it is measured against."""
    values = ledger.held * ledger.closes
    others = market.symbols[against[0]]
    symbols = np.union1d(ledger.symbols[values > 0], others)
    return Summary(
        {
            "strategy": strategy,
            "symbol": symbols,
            "name": market.names(len(market.days) - 1, market.stocks_of(symbols)),
            "weight": lookup(ledger.symbols, values, symbols) / (values.sum() + ledger.cash),
            "benchmark_weight": lookup(others, against[1], symbols),
        }
    )


def follow(
    opening: Opening, holdings: Holdings, reviewed: bool, benchmark: Holdings | None, desk: Desk
) -> dict[str, Summary]:
    """Every account's orders, ledger and weights, by the names that the state keeps them under."""
    market, real = desk.model.market, opening.real is not None
    against = benchmark and weights_today(market, benchmark, desk.delistings)
    tables = []
    for strategy, review in _followed_reviews(holdings, desk.settings, real).items():
        target = weights_today(market, review, desk.delistings)
        last = None if reviewed or opening.has_new_cash else opening.ledgers.get(strategy)
        orders, ledger = desk.orders(strategy, opening.account(strategy, market), real, target, last)
        weights = _weights(market, strategy, ledger, against or target)
        tables.append({"pending": orders, "account": ledger.as_table(strategy), "weights": weights})
    return {name: Summary.concat([own[name] for own in tables]) for name in tables[0]}
