import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mftools.manifold.search import nearest_neighbors
from tests.manifold import naive

METHODS = ["auto", "brute", "balltree"]


def assert_exact(points, k, method):
    nearest, sq_distances = nearest_neighbors(points, k, method)
    expected, expected_distances = naive.neighbors(points, k)
    np.testing.assert_array_equal(nearest, expected)
    np.testing.assert_allclose(sq_distances, expected_distances, rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@given(st.integers(2, 300), st.integers(1, 70), st.integers(1, 40), st.booleans(), st.integers(0, 999))
def test_matches_the_dense_search(method, n, dimensions, k, smooth, seed):
    points = np.random.default_rng(seed).normal(size=(n, dimensions))
    assert_exact(points.cumsum(axis=1) if smooth else points, min(k, n - 1), method)


@pytest.mark.parametrize("method", METHODS)
@given(st.integers(7, 200), st.integers(1, 40), st.integers(0, 999))
def test_ties_go_to_the_lower_index(method, n, dimensions, seed):
    assert_exact(np.random.default_rng(seed).integers(0, 2, (n, dimensions)).astype(float), 6, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-60, 1.0, 1e60])
def test_distances_below_float32_resolution(method, scale):
    random = np.random.default_rng(1)
    clusters = np.repeat(random.normal(size=(4, 50)), 60, axis=0)
    assert_exact((clusters + 1e-9 * random.normal(size=clusters.shape)) * scale, 5, method)


@pytest.mark.parametrize("method", METHODS)
def test_all_points_equal(method):
    assert_exact(np.ones((70, 9)), 3, method)
