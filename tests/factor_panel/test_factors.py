import numpy as np
import pandas as pd
import pytest

import mftools
from mftools.errors import DataError, UsageError
from mftools.tables import Panel
from mftools.tables.frames import from_frame
from tests.support import SAMPLES, market_of

LABELS = ["forward_return", "label_end"]


def assert_same(first, second):
    pd.testing.assert_frame_equal(
        first.reset_index(drop=True), second.reset_index(drop=True), check_exact=True
    )


def known_on(inputs, date):
    dated = {"market": "date", "members": "start", "delistings": "last_trading_day"}
    cut = {name: table[table[dated.get(name, "announced")] <= date] for name, table in inputs.items()}
    return cut | {"members": cut["members"].assign(end=lambda rows: rows.end.where(rows.end <= date))}


@pytest.mark.parametrize("date", ["2016-04-29", "2017-08-16"])
def test_cutting_every_input_changes_nothing_earlier(inputs, panel, date):
    cut = mftools.factors(**known_on(inputs, date), start="2016", end="2018")
    earlier = panel[panel.date <= date].copy()
    earlier.loc[earlier.label_end > date, LABELS] = None
    assert_same(cut, earlier)
    whole = mftools.standardize(panel).drop(columns=LABELS)
    assert_same(mftools.standardize(cut).drop(columns=LABELS), whole[whole.date <= date])


def test_values_do_not_depend_on_the_dates_asked_for(inputs, panel):
    narrow = mftools.factors(**inputs, start="2017-07", end="2017-12", every="quarter")
    wide = panel[panel.date.isin(narrow.date)]
    assert_same(narrow.drop(columns=LABELS), wide.drop(columns=LABELS))


def test_row_order_does_not_matter(inputs, panel):
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in inputs.items()}
    assert_same(mftools.factors(**shuffled, start="2016", end="2018"), panel)


def test_a_market_read_lazily_from_its_file_gives_the_same_panel(inputs):
    flags = {"start": "2018-10"}
    assert_same(
        mftools.factors(SAMPLES / "market.parquet", **flags), mftools.factors(inputs["market"], **flags)
    )


def test_the_universe_is_that_days_members(inputs, panel):
    members = inputs["members"]
    for date, rows in panel.groupby("date"):
        assert set(rows.symbol) == set(members.symbol[(members.start <= date) & ~(members.end <= date)])


def test_the_label_is_the_total_return_to_the_next_review():
    closes = {"A": [10.0] * 30 + [5.5] * 45, "GONE": [10.0] * 25 + [8.0] + [None] * 49}
    market = market_of(closes, adj_close={"A": [10.0] * 30 + [11.0] * 45})
    panel = mftools.factors(market).set_index(["symbol", "date"]).sort_index()
    np.testing.assert_allclose(panel.forward_return, [0.1, 0, np.nan, -0.2, 0, np.nan])
    assert panel.label_end["A"].tolist() == [pd.Timestamp("2017-02-28"), pd.Timestamp("2017-03-31"), pd.NaT]
    assert panel.traded["GONE"].tolist() == [True, False, False]

    delistings = pd.DataFrame({"symbol": ["GONE", "OTHER"], "last_trading_day": "2017-02-06"})
    kept = mftools.factors(market, delistings=delistings).query("symbol == 'GONE'")
    assert kept.forward_return.tolist() == pytest.approx([-0.2])


def test_a_stock_is_not_offered_at_its_last_close():
    market = market_of({"A": [10.0] * 75, "GONE": [10.0] * 42 + [None] * 33})
    delistings = pd.DataFrame({"symbol": ["GONE"], "last_trading_day": "2017-02-28"})
    panel = mftools.factors(market, delistings=delistings)
    assert panel.query("symbol == 'GONE'").date.tolist() == [pd.Timestamp("2017-01-31")]


@pytest.mark.parametrize("every", ["week", "2month", "year"])
def test_each_label_ends_on_the_next_review(inputs, every):
    panel = mftools.factors(inputs["market"], start="2016", end="2017", every=every, only="return_5")
    ends = panel.groupby("date").label_end.first()
    assert ends.iloc[:-1].tolist() == ends.index[1:].tolist()
    assert ends.iloc[-1] == pd.Timestamp("2017-12-29")


def test_a_stock_leaves_once_over_ten_months_are_missing():
    market = market_of({"A": [1.0] * 790, "HALTED": [1.0] * 790, "NEW": [None] * 400 + [1.0] * 390})
    halted = market.date.between("2017-03", "2017-08-31") | market.date.between("2018-01", "2018-05-31")
    market = market[~(halted & (market.symbol == "HALTED"))]
    last = mftools.factors(market, only="return_5").groupby("symbol").date.max()
    assert last["HALTED"] == pd.Timestamp("2018-04-30")
    assert last["NEW"] == last["A"]
    later = mftools.factors(market, only="return_5", start="2018")
    assert later.groupby("symbol").date.max()["HALTED"] == last["A"]


def test_a_revised_macro_figure_counts_once_it_is_announced():
    releases = [("2016-12-31", "2017-01-01", 50), ("2017-01-31", "2017-02-01", 52)]
    releases += [("2016-12-31", "2017-02-28", 49)]
    macro = pd.DataFrame(releases, columns=["period_end", "announced", "value"]).assign(series="pmi")
    panel = mftools.factors(market_of({"A": [1.0] * 70}), macro=macro)
    assert panel.pmi.tolist() == [50, 52, 52]
    np.testing.assert_equal(panel.pmi_change.to_numpy(), [np.nan, 2, 3])


def test_no_market_and_tables_of_other_stocks_are_refused(inputs):
    with pytest.raises(UsageError, match="MARKET"):
        mftools.factors()
    strangers = pd.DataFrame({"symbol": ["AAPL"], "start": "2010-01-01"})
    with pytest.raises(DataError, match="no stock is in the universe"):
        mftools.factors(inputs["market"], members=strangers, end="2016")
    bare = inputs["statements"].assign(symbol=lambda rows: rows.symbol.str[:6])
    with pytest.raises(DataError, match=r"--statements has 000001 where the market has 000001\.SZ"):
        mftools.factors(inputs["market"], statements=bare)
    with pytest.raises(DataError, match=r"statements are for X000001, .* spell the symbols alike"):
        mftools.factors(inputs["market"], statements=bare.assign(symbol="X" + bare.symbol))


def test_the_real_csi_300(real):
    given = {name: real / f"{name}.parquet" for name in ("market", "members", "statements", "macro")}
    panel = mftools.factors(**given, start="2017", end="2017")
    names = from_frame(panel, Panel).factors
    assert len(names) >= 60
    assert panel[names].notna().mean().min() > 0.7
    assert panel.groupby("date").size().between(295, 300).all()
    # Kweichow Moutai's profit in millions: 2016, less its first quarter, plus the first quarter of 2017.
    moutai = panel[(panel.symbol == "600519.SH") & (panel.date == "2017-04-28")].iloc[0]
    assert moutai.earnings_per_share == pytest.approx((16_718 - 4_889 + 6_123) / 1_256.2, abs=0.01)
    assert np.isfinite(mftools.standardize(panel)[names]).all(axis=None)
