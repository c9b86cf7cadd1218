"""The kinds of table, other than the market, and what each must hold."""

from typing import Self

import numpy as np

from mftools.arrays import Bools, Strings
from mftools.errors import DataError
from mftools.tables.columns import Ragged, Text
from mftools.tables.table import Table

# What index rules need to know of a stock at a review; see portfolio/rules.py.
FACTS = ("name", "listed", "daily_amount")


class Cloud(Table):
    kind = "cloud"
    key = ("date", "symbol")
    required = ("curve",)
    dates = ("date", "listed")
    numbers = ("market_cap", "daily_amount")
    made_by = "curves"

    def _check_values(self) -> None:
        for name in ("curve", "neighbors", "sq_distances", "affinities", "eigenvectors"):
            if name not in self:
                continue
            lists, of_text = self.column(name), name == "neighbors"
            if not isinstance(lists, Ragged) or not isinstance(lists.values, Text if of_text else np.ndarray):
                wanted = "symbols" if of_text else "numbers"
                raise DataError(f"column {name} must hold a list of {wanted} in each row")
            lengths = np.diff(lists.offsets)
            self.refuse(lengths == 0, f"the list of {name} is empty")
            if name in ("sq_distances", "affinities"):
                if "neighbors" in self:
                    edges = np.diff(self.column("neighbors").offsets)
                    self.refuse(lengths != edges, f"{name} and neighbors differ in length")
                values = np.asarray(lists.values, np.float64)
                wrong = ~(np.isfinite(values) & (values >= 0))
                self.refuse(
                    np.logical_or.reduceat(wrong, lists.offsets[:-1]), f"{name} is negative or missing"
                )


class Panel(Table):
    kind = "panel"
    key = ("date", "symbol")
    dates = ("date", "label_end", "train_end", "listed")
    numbers = ("forward_return", "score", "linear_score", "daily_amount")
    made_by = "factors"
    reserved = (*FACTS, "traded", "forward_return", "label_end", "train_end", "score", "linear_score")

    @property
    def factors(self) -> list[str]:
        """Every column of numbers that has no other meaning, a user's own included."""
        return [
            name
            for name, column in self.columns.items()
            if name not in self.reserved and isinstance(column, np.ndarray) and column.dtype.kind in "fiub"
        ]

    @property
    def standardized_until(self) -> np.datetime64:
        """The last day that `standardize` learned from; NaT if it never looked across dates."""
        return np.datetime64(self.meta.get("standardized_until") or "NaT", "D")

    def _full_key(self) -> tuple[str, ...]:
        # Between `kpca` and `regress` a row stands once for each fit that trains on it or scores it.
        return ("train_end", *self.key) if "components" in self and "train_end" in self else self.key


class Holdings(Table):
    kind = "holdings"
    key = ("strategy", "date", "symbol")
    required = ("weight",)
    numbers = ("weight",)
    made_by = "select`, `pick`, `track` or `baseline"

    def checked(self) -> Self:
        return super().checked() if "strategy" in self else self.with_columns(strategy="portfolio").checked()

    def _check_values(self) -> None:
        weight = self["weight"]
        self.refuse(~(weight >= 0), "a weight is negative or missing")
        for rows in self.runs("strategy", "date"):
            if abs((total := weight[rows].sum()) - 1) > 1e-4:
                first = self.take(rows)
                raise DataError(
                    f"the weights of {first['strategy'][0]} on {first['date'][0]} sum to {total:.6g}, not 1"
                )


class Levels(Table):
    """`returns` says what `level` is, "price" or "total". Computed levels carry both series as well."""

    kind = "levels"
    key = ("strategy", "date")
    required = ("level",)
    numbers = ("level", "price_level", "total_level", "divisor")
    made_by = "index`, `backtest` or `ingest levels"

    def checked(self) -> Self:
        return super().checked() if "returns" in self else self.with_columns(returns="price").checked()

    def _check_values(self) -> None:
        level = self["level"]
        self.refuse(~(np.isfinite(level) & (level > 0)), "a level is not a positive number")
        self.refuse(~np.isin(self["returns"], ("price", "total")), "returns must be price or total")


