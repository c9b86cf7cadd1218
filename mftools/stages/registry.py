"""Every command, without importing any of them."""

from collections import namedtuple

# `parts` maps a flag to the side table that it writes, as in `backtest --trades FILE`.
Stage = namedtuple("Stage", "function summary parts", defaults=[{}])

SECTIONS = {
    "Data": {
        "ingest prices": Stage("ingestion.prices:ingest_prices", "daily prices from vendors' files"),
        "ingest levels": Stage("ingestion.series:ingest_levels", "index levels"),
        "ingest members": Stage("ingestion.series:ingest_members", "an index's members over time"),
        "ingest statements": Stage("ingestion.series:ingest_statements", "financial statements"),
        "ingest macro": Stage("ingestion.series:ingest_macro", "macroeconomic series"),
        "ingest forecasts": Stage("ingestion.series:ingest_forecasts", "analysts' forecasts"),
        "ingest delistings": Stage("ingestion.series:ingest_delistings", "last trading days"),
        "ingest exposure": Stage("ingestion.series:ingest_exposure", "a dated timing signal"),
        "ingest positions": Stage("ingestion.series:ingest_positions", "a broker's positions"),
        "check": Stage("ingestion.check:check", "gaps, stale prices, jumps and odd share counts"),
        "simulate": Stage("simulation.simulate:simulate", "a seeded synthetic market"),
        "show": Stage("reporting.show:show", "print any table as text, CSV or JSON"),
    },
    "Manifold index": {
        "curves": Stage("manifold.curves:curves", "each stock's price curve before each review"),
        "knn": Stage("manifold.graph:knn", "exact nearest neighbours"),
        "affinity": Stage("manifold.graph:affinity", "Gaussian weights on the neighbour graph"),
        "spectrum": Stage("manifold.spectrum:spectrum", "Laplace-Beltrami eigenvectors"),
        "select": Stage("manifold.select:select", "the largest feature stocks, as holdings", {"map": "map"}),
    },
    "Kernel-PCA selection": {
        "factors": Stage("factor_panel.factors:factors", "point-in-time factors and forward returns"),
        "standardize": Stage("factor_panel.standardize:standardize", "fill gaps, clip and z-score"),
        "kpca": Stage(
            "kernel_pca.kpca:kpca",
            "kernel principal components",
            {"eigenvalues": "eigenvalues", "save_model": "model"},
        ),
        "regress": Stage(
            "kernel_pca.regress:regress",
            "score stocks by least squares on the components",
            {"coefficients": "coefficients", "save_model": "model"},
        ),
        "tune": Stage("kernel_pca.tune:tune", "choose the kernel and components, forward in time"),
        "ic": Stage("kernel_pca.ic:ic", "out-of-sample rank IC and quintile returns"),
        "pick": Stage("kernel_pca.pick:pick", "the best scores, as holdings"),
    },
    "Portfolios": {
        "track": Stage("portfolio.track:track", "a few stocks that follow the whole market"),
        "baseline": Stage("portfolio.baseline:baseline", "controls: all, the largest or random stocks"),
        "weigh": Stage("portfolio.weigh:weigh", "new weights for any holdings"),
        "index": Stage("portfolio.index:index", "levels of a divisor index", {"log": "log"}),
        "backtest": Stage(
            "portfolio.backtest:backtest", "an account with lots, fees and limits", {"trades": "trades"}
        ),
        "bootstrap": Stage("portfolio.bootstrap:bootstrap", "the strategy against random portfolios"),
        "evaluate": Stage(
            "portfolio.evaluate:evaluate", "metrics by year against a benchmark", {"stability": "stability"}
        ),
        "report": Stage("reporting.report:report", "one self-contained HTML page"),
    },
    "Recipes": {
        "run": Stage("recipes.run:run", "a recipe's stages in one process"),
        "sweep": Stage("recipes.sweep:sweep", "a recipe over a grid of flags, locally or on Dask"),
        "rebalance": Stage("recipes.rebalance:rebalance", "daily levels and orders, from cron"),
        "status": Stage("recipes.status:status", "what a rebalance state holds"),
        "demo": Stage("recipes.demo:demo", "both methods on the bundled sample, with a report"),
    },
}
STAGES = {name: stage for section in SECTIONS.values() for name, stage in section.items()}
