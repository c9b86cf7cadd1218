import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas as pd
import pytest

import mftools
from tests.support import SAMPLES


def graph(k):
    return mftools.knn(mftools.curves(SAMPLES / "market.parquet", start=2018, end=2018), k=k)


def forked():
    return ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("fork"))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("workers", [forked, ThreadPoolExecutor])
def test_workers_run_kernels_after_a_parallel_call(workers):
    expected = graph(3)
    with workers() as pool:
        for result in pool.map(graph, [3] * 4, timeout=120):
            pd.testing.assert_frame_equal(result, expected)


@pytest.mark.parametrize("stage", ["factors", "risk"])
def test_the_pool_is_fork_safe_where_the_caller_imported_numba_first(stage):
    script = f"""import numba, mftools
mftools.{stage}("market.parquet", start="2018-11")
mftools.knn(mftools.curves("market.parquet", start=2018, end=2018))
print(numba.threading_layer())"""
    done = subprocess.run([sys.executable, "-c", script], cwd=SAMPLES, capture_output=True, check=True)
    assert done.stdout.strip() in (b"workqueue", b"tbb")
