"""Nearest neighbours and the spectrum, against scikit-learn, faiss and a dense solver."""

import faiss
import numpy as np
import pytest
import scipy.linalg
from sklearn.neighbors import NearestNeighbors

import mftools
from mftools.manifold.eigen import eigenpairs
from mftools.manifold.search import nearest_neighbors

K, DAYS = 5, 244


@pytest.fixture(scope="module")
def curves(market_path):
    """Unit curves of rolling windows, two months apart, the latest first."""
    prices = mftools.read(market_path).pivot(index="date", columns="symbol", values="adj_close")
    traded, prices = prices.notna().to_numpy(), prices.ffill().to_numpy()
    windows = []
    for stop in range(len(prices), DAYS, -40):
        window = prices[stop - DAYS : stop]
        windows.append(window[:, np.isfinite(window[0]) & traded[stop - 20 : stop].any(axis=0)].T)
    stacked = np.concatenate(windows)
    return np.ascontiguousarray(stacked / np.linalg.norm(stacked, axis=1, keepdims=True))


def scikit_learn(points):
    return NearestNeighbors(n_neighbors=K, algorithm="brute").fit(points).kneighbors()[0] ** 2


def faiss_flat(points):
    index = faiss.IndexFlatL2(points.shape[1])
    index.add(points)
    return index.search(points, K + 1)[0][:, 1:]


@pytest.mark.parametrize(
    ("n", "peer", "target"),
    [
        *((1100, "scikit-learn", 3), (4000, "scikit-learn", 6)),
        *((1100, "faiss", 1), (4000, "faiss", 2), (20000, "faiss", 6)),
    ],
)
def test_knn(race, curves, data_source, quick, n, peer, target):
    if quick and n > 4000:
        pytest.skip("too large for a quick run")
    points = curves[:n]
    name, search, given, error = {
        "scikit-learn": ("scikit-learn brute", scikit_learn, points, 1e-12),
        "faiss": ("faiss flat, float32", faiss_flat, points.astype(np.float32), 1e-5),
    }[peer]
    np.testing.assert_allclose(nearest_neighbors(points, K)[1], search(given), atol=error)
    job = f"exact 5-NN, {n:,} {data_source} curves"
    race(job, lambda: nearest_neighbors(points, K), name, lambda: search(given), target, 3 if n > 4000 else 9)


@pytest.mark.parametrize("n", [1100, 4000])
def test_knn_where_nothing_prunes(race, n):
    points = np.random.default_rng(0).normal(size=(n, DAYS))
    np.testing.assert_allclose(nearest_neighbors(points, K)[1], scikit_learn(points))
    job = f"exact 5-NN, {n:,} random curves"
    race(job, lambda: nearest_neighbors(points, K), "scikit-learn brute", lambda: scikit_learn(points), 1, 7)


def test_spectrum(race, curves, data_source):
    n, count = 1100, 6
    neighbors, sq_distances = nearest_neighbors(curves[:n], K)
    weights = np.exp(-sq_distances / sq_distances.max())

    def dense():
        graph = np.zeros((n, n))
        np.put_along_axis(graph, neighbors, weights, axis=1)
        root = np.sqrt(weights.sum(axis=1))
        operator = np.eye(n) - (graph + graph.T) / 2 / np.outer(root, root)
        return scipy.linalg.eigh(operator, subset_by_index=[0, count - 1])

    def ours():
        return eigenpairs(neighbors, weights, "paper", count)

    np.testing.assert_allclose(ours()[0], dense()[0], atol=1e-10)
    race(f"spectrum, {n:,} {data_source} curves, {count} eigenvectors", ours, "dense eigh", dense)
