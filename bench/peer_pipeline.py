"""The 20 manifold indexes as one would write them with pandas, scikit-learn and SciPy.

Usage: python peer_pipeline.py MARKET LEVELS BENCHMARK. Prints the yearly metrics as CSV.
"""

import sys
from datetime import date

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.neighbors import NearestNeighbors

YEARS, SIZES, K = range(2015, 2019), (50, 100, 150, 180, 380), 5


def feature_rounds(curves: np.ndarray) -> list[np.ndarray]:
    """The feature points after each further eigenvector."""
    distances, neighbors = NearestNeighbors(n_neighbors=K).fit(curves).kneighbors()
    weights, n = np.exp(-(distances**2) / distances.max() ** 2), len(curves)
    graph = sparse.csr_array((weights.ravel(), neighbors.ravel(), np.arange(n + 1) * K), (n, n))
    scaling = sparse.diags_array(weights.sum(axis=1) ** -0.5)
    vectors = scaling @ eigsh(scaling @ (graph + graph.T) @ scaling / 2, 6, which="LA")[1][:, ::-1]
    gaps, margins = vectors[:, None] - vectors[neighbors], 1e-9 * np.abs(vectors).max(axis=0)
    extreme = (gaps > margins).all(axis=1) | (gaps < -margins).all(axis=1)
    return list(np.logical_or.accumulate(extreme, axis=1).T)


def metrics(daily: pd.Series, benchmark: pd.Series) -> dict[str, float]:
    both = pd.concat([(1 + daily).cumprod(), benchmark], axis=1, join="inner")
    monthly = both.groupby(both.index.to_period("M")).last().pct_change().dropna()
    beta, (ours, theirs) = monthly.cov().iloc[0, 1] / monthly.iloc[:, 1].var(), monthly.mean()
    return {
        "pearson": both.iloc[1:].corr().iloc[0, 1],
        "alpha": ours - theirs,
        "beta": beta,
        "jensen_alpha": ours - 0.002 - beta * (theirs - 0.002),
        "tracking_error": both.pct_change().diff(axis=1).iloc[:, 1].std() * (len(both) - 1) ** 0.5,
    }


def main(market: str, levels: str, name: str) -> None:
    columns = ["date", "symbol", "close", "adj_close", "shares"]
    rows = pd.read_parquet(market, columns=columns, filters=[("date", "<=", date(YEARS[-1], 12, 31))])
    rows = rows[rows["symbol"].str.endswith(".SH")]
    rows = rows.assign(date=pd.to_datetime(rows["date"]), cap=rows["close"] * rows["shares"])
    wide = rows.pivot(index="date", columns="symbol", values=["adj_close", "cap"])
    traded, prices, caps = wide["adj_close"].notna(), wide["adj_close"].ffill(), wide["cap"].ffill()
    benchmark = pd.read_parquet(levels).query("strategy == @name")
    benchmark = benchmark.set_index(pd.to_datetime(benchmark["date"]))["level"]
    results = []
    for year in YEARS:
        window = prices.loc[str(year - 1)]
        window = window.loc[:, window.iloc[0].notna() & traded.loc[window.index[-20:]].any()]
        rounds = feature_rounds((window / np.linalg.norm(window, axis=0)).T.to_numpy())
        days = slice(window.index[-1], str(year))
        for size in SIZES:
            found = window.columns[next(points for points in rounds if points.sum() >= size)]
            chosen = caps.loc[window.index[-1], found].nlargest(size).index
            weights = caps.loc[days, chosen].shift()
            daily = (prices.loc[days, chosen].pct_change() * weights).sum(axis=1) / weights.sum(axis=1)
            results.append({"strategy": f"mf{size}", "period": year, **metrics(daily.fillna(0), benchmark)})
    print(pd.DataFrame(results).to_csv(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
