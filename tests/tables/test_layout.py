"""A market's keys, read in chunks and laid out in blocks, against pandas."""

import numpy as np
import pandas as pd
import pytest

from mftools.stages.files import read_table
from mftools.tables import Market, layout


@pytest.fixture(params=[["date", "symbol"], ["symbol", "date"], ["close"]], ids=["date", "symbol", "none"])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_BLOCK_ROWS", 16)
    random = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([pd.bdate_range("2017", periods=30).date, list("EDCBA")])
    frame = cells.to_frame(index=False, name=["date", "symbol"]).sample(90, random_state=0)
    frame["close"] = frame["adj_close"] = random.uniform(1, 9, len(frame))
    frame["name"] = random.choice(["甲", "b", "A", None], len(frame))
    frame = frame.sort_values(request.param)
    frame.to_parquet(tmp_path / "market.parquet", index=False, row_group_size=7)
    return frame, read_table(tmp_path / "market.parquet", Market)


def test_the_grid_is_the_same_in_any_row_order(stored):
    frame, market = stored
    closes = frame.pivot(index="date", columns="symbol", values="close")
    assert (market.days.tolist(), market.symbols.tolist()) == (list(closes.index), list(closes.columns))
    np.testing.assert_array_equal(market.first_days, closes.notna().to_numpy().argmax(axis=0))
    for each in (market, market.uncached()):
        np.testing.assert_array_equal(each.grid("close"), closes)
        np.testing.assert_array_equal(each.grid("close", carry=True), closes.ffill())


def test_a_whole_column_stops_where_the_market_is_cut_off(stored):
    frame, market = stored
    known = frame[frame.date <= market.days[11].item()]
    cut = market.until(market.days[11]).uncached()
    assert cut["name"].tolist() == known.name.fillna("").tolist()
    assert cut["close"].tolist() == known.close.tolist()
