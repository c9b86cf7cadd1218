"""Remake the samples in this folder."""

from pathlib import Path

import mftools
from mftools.tables import Table
from mftools.tables.frames import from_frame
from mftools.tables.parquet import to_bytes

FOLDER = Path(__file__).parent
VENDOR_HEADER = {
    **{"date": "日期", "symbol": "股票代码", "name": "名称", "close": "收盘价", "high": "最高价"},
    **{"low": "最低价", "open": "开盘价", "prev_close": "前收盘", "volume": "成交量", "amount": "成交金额"},
    **{"market_cap": "总市值", "float_cap": "流通市值"},
}

tables = mftools.simulate(stocks=150, start="2015", end="2018", seed=4, signal=0.3)
for name, frame in tables.items():
    # Zstandard keeps the folder under 5 MB; `simulate --out` writes the same rows with a faster codec.
    (FOLDER / f"{name}.parquet").write_bytes(to_bytes(from_frame(frame, Table)))

rows = tables["market"].query("symbol in ('000001.SZ', '600000.SH', '600001.SH') and date >= '2018-12'")
rows = rows.sort_values(["symbol", "date"], ascending=[True, False]).assign(
    symbol="'" + rows.symbol.str[:6],
    market_cap=(rows.close * rows.shares).round(2),
    float_cap=(rows.close * rows.float_shares).round(2),
)
rows[list(VENDOR_HEADER)].rename(columns=VENDOR_HEADER).to_csv(FOLDER / "prices.csv", index=False)