class Metrics(Table):
    kind = "metrics"
    key = ("strategy", "period")
    numbers = (
        *("pearson", "alpha", "beta", "jensen_alpha", "tracking_error"),
        *("volatility", "sharpe", "max_drawdown"),
        *("total_return", "annual_return", "price_return", "reinvested_return", "benchmark_return"),
    )
    made_by = "evaluate"

    def _full_key(self) -> tuple[str, ...]:
        # `sweep` adds a column named STAGE.FLAG for each flag that it varies.
        return (*(name for name in self.columns if "." in name), *self.key)


class Draws(Table):
    kind = "draws"
    key = ("strategy", "draw")
    required = ("total_return", "observed", "p_value")
    made_by = "bootstrap"


class Members(Table):
    """A member from `start` up to but not on `end`; no `end` means still a member."""

    kind = "members"
    key = ("symbol", "start")
    dates = ("start", "end")
    made_by = "ingest members"

    def on(self, day: np.datetime64, symbols: Strings) -> Bools:
        """Which of these symbols are members that day."""
        current = self["start"] <= day
        if "end" in self:
            current &= ~(self["end"] <= day)
        return np.isin(symbols, self["symbol"][current])

    def _check_values(self) -> None:
        if "end" in self:
            self.refuse(self["end"] < self["start"], "a membership ends before it starts")


class Statements(Table):
    kind = "statements"
    key = ("symbol", "period_end", "announced")
    dates = ("period_end", "announced")
    made_by = "ingest statements"


class Macro(Table):
    kind = "macro"
    key = ("series", "period_end", "announced")
    required = ("value",)
    dates = ("period_end", "announced")
    numbers = ("value",)
    made_by = "ingest macro"


class Forecasts(Table):
    """Several analysts may publish on one day, so the key need not be unique."""

    kind = "forecasts"
    key = ("symbol", "announced", "fiscal_year")
    dates = ("announced",)
    numbers = ("eps", "target_price", "rating")
    made_by = "ingest forecasts"

    def checked(self) -> Self:
        return self._typed().sorted_by(*self.key, *(name for name in self.numbers if name in self))


class Delistings(Table):
    kind = "delistings"
    key = ("symbol",)
    required = ("last_trading_day",)
    dates = ("last_trading_day",)
    made_by = "ingest delistings"
    may_be_empty = True


class Exposure(Table):
    """The share of the account to hold in stocks, decided at the close of `date`."""

    kind = "exposure"
    key = ("date",)
    required = ("exposure",)
    numbers = ("exposure",)
    made_by = "ingest exposure"

    def _check_values(self) -> None:
        self.refuse(~((self["exposure"] >= 0) & (self["exposure"] <= 1)), "exposure is not from 0 to 1")


class Positions(Table):
    kind = "positions"
    key = ("symbol",)
    required = ("shares",)
    numbers = ("shares",)
    made_by = "ingest positions"
    may_be_empty = True

    def _check_values(self) -> None:
        self.refuse(~(np.isfinite(self["shares"]) & (self["shares"] >= 0)), "shares are negative or missing")


class InformationCoefficients(Table):
    kind = "ic"
    dates = ()
    made_by = "ic"


class Tuning(Table):
    kind = "tuning"
    dates = ("train_end",)
    made_by = "tune"

    def chosen(self) -> Self:
        """The rows marked as chosen, by a boolean or by its text."""
        return self.take(np.isin(self["chosen"].astype(str), ("True", "true")))


class Model(Table):
    """A fitted model, as plain numbers."""

    kind = "model"
    dates = ("train_end",)
    made_by = "kpca --save-model"
    travels = False


class Summary(Table):
    """A table for people to read, such as a log or a regression's coefficients."""

    kind = "summary"
    dates = ()
    may_be_empty = True
