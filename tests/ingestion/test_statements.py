import numpy as np
import pandas as pd
import pytest

import mftools
from mftools.errors import DataError
from mftools.ingestion.statements.layouts import ITEMS
from mftools.tables import Statements
from tests.ingestion.support import cells
from tests.support import SAMPLES

TUSHARE = "ts_code,ann_date,f_ann_date,end_date,report_type,"
YEAR = "600000.SH,20200424,20200424,20191231,1,"
INCOME = f"{TUSHARE}revenue,n_income,n_income_attr_p,loss\n{YEAR}1000,120,100,-5\n"
BALANCE = f"{TUSHARE}total_hldr_eqy_exc_min_int\n{YEAR}1800\n"
CASH_FLOW = f"{TUSHARE}net_profit,n_cashflow_act,loss\n{YEAR}120,300,5\n"


@pytest.fixture
def statements(saved):
    def ingest(*texts, **flags):
        return mftools.ingest_statements(*(saved(text, f"{n}.csv") for n, text in enumerate(texts)), **flags)

    return ingest


def test_restatements_and_a_users_items_are_kept(statements):
    text = "股票代码,报告期,公告日期,营业收入(万元),R&D (k),备注\n"
    table = statements(text + "1,2017Q1,20170420,5,(3),a\n1,2017Q1,20170901,6,,b\n")
    assert list(table) == ["symbol", "period_end", "announced", "revenue", "R&D"]
    assert cells(table) == [
        ["000001.SZ", "2017-03-31", "2017-04-20", "50000.0", "-3000.0"],
        ["000001.SZ", "2017-03-31", "2017-09-01", "60000.0", "nan"],
    ]


@pytest.mark.parametrize("name", ["fiscal_year_end", "Fiscal Year End"])
def test_the_month_that_ends_the_fiscal_year_is_kept(statements, name):
    text = f"symbol,period_end,announced,revenue,{name}\nAAPL,2017-12-31,2018-02-01,88,"
    assert statements(text + "09\n")["fiscal_year_end"].tolist() == [9]
    with pytest.raises(DataError, match=r"line 2.*from 1 to 12"):
        statements(text + "0930\n")


@pytest.mark.parametrize("files", [(INCOME, BALANCE, CASH_FLOW), (CASH_FLOW, BALANCE, INCOME, INCOME)])
def test_three_statements_become_one_row(statements, files):
    table = statements(*files)
    assert table.iloc[:, 3:].to_dict("records") == [
        {"revenue": 1000, "net_profit": 100, "operating_cash_flow": 300, "equity": 1800, "n_income": 120}
    ]


