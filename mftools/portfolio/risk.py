"""A factor model of the covariance of daily returns, from what was known at a review."""

from dataclasses import dataclass

import numpy as np

from mftools.arrays import Floats, Ints
from mftools.tables import Market

SHORTEST_HISTORY = 40


@dataclass(frozen=True)
class RiskModel:
    """Covariance = loadingsᵀ loadings + diag(specific), in units of the median specific variance."""

    loadings: Floats  # factors × stocks
    specific: Floats


def risk_model(market: Market, day: int, stocks: Ints) -> RiskModel:
    prices = market.grid("adj_close", slice(max(0, day - 250), day + 1), stocks)
    returns = np.diff(np.log(prices), axis=0).clip(-0.2, 0.2)
    missing = np.isnan(returns)
    average = np.nansum(returns, axis=1) / np.maximum((~missing).sum(axis=1), 1)
    decay = 0.5 ** (np.arange(len(returns))[::-1] / 120)
    decay /= decay.sum()
    returns = np.where(missing, average[:, None], returns) * np.sqrt(decay)[:, None]
    loadings = np.linalg.eigh(returns @ returns.T)[1][:, -min(60, min(returns.shape) // 4 + 1) :].T @ returns
    specific = (returns**2).sum(axis=0) - (loadings**2).sum(axis=0)
    unit = max(np.median(specific), 1e-12)
    return RiskModel(loadings / np.sqrt(unit), (0.7 + 0.3 * specific / unit) * (1 + 5 * decay @ missing))
