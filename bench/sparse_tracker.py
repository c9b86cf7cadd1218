"""A published sparse tracker, as a peer: Benidis, Feng and Palomar's majorization-minimization.

It minimises |X w − r|² / T + λ Σ log(1 + w / p) / log(1 + 1 / p) over the simplex. Each step is a
projection; steps are extrapolated (SQUAREM), and p shrinks so that the penalty comes to count stocks.
"""

import numpy as np

_SHARPNESS = 10.0 ** -np.geomspace(1, 7, 11)
_MOST_STEPS = 1000
_TOLERANCE = 1e-5


def _onto_simplex(point):
    descending = np.sort(point)[::-1]
    return np.maximum(point - ((np.cumsum(descending) - 1) / np.arange(1, len(point) + 1)).max(), 0)


def sparse_weights(returns, index_returns, penalty):
    days, stocks = returns.shape
    # The same cost on the simplex, but without the market's eigenvalue, so that steps are far longer.
    excess = returns - index_returns[:, None]
    curvature = np.linalg.eigvalsh(excess @ excess.T)[-1] / days

    def cost(weights, p):
        count = np.log1p(weights / p).sum() / np.log1p(1 / p)
        return np.mean((excess @ weights) ** 2) / penalty + count

    def step(weights, p):
        slope = 2 / days * (excess @ weights) @ excess
        return _onto_simplex(weights - (slope + penalty / np.log1p(1 / p) / (p + weights)) / (2 * curvature))

    weights = np.full(stocks, 1 / stocks)
    for p in _SHARPNESS:
        before = cost(weights, p)
        for _ in range(_MOST_STEPS):
            once = step(weights, p)
            move, bend = once - weights, step(once, p) - 2 * once + weights
            length = max(np.linalg.norm(move) / (np.linalg.norm(bend) + 1e-300), 1)
            while True:
                trial = _onto_simplex(weights + 2 * length * move + length**2 * bend)
                if (after := cost(trial, p)) <= before or length < 1.01:
                    break
                length = (length + 1) / 2
            weights, gain, before = trial, before - after, after
            if gain <= _TOLERANCE * after:
                break
    weights[weights < 1e-6] = 0
    return weights / weights.sum()


def penalty_for(returns, index_returns, count):
    """Bisect for a penalty that leaves `count` stocks or, failing that, the fewest above it."""
    low, high = 1e-9, 1e-5
    for _ in range(10):
        penalty = np.sqrt(low * high)
        held = np.count_nonzero(sparse_weights(returns, index_returns, penalty))
        if held == count:
            return penalty
        low, high = (penalty, high) if held > count else (low, penalty)
    return low
