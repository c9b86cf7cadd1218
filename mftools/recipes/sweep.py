"""A recipe at every point of a grid of flags."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import cache as cached
from pathlib import Path
from typing import Any

from mftools.declarations import Declares
from mftools.errors import UsageError
from mftools.evaluation.luck import luck
from mftools.messages import log
from mftools.recipes.execution import digest
from mftools.recipes.recipe import Recipe, Step, assignments, leading_to
from mftools.recipes.tasks import Task, perform_locally, perform_on_dask, task_of
from mftools.stages.destinations import files_read
from mftools.stages.files import read_table
from mftools.stages.locks import shared_scratch
from mftools.tables import Table
from mftools.tables.text import records

MOST_POINTS = 10_000
_NUMBER = re.compile(r"(?!0\d)-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")  # 000300 and INF are symbols


def _grid(section: Mapping[str, Any], given: str | None) -> dict[str, list[Any]]:
    grid: dict[str, Any] = {}
    for name, values in section.items():  # TOML reads knn.k = [...] as a table within a table
        if isinstance(values, dict):
            grid |= {f"{name}.{flag}": choices for flag, choices in values.items()}
        else:
            grid[name] = values
    if given:
        grid = {name: values.split(",") for name, values in assignments(given).items()}
    if not grid:
        raise UsageError(
            'there is no grid: give --grid "knn.k=3,5,10", or a [sweep] table with knn.k = [3, 5, 10]'
        )
    for name, values in grid.items():
        if not isinstance(values, list) or not values or len({str(value) for value in values}) < len(values):
            raise UsageError(f"{name} must be a list of different values")
    points = math.prod(map(len, grid.values()))
    if points > MOST_POINTS:
        raise UsageError(f"the grid has {points:,} points; the limit is {MOST_POINTS:,}")
    return grid


def _cells(values: list[Any]) -> list[Any]:
    """A grid's values for its column: numbers if all of them are, else text."""
    texts = [",".join(map(str, value)) if isinstance(value, list) else str(value) for value in values]
    if not all(map(_NUMBER.fullmatch, texts)):
        return texts
    number = int if all(text.lstrip("-").isdigit() for text in texts) else float
    return [number(text) for text in texts]


def _needed(steps: list[Step]) -> list[Step]:
    """The last stage that gives a table, and those that it depends on."""
    tabular = [step for step in steps if step.command.result_type in Table.__subclasses__()]
    if not tabular:
        raise UsageError("no stage of the recipe gives a table")
    needed = leading_to(tabular[-1:], steps)
    for step in needed:
        if step.command.writes_folder:
            raise UsageError(f"run `mftools {step.command.name}` first, and name its files in the recipe")
    return needed


def _points(written: Recipe, axes: Mapping[str, list[Any]]) -> Iterator[tuple[str, list[Step]]]:
    """Each point of the grid, as a label and the steps that it needs."""
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        label = " ".join(f"{name}={value}" for name, value in point.items())
        yield label, _needed(written.changed(point).steps())


def _files_read(recipe: Path, *, grid: str | None = None, folder: Path | None = None, **_: Any) -> set[Path]:
    written = Recipe.read(recipe, folder)
    axes = _grid(written.settings.get("sweep", {}), grid)
    # Points that differ only in settings read the same files.
    axes = {name: values[:1] if written.is_setting(name) else values for name, values in axes.items()}
    points = _points(written, axes)
    return {file for _, steps in points for step in steps for file in files_read(step)}


def _result(file: Path) -> Table:
    """A point's table, without the side tables that the sweep has no use for: its trades can be large."""
    table = read_table(file, Table)
    levels = {name: part for name, part in table.parts.items() if name == "levels"}
    return type(table)(table.columns, table.meta, levels)


def _with_luck(table: Table, results: Mapping[str, Table]) -> Table:
    verdict = luck(results)
    if verdict is None:
        return table
    log.info(
        "the best of %(tries)d, %(name)s at %(point)s, has an %(measure)s of %(best).2f. With no skill the "
        "best would have %(by_luck).2f, and %(by_luck_95).2f one time in twenty: p = %(p_value).3f",
        records(verdict)[0],
    )
    return table.with_parts(luck=verdict)


@Declares(also_reads=_files_read, places=("folder", "cache"))
def sweep(
    recipe: Path,
    *,
    grid: str | None = None,
    scheduler: str | None = None,
    cache: Path | None = None,
    folder: Path | None = None,
) -> Table:
    """Run a recipe for every combination of flags, and stack the results with a column for each flag.

    Stages that combinations share run once. Run an interrupted sweep again, and it resumes.
    The stages' own out files are not written. After evaluate or ic, it says how good the best point
    would look by luck alone; the side table luck keeps that.

    Args:
        recipe: A TOML file, usually ending in evaluate. Its [sweep] table holds the grid.
        grid: The grid instead, such as "knn.k=3,5,10 affinity.t_scale=0.5,1".
        scheduler: The address of a Dask scheduler, whose workers must see the inputs and the cache.
        cache: Keep every stage's result in this folder, for later sweeps too. Default: a hidden
            folder beside the recipe, removed when the sweep is done.
        folder: Where the recipe's relative paths start. Default: beside the recipe.

    Example:
        mftools sweep data_samples/manifold.toml --grid knn.k=4,8 --cache sweep-cache | mftools show
    """
    written = Recipe.read(recipe, folder)
    axes = _grid(written.settings.get("sweep", {}), grid)
    store = (cache or written.folder / f".{recipe.stem}.sweep").absolute()
    digest_once = cached(digest)
    tasks: dict[Path, Task] = {}
    finals: dict[str, Path] = {}
    for label, steps in _points(written, axes):
        chain: dict[int, Task] = {}
        for step in steps:
            task = task_of(step, chain, store, digest_once, label)
            chain[step.number] = tasks.setdefault(task.file, task)
        finals[label] = task.file

    store.mkdir(parents=True, exist_ok=True)
    with nullcontext() if cache else shared_scratch(store):
        waiting = [task for task in tasks.values() if not task.file.exists()]
        done = len(tasks) - len(waiting)
        log.info("%d points need %d stages, of which %d are done", len(finals), len(tasks), done)
        if scheduler:
            perform_on_dask(waiting, scheduler)
        else:
            perform_locally(waiting)
        results = {label: _result(file) for label, file in finals.items()}
    stacked = [
        type(table)(dict(zip(axes, cells, strict=True)) | table.columns, table.meta)
        for cells, table in zip(itertools.product(*map(_cells, axes.values())), results.values(), strict=True)
    ]
    return _with_luck(type(stacked[0]).concat(stacked), results)
