"""Which stocks a constituent stands for: each stock's weight flows along the graph until it meets one.

With the graph's Laplacian L = D − S, split into constituents c and others u, the harmonic extension
H = L_uu⁻¹ S_uc gives the chance that a random walk from each other stock ends at each constituent.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from mftools.arrays import Floats, Ints
from mftools.errors import DataError
from mftools.manifold.curves import unit_length
from mftools.manifold.edges import gaussian_weights
from mftools.manifold.search import nearest_neighbors
from mftools.tables import Market
from mftools.threads import single_blas_thread

SHORTEST_CURVE = 20  # trading days
_TOLERANCE = 1e-13  # of the residual, against the right side


def _curves(market: Market, day: int, stocks: Ints, months: int) -> Floats:
    """Stocks by days. Before its listing a stock moves with the others' mean, so that each has a place."""
    market.require_daily("the manifold")
    date = market.days[day]
    month = date.astype("datetime64[M]")
    first = int(np.searchsorted(market.days, (month - months).astype("datetime64[D]") + (date - month) + 1))
    if day + 1 - first < SHORTEST_CURVE:
        raise DataError(
            f"the manifold needs {SHORTEST_CURVE} days of prices up to {date}, and the window has "
            f"{day + 1 - first}; add earlier prices, or take a later date"
        )
    steps = np.diff(np.log(market.grid("adj_close", slice(first, day + 1), stocks, carry=True)), axis=0)
    known = ~np.isnan(steps)
    usual = np.nansum(steps, axis=1) / np.maximum(known.sum(axis=1), 1)
    steps = np.vstack([np.zeros(len(stocks)), np.where(known, steps, usual[:, None])])
    return unit_length(np.ascontiguousarray(np.exp(steps.cumsum(axis=0)).T))


def _solved(laplacian: sparse.csr_array, right: Floats) -> Floats:
    """By conjugate gradients: the factors of a large neighbour graph's Laplacian are nearly dense."""
    with single_blas_thread():
        solution, unfinished = cg(
            laplacian, right, rtol=_TOLERANCE, M=sparse.diags_array(1 / laplacian.diagonal())
        )
    if unfinished:
        raise DataError("the flow along the neighbour graph did not converge; try a larger --k")
    return solution


@dataclass(frozen=True)
class Manifold:
    """The neighbour graph of some stocks' price curves on one day. Below, `held` are sorted row numbers."""

    stocks: Ints
    curves: Floats
    k: int

    @classmethod
    def at(cls, market: Market, day: int, stocks: Ints, k: int, months: int) -> Self:
        return cls(stocks, _curves(market, day, stocks, months), min(k, len(stocks) - 1))

    @cached_property
    def _affinities(self) -> sparse.csr_array:
        count = len(self.stocks)
        neighbors, sq_distances = nearest_neighbors(self.curves, self.k)
        weights = gaussian_weights(sq_distances, float(sq_distances.max() or 1.0))
        starts = np.arange(count + 1) * self.k
        directed = sparse.csr_array((weights.ravel(), neighbors.ravel(), starts), (count, count))
        return (directed + directed.T) / 2

    def by_distance(self, row: int, among: Ints) -> Ints:
        """These rows, from the nearest curve to the farthest. Ties go by symbol."""
        return among[np.argsort(((self.curves[among] - self.curves[row]) ** 2).sum(axis=1), kind="stable")]

    def _system(self, held: Ints, others: Ints) -> tuple[sparse.csr_array, sparse.csr_array]:
        """L_uu and S_uc. A piece of the graph with no constituent is tied to the nearest."""
        pieces = connected_components(self._affinities, directed=False)[1]
        stranded = np.flatnonzero(~np.isin(pieces, pieces[held]))
        nearest = np.array([self.by_distance(row, held)[0] for row in stranded.tolist()], np.int64)
        ties = sparse.csr_array((np.ones(len(stranded)), (stranded, nearest)), self._affinities.shape)
        edges = (self._affinities + ties)[others]
        return (sparse.diags_array(edges.sum(axis=1)) - edges[:, others]).tocsr(), edges[:, held]

    def shares(self, held: Ints, weights: Floats) -> Floats:
        """For each constituent, its own weight and what flows to it from the other stocks' `weights`."""
        others = np.setdiff1d(np.arange(len(self.stocks)), held)
        if not len(others):
            return weights[held]
        laplacian, inward = self._system(held, others)
        return weights[held] + _solved(laplacian, weights[others]) @ inward

    def extension(self, held: Ints) -> Floats:
        """Stocks by constituents: the part of each stock that each stands for. A row sums to 1."""
        parts = np.zeros((len(self.stocks), len(held)))
        parts[held, np.arange(len(held))] = 1
        others = np.setdiff1d(np.arange(len(self.stocks)), held)
        if len(others):
            laplacian, inward = self._system(held, others)
            for column, edges in enumerate(inward.T.toarray()):
                parts[others, column] = _solved(laplacian, edges)
        return parts

    def spread(self, stocks: Ints, weights: Floats) -> Floats:
        """Weights of some of the stocks, as one for each row."""
        spread = np.zeros(len(self.stocks))
        spread[np.searchsorted(self.stocks, stocks)] = weights
        return spread
