"""Whole processes, start-up included."""

import io
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mftools

RECIPE = """
stage = [
  {command = "curves", input = "market.parquet", start = 2015, end = 2018, symbols = "*.SH"},
  {command = "knn"}, {command = "affinity"}, {command = "spectrum"},
  {command = "select", n = [50, 100, 150, 180, 380]},
  {command = "index", market = "market.parquet", total_return = true},
  {command = "evaluate", levels = "all.parquet", out = "metrics.csv"},
]
"""
PIPE = """mftools curves market.parquet --start 2015 --end 2018 --symbols '*.SH' | mftools knn |
  mftools affinity | mftools spectrum | mftools select --n 50,100,150,180,380 |
  mftools index --market market.parquet --total-return |
  mftools evaluate --levels all.parquet --out metrics.csv"""
RUN = "mftools run manifold.toml"
SCRIPT = f"python '{Path(__file__).with_name('peer_pipeline.py')}' market.parquet all.parquet all"


@pytest.fixture(scope="module")
def shell(market_path):
    folder = market_path.parent
    (folder / "manifold.toml").write_text(RECIPE)
    everything = mftools.baseline(market_path, symbols="*.SH", start=2015, end=2018)
    mftools.index(everything, market=market_path, total_return=True, out=folder / "all.parquet")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(line, **variables):
        environment = os.environ | {"PATH": path} | variables
        return subprocess.run(line, shell=True, cwd=folder, env=environment, capture_output=True, check=True)

    return run


@pytest.mark.parametrize(
    ("name", "line", "target"), [("`run`", RUN, 2), ("the pipe", PIPE, 1)], ids=["run", "pipe"]
)
def test_twenty_indexes(race, shell, market_path, data_source, name, line, target):
    shell(line)
    ours = pd.read_csv(market_path.with_name("metrics.csv")).query("period != 'all'")
    theirs = pd.read_csv(io.BytesIO(shell(SCRIPT).stdout), dtype={"period": str})
    both = ours.merge(theirs, on=["strategy", "period"])
    assert len(both) == 20
    for metric in ("pearson", "alpha", "beta", "jensen_alpha"):
        np.testing.assert_allclose(both[f"{metric}_x"], both[f"{metric}_y"], atol=1e-6)
    job = f"20 manifold indexes to metrics, {data_source} market, {name}"
    race(job, lambda: shell(line), "pandas, scikit-learn and SciPy script", lambda: shell(SCRIPT), target)


def test_help(race, shell):
    assert b"curves" in shell("mftools --help").stdout
    peer = "python -c 'import pandas'"
    race("`mftools --help`", lambda: shell("mftools --help"), f"`{peer}`", lambda: shell(peer), 4, 9)


@pytest.mark.parametrize("line", [RUN, "mftools demo"], ids=["run", "demo"])
def test_cold_cache(race, shell, tmp_path, quick, line):
    if quick:
        pytest.skip("compiling takes too long for a quick run")
    start = time.perf_counter()
    assert b"compiling" in shell(line, NUMBA_CACHE_DIR=str(tmp_path)).stderr
    cold = time.perf_counter() - start
    job = f"`{' '.join(line.split()[:2])}`, warm cache"
    warm = race(job, lambda: shell(line, NUMBA_CACHE_DIR=str(tmp_path)), "its first run", cold, rounds=2)
    warm.note = f"compiling adds {cold - warm.ours:.0f} s; the target is at most 30 s"
