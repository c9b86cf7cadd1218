"""No output destroys an input, goes under a name that misleads, or leaves litter."""

import gzip
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import mftools
from mftools.cli.main import invoke
from mftools.errors import DataError, UsageError
from mftools.stages.files import files_of, write_files
from mftools.stages.flags import command
from mftools.stages.runner import output_files
from mftools.tables import Document
from tests.recipes.writing import LARGEST, write_recipe
from tests.support import MFTOOLS, SAMPLES, holdings_of, shell

MEMBERS = SAMPLES / "members.parquet"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "ingest prices prices.csv --out prices.csv",
        "ingest prices vendor --out vendor/a.csv",
        "ingest prices prices.csv --out link.csv",
        "kpca x.parquet --train-end 2016 --eigenvalues x.parquet",
        "standardize x.parquet --out vendor/../x.parquet",
        "backtest h.parquet --market market.parquet --hedge SIM_ALL --levels x.parquet --out x.parquet",
        "weigh h.parquet --by tracking --market market.parquet --target x.parquet --out x.parquet",
        "report h.parquet x.parquet --out page.html",
        "run manifold.toml --out market.parquet",
        "run manifold.toml --out indexes.parquet",
        "run appending.toml --out market.parquet",
        "run later.toml",
        "run own.recipe --out own.recipe",
        "sweep manifold.toml --grid knn.k=3,4 --out market.parquet",
        "sweep manifold.toml --grid index.market=market.parquet,x.parquet --out x.parquet",
        "sweep manifold.toml --grid curves.input=market.parquet,x.parquet --out x.parquet",
    ],
)
def test_an_input_is_never_overwritten(folder, capsys, line):
    Path("vendor").mkdir()
    for name in ("x.parquet", "h.parquet", "vendor/a.csv"):
        Path(name).write_text("kept")
    Path("link.csv").symlink_to("prices.csv")
    Path("page.html").symlink_to("x.parquet")
    append = {"command": "ingest prices", "input": "prices.csv", "append": "market.parquet"}
    write_recipe("appending.toml", append, LARGEST)
    write_recipe("later.toml", LARGEST, {"command": "weigh", "by": "equal", "out": "market.parquet"})
    write_recipe("own.recipe", LARGEST)
    before = contents()
    assert invoke(line.split()) == 2
    assert "is an input" in capsys.readouterr().err
    assert contents() == before


def test_python_has_the_same_guard(folder):
    with pytest.raises(UsageError, match="is an input"):
        mftools.ingest_prices("prices.csv", out="prices.csv")
    assert Path("prices.csv").read_bytes() == (SAMPLES / "prices.csv").read_bytes()


def test_a_redirected_input_is_guarded(folder):
    done = shell("mftools weigh --out members.parquet < members.parquet", folder)
    assert (done.returncode, "is an input" in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["a.xlsx", "a.XLS", "a.tsv", "a.parquet.gz", "a.zip", "a.feather", "a.html"])
def test_a_table_never_goes_as_parquet_under_another_formats_name(tmp_path, name):
    holdings = holdings_of("2017-01-02", {"A": 1.0})
    with pytest.raises(UsageError, match="writes a table as"):
        mftools.weigh(holdings, by="equal", out=tmp_path / name)
    with pytest.raises(UsageError, match="writes a table as"):
        mftools.write(holdings, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "read"), [("a.csv", pd.read_csv), ("a.json.gz", pd.read_json)])
def test_text_takes_the_format_of_its_name(tmp_path, name, read):
    mftools.show(MEMBERS, out=tmp_path / name)
    assert read(tmp_path / name)["symbol"].tolist() == mftools.read(MEMBERS)["symbol"].tolist()
    with pytest.raises(UsageError, match="--format asks for another format"):
        mftools.show(MEMBERS, format="table", out=tmp_path / name)
    with pytest.raises(UsageError, match="writes plain text"):
        mftools.status(tmp_path, out=tmp_path.parent / "a.csv")


def test_nothing_to_print_is_an_empty_file_and_no_removal():
    assert output_files(command("rebalance"), None, {"out": Path("run.txt")}) == {Path("run.txt"): ""}


def test_json_is_not_read_as_csv(tmp_path):
    mftools.write(holdings_of("2017-01-02", {"A": 1.0}), tmp_path / "a.json")
    with pytest.raises(DataError, match="is JSON"):
        mftools.read(tmp_path / "a.json")


@pytest.mark.parametrize("place", ["folder", "cache"])
def test_a_sweep_is_written_again_beside_its_data(folder, place):
    for _ in range(2):
        mftools.sweep(write_recipe("r.toml", LARGEST), grid="baseline.n=2", out="s.parquet", **{place: "."})
    assert set(mftools.read("s.parquet")["strategy"]) == {"largest2"}


def test_compressed_csv(tmp_path):
    for name in ("a.csv", "a.csv.gz"):
        mftools.ingest_members(MEMBERS, out=tmp_path / name)
    assert gzip.decompress((tmp_path / "a.csv.gz").read_bytes()) == (tmp_path / "a.csv").read_bytes()
    pd.testing.assert_frame_equal(mftools.ingest_members(tmp_path / "a.csv.gz"), mftools.read(MEMBERS))


def test_a_page_written_again_loses_its_old_figures_and_nothing_else(tmp_path):
    page, figures = tmp_path / "r.html", tmp_path / "r_figures"
    write_files(files_of(Document("", {"01_levels.svg": b"1", "02_map.svg": b"2"}), page))
    (figures / "logo.png").write_bytes(b"mine")
    write_files(files_of(Document("", {"01_ic.png": b"3"}), page))
    assert sorted(path.name for path in figures.iterdir()) == ["01_ic.png", "logo.png"]


# An append that is terminated when its new market is written, and not yet in place.
TERMINATED = """import os, signal, mftools
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM)
mftools.ingest_prices("B.csv", append="m.parquet")"""


def test_the_next_run_clears_what_a_terminated_append_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for symbol, close in {"A": 10, "B": 10, "C": "ten"}.items():
        Path(f"{symbol}.csv").write_text(f"date,close,prev_close\n2017-01-03,{close},10\n")
    mftools.ingest_prices("A.csv", out="m.parquet")
    before = contents()
    assert subprocess.run([sys.executable, "-c", TERMINATED]).returncode == -signal.SIGTERM
    left = contents()
    assert len(left) > len(before) and before.items() <= left.items()
    with pytest.raises(DataError):
        mftools.ingest_prices("C.csv", append="m.parquet")
    assert contents() == before
    for path, content in left.items():
        path.write_bytes(content * 2 if path not in before else content)
    assert mftools.ingest_prices("B.csv", append="m.parquet")["symbol"].tolist() == ["A", "B"]
    assert contents().keys() == before.keys() and len(mftools.read("m.parquet")) == 2


def test_unbuffered_output_that_is_cut_short_fails(tmp_path):
    with (tmp_path / "f").open("wb") as file:
        done = subprocess.run(
            [*MFTOOLS, "show", MEMBERS, "--format", "csv"],
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert (done.returncode, done.stderr.count(b"\n"), b"too large" in done.stderr) == (1, 1, True)
