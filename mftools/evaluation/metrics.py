"""Measures of one series of levels, and of one against another. Too few points give NaN."""

from typing import Literal

import numpy as np

from mftools.arrays import Dates, Floats
from mftools.markets.periods import DAYS_A_YEAR, last_of_each, trading_days_a_year, years_spanned
from mftools.scoring.intervals import mean_interval, ratio_interval

Monthly = Literal["close", "paper"]

WHOLE = "all"  # the period that holds every year
_NO_TRACKING_ERROR = 1e-10  # below this, a series is its benchmark but for rounding
_FEWEST_ROWS = 6  # a year; with no more than these, few rows are a month apart
_REGULAR_SPACINGS = {52: (6, 8), 12: (27, 35), 4: (85, 95), 2: (178, 187), 1: (358, 372)}


def periods_per_year(dates: Dates) -> float:
    """From the dates themselves: 12 for monthly rows, about 244 or 252 for an exchange's days."""
    gaps = np.diff(dates).astype(int)
    gap = np.median(gaps)
    for periods, (least, most) in _REGULAR_SPACINGS.items():
        if least <= gap <= most:  # a missing row makes one return span two periods
            return periods / np.rint(gaps * periods / DAYS_A_YEAR).clip(1).mean()
    return trading_days_a_year(dates)


def _returns(levels: Floats) -> Floats:
    return levels[1:] / levels[:-1] - 1


def _covariance(x: Floats, y: Floats) -> float:
    return float((x - x.mean()) @ (y - y.mean()) / (len(x) - 1)) if len(x) > 1 else np.nan


def mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else np.nan


def standard_deviation(values: Floats) -> float:
    return _covariance(values, values) ** 0.5


def known(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom > 1e-15 else np.nan


def max_drawdown(levels: Floats) -> float:
    """The deepest fall from a peak, as a positive fraction. The first level is a peak."""
    return float((1 - levels / np.maximum.accumulate(levels)).max())


def active_returns(levels: Floats, benchmark: Floats) -> Floats:
    return _returns(levels) - _returns(benchmark)


def performance(dates: Dates, levels: Floats, risk_free: float) -> dict[str, float]:
    """With r the returns from row to row, and P the rows in a year:

    volatility = sd(r) √P, and sharpe = (mean(r) − the risk-free rate for one row) / sd(r) × √P.
    `risk_free` is a monthly rate.
    """
    returns, per_year = _returns(levels), periods_per_year(dates)
    excess = returns.mean() - ((1 + risk_free) ** (12 / per_year) - 1)
    with np.errstate(over="ignore"):
        annual = (levels[-1] / levels[0]) ** (1 / years_spanned(dates)) - 1
    return {
        "total_return": levels[-1] / levels[0] - 1,
        "annual_return": annual,
        "volatility": standard_deviation(returns) * per_year**0.5,
        "sharpe": _ratio(excess, standard_deviation(returns)) * per_year**0.5,
        "max_drawdown": max_drawdown(levels),
    }


def monthly_returns(dates: Dates, levels: Floats, monthly: Monthly) -> Floats:
    """A month that opens and closes on one row has no return, and nor have rows that are quarters apart.

    A return across months with no row is spread evenly over them.
    """
    months = dates.astype("datetime64[M]")
    ends = last_of_each(months)
    starts = np.append(0, ends[:-1] + (monthly == "paper"))
    counted = (ends > starts) & (periods_per_year(dates) > _FEWEST_ROWS)
    spans = (months[ends] - months[starts]).astype(int).clip(1)
    return np.repeat((levels[ends] / levels[starts]) ** (1 / spans) - 1, spans * counted)


def relative_performance(dates: Dates, levels: Floats, benchmark: Floats) -> dict[str, float]:
    """With a the returns less the benchmark's, from row to row, and P the rows in a year:

    excess_return = mean(a) P, tracking_error = sd(a) √P, and information_ratio is the one over the other.
    Both come with 95% intervals.
    """
    ours, theirs, per_year = _returns(levels), _returns(benchmark), periods_per_year(dates)
    excess, tracking_error = mean(ours - theirs) * per_year, standard_deviation(ours - theirs) * per_year**0.5
    excess_range, ratio_range = mean_interval(ours - theirs), ratio_interval(ours - theirs)
    ratio_scale = per_year**0.5 if tracking_error > _NO_TRACKING_ERROR else np.nan
    return {
        "excess_return": excess,
        "tracking_error": tracking_error,
        "information_ratio": excess / tracking_error if tracking_error > _NO_TRACKING_ERROR else np.nan,
        "max_relative_drawdown": max_drawdown(levels / benchmark),
        "daily_beta": _ratio(_covariance(ours, theirs), _covariance(theirs, theirs)),
        "correlation": _ratio(
            _covariance(ours, theirs), standard_deviation(ours) * standard_deviation(theirs)
        ),
        "excess_return_low": excess_range.low * per_year,
        "excess_return_high": excess_range.high * per_year,
        "information_ratio_low": ratio_range.low * ratio_scale,
        "information_ratio_high": ratio_range.high * ratio_scale,
    }


def paper_measures(
    dates: Dates, levels: Floats, benchmark: Floats, monthly: Monthly, risk_free: float
) -> dict[str, float]:
    """The manifold paper's four measures: the correlation of levels, and three of monthly returns."""
    ours, theirs = monthly_returns(dates, levels, monthly), monthly_returns(dates, benchmark, monthly)
    # A slope needs two months. Without them it is taken from row to row.
    y, x = (ours, theirs) if len(ours) > 1 else (_returns(levels), _returns(benchmark))
    beta = _ratio(_covariance(y, x), _covariance(x, x))
    # The close of the year before opens the period, but is not one of its levels.
    own = slice(int(dates[0].astype("datetime64[Y]") != dates[1].astype("datetime64[Y]")), None)
    x, y = levels[own] / levels[0], benchmark[own] / benchmark[0]
    return {
        "pearson": _ratio(_covariance(x, y), standard_deviation(x) * standard_deviation(y)),
        "alpha": mean(ours) - mean(theirs),
        "beta": beta,
        "jensen_alpha": mean(ours) - risk_free - beta * (mean(theirs) - risk_free),
    }
