import numpy as np
import pandas as pd
import pytest

import mftools
from mftools.errors import DataError
from tests.support import market_of


def by_month(reports, columns, symbol="ACME"):
    """The factors at each month's end for a company with one share at a price of 1."""
    statements = pd.DataFrame(reports, columns=["period_end", "announced", *columns]).assign(symbol=symbol)
    market = market_of({symbol: [1.0] * 540}, start="2016-01-04", shares={symbol: 1.0})
    panel = mftools.factors(market, statements=statements, start="2017", without="technical,risk")
    return panel.set_index(panel.date.dt.strftime("%Y-%m"))


def test_a_restated_first_quarter_neither_rewrites_july_nor_displaces_the_second():
    reports = [
        ("2017-03-31", "2017-04-25", 10, 100),
        ("2017-06-30", "2017-08-20", 30, 120),
        ("2017-03-31", "2017-09-10", 4, 94),
    ]
    panel = by_month(reports, ["net_profit", "equity"])
    assert panel.book_per_share[["2017-07", "2017-08", "2017-10"]].tolist() == [100, 120, 120]
    assert panel.quarter_earnings_yield[["2017-07", "2017-08", "2017-10"]].tolist() == [10, 20, 26]


def test_a_statement_counts_from_the_day_after_it_is_announced():
    panel = by_month([("2016-12-31", "2017-03-30", 1), ("2017-03-31", "2017-04-28", 2)], ["equity"])
    np.testing.assert_equal(panel.book_per_share["2017-02":"2017-05"].to_numpy(), [np.nan, 1, 1, 2])


def test_a_restatement_keeps_the_items_that_it_leaves_empty():
    reports = [("2016-12-31", "2017-03-01", 10, 100), ("2016-12-31", "2017-06-01", 7, None)]
    assert by_month(reports, ["net_profit", "equity"]).roe[["2017-05", "2017-06"]].tolist() == [0.1, 0.07]


def test_a_trailing_year_waits_for_a_late_comparative():
    reports = [
        ("2016-03-31", "2017-07-10", 20),
        ("2016-12-31", "2017-03-01", 100),
        ("2017-03-31", "2017-04-20", 35),
    ]
    panel = by_month(reports, ["net_profit"])
    assert panel.earnings_per_share[["2017-06", "2017-07"]].tolist() == [100, 115]


def test_an_annual_item_is_compared_with_its_own_year():
    reports = [
        ("2016-03-31", "2016-04-20", 20, None),
        ("2016-12-31", "2017-03-01", 100, 30),
        ("2017-03-31", "2017-04-20", 70, None),
    ]
    assert by_month(reports, ["revenue", "operating_cash_flow"]).cash_flow_margin["2017-05"] == 0.3


@pytest.mark.parametrize("months", [3, 6, 12])
@pytest.mark.parametrize("year_end", [3, 6, 9, 12])
def test_the_fiscal_year_and_the_reporting_interval_come_from_the_data(months, year_end):
    sales = pd.Series(np.arange(100.0, 160), pd.date_range(f"2012-{year_end}", periods=61, freq="ME")[1:])
    to_date = sales.groupby(np.arange(60) // 12).cumsum().iloc[months - 1 :: months]
    reports = [(end, end + pd.Timedelta(days=40), total, total) for end, total in to_date.items()]
    last = max(end for end, announced, *_ in reports if announced < pd.Timestamp("2017-01-31"))
    found = by_month(reports, ["revenue", "net_profit"]).loc["2017-01"]
    assert found.sales_to_price == sales[:last].iloc[-12:].sum()
    assert found.quarter_earnings_yield == 3 * sales[:last].iloc[-months:].mean()


def test_a_stated_year_end_needs_no_revenue_and_a_year_may_have_53_weeks():
    reports = [
        ("2015-12-26", "2016-01-27", 18, 9),
        ("2016-10-01", "2016-10-26", 45, 9),
        ("2016-12-31", "2017-02-01", 17, 9),
    ]
    panel = by_month(reports, ["net_profit", "fiscal_year_end"])
    assert panel.earnings_per_share[["2017-01", "2017-02"]].tolist() == [45, 44]


def test_a_chinese_year_ends_in_december_even_if_revenue_is_written_down():
    reports = [("2016-09-30", "2016-10-20", 90), ("2016-12-31", "2017-03-01", 80)]
    assert by_month(reports, ["revenue"], "600000.SH").sales_to_price["2017-03"] == 80


def test_a_loss_on_negative_equity_is_no_return_and_old_reports_expire():
    reports = [("2014-12-31", "2015-03-01", 5, 10), ("2015-03-31", "2015-04-20", -50, -40)]
    panel = by_month(reports, ["net_profit", "equity"])
    assert panel.quarter_roe.isna().all()
    np.testing.assert_equal(panel.book_per_share[["2017-03", "2017-04"]].to_numpy(), [-40, np.nan])


def test_a_statement_announced_before_its_period_ends_is_refused():
    with pytest.raises(DataError, match=r"announced before its period ends.*ACME"):
        by_month([("2017-03-31", "2017-01-01", 1)], ["equity"])


@pytest.mark.parametrize("month", [0, 6.5, 1231])
def test_a_year_end_that_is_no_month_is_refused(month):
    with pytest.raises(DataError, match=r"fiscal_year_end is not a month.*ACME"):
        by_month([("2016-12-31", "2017-03-01", 1, month)], ["revenue", "fiscal_year_end"])