def test_a_row_has_what_was_public_on_its_day(statements):
    restated = "600000.SH,20200424,20200901,20191231,1,900,110,90,-5\n"
    table = statements(INCOME + restated, BALANCE.replace("20200424,2019", "20200430,2019"))
    assert cells(table[["announced", "net_profit", "equity"]]) == [
        ["2020-04-24", "100.0", "nan"],
        ["2020-04-30", "100.0", "1800.0"],
        ["2020-09-01", "90.0", "1800.0"],
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_an_updated_row_wins(statements, order):
    rows = [f"{YEAR}1000,0\n", f"{YEAR}1001,1\n"][::order]
    assert statements(f"{TUSHARE}revenue,update_flag\n" + "".join(rows)).revenue.tolist() == [1001]


def test_the_parent_company_alone_is_not_the_group(statements):
    alone = "600000.SH,20200424,,20191231,6,400,50,50,0\n"
    assert statements(INCOME + alone).revenue.tolist() == [1000]
    with pytest.raises(DataError, match="report_type 6 is the parent company alone"):
        statements(INCOME.splitlines(keepends=True)[0] + alone)


@pytest.mark.parametrize(
    "header",
    [
        "code,statDate,pubDate,operating_revenue,net_profit,np_parent_company_owners",
        "SECUCODE,REPORT_DATE,NOTICE_DATE,OPERATE_INCOME,NETPROFIT,PARENT_NETPROFIT",
        "股票代码,报告期,公告日期,营业收入,净利润,归属于母公司股东的净利润",
    ],
)
def test_net_profit_is_the_parents_share(statements, header):
    table = statements(f"{header}\n600036.SH,2017-12-31,2018-03-24,1000,120,100\n")
    assert cells(table) == [["600036.SH", "2017-12-31", "2018-03-24", "1000.0", "100.0"]]


def test_the_groups_profit_never_stands_in_at_a_vendor(statements, tmp_path):
    assert "net_profit" not in statements(CASH_FLOW)
    text = "code,statDate,pubDate,net_profit,minority_profit,np_parent_company_owners\n"
    statements(text + "600036.SH,2017-12-31,2018-03-24,120,20,100\n", out=tmp_path / "ours.csv")
    assert mftools.ingest_statements(tmp_path / "ours.csv").net_profit.tolist() == [100]


def test_single_quarters_are_summed_as_they_become_public(statements):
    rows = [("0420", "0331", 2, 10), ("0820", "0630", 2, 20), ("0901", "0331", 3, 7), ("1020", "0930", 2, 30)]
    text = "".join(f"600000.SH,2019{day},,2019{end},{kind},{revenue}\n" for day, end, kind, revenue in rows)
    assert cells(statements(f"{TUSHARE}revenue\n{text}").iloc[:, 1:]) == [
        ["2019-03-31", "2019-04-20", "10.0"],
        ["2019-03-31", "2019-09-01", "7.0"],
        ["2019-06-30", "2019-08-20", "30.0"],
        ["2019-06-30", "2019-09-01", "27.0"],
        ["2019-09-30", "2019-10-20", "57.0"],
    ]


def test_a_quarter_without_the_earlier_ones_is_refused(statements):
    with pytest.raises(DataError, match=r"600000\.SH at 2019-09-30 cannot be summed"):
        statements(f"{TUSHARE}revenue\n600000.SH,20191020,20191020,20190930,2,30\n")


def test_a_fiscal_year_starts_its_own_sums(statements):
    text = "symbol,period_end,announced,revenue,fiscal_year_end\n"
    text += "A,2017-12-31,2018-02-01,10,9\nA,2018-03-31,2018-05-01,20,9\n"
    assert statements(text, flows="quarter").revenue.tolist() == [10, 30]


def test_single_quarters_of_a_plain_net_profit_are_summed(statements):
    text = "symbol,period_end,announced,net_profit\nA,2018-03-31,2018-05-01,10\nA,2018-06-30,2018-08-01,20\n"
    assert statements(text, flows="quarter").net_profit.tolist() == [10, 30]


def test_a_quarter_that_ends_just_after_its_month_stays_in_its_year(statements):
    text = "symbol,period_end,announced,revenue,fiscal_year_end\n"
    for end in ("2021-12-25", "2022-04-02", "2022-07-02", "2022-10-01"):
        text += f"A,{end},2022-11-01,10,9\n"
    assert statements(text, flows="quarter").revenue.tolist() == [10, 20, 30, 40]


def test_revenue_shows_single_quarters():
    stored = mftools.read(SAMPLES / "statements.parquet").drop_duplicates(["symbol", "period_end"])
    stored = stored.query("symbol < '000004' and period_end < '2016'")[
        ["symbol", "period_end", "announced", "revenue"]
    ]
    earlier = stored.groupby(["symbol", stored.period_end.dt.year]).revenue.shift(fill_value=0)
    single = stored.assign(revenue=stored.revenue - earlier)
    with pytest.raises(DataError, match=r"look like single quarters.*--flows quarter"):
        mftools.ingest_statements(single)
    joinquant = ["code", "statDate", "pubDate", "operating_revenue"]
    for frame, flags in (
        (single, {"flows": "quarter"}),
        (single.set_axis(joinquant, axis=1), {}),
        (stored.set_axis(joinquant, axis=1), {}),
    ):
        np.testing.assert_allclose(mftools.ingest_statements(frame, **flags).revenue, stored.revenue)
    pd.testing.assert_series_equal(
        mftools.ingest_statements(single, flows="year-to-date").revenue, single.revenue, check_index=False
    )


def test_two_figures_for_one_day_are_refused(statements):
    with pytest.raises(DataError, match=r"revenue is both 1000 and 999 at symbol 600000\.SH"):
        statements(INCOME + f"{YEAR}999,120,100,-5\n")


@pytest.mark.parametrize("names", ["净利润,少数股东损益", "n_income,minority_gain"])
def test_the_minorities_share_is_taken_off_the_groups_profit(statements, names):
    text = f"symbol,end_date,ann_date,{names}\n600000.SH,20191231,20200424,120,20\n"
    assert statements(text).net_profit.tolist() == [100]


def test_one_year_of_slowly_growing_quarters_is_not_taken_for_the_year_to_date(statements):
    ends = pd.date_range("2017-03-31", periods=4, freq="QE")
    rows = "".join(f"A,{end:%F},2018-04-01,{100 + 4 * n}\n" for n, end in enumerate(ends))
    with pytest.raises(DataError, match="--flows quarter"):
        statements(f"symbol,period_end,announced,revenue\n{rows}")


def test_every_item_that_factors_use_can_be_ingested():
    assert {*Statements.flows, *Statements.balances} <= set(ITEMS)
