"""From several files to one checked table: what every reader but that of prices shares."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mftools.errors import DataError, some
from mftools.ingestion.reading.fields import Fields, read_fields
from mftools.ingestion.reading.file_format import Format, Names
from mftools.ingestion.reading.notes import counted
from mftools.ingestion.reading.spellings import lookalikes, warn_of_lookalikes
from mftools.messages import log
from mftools.tables import Table
from mftools.tables.columns import sortable
from mftools.tables.inputs import ALWAYS
from mftools.tables.parquet import as_kind

Kind = TypeVar("Kind", bound=Table)
Columns = dict[str, Any]


def columns_of(fields: Fields, filled: Sequence[str], optional: Sequence[str] = ()) -> Columns:
    fields.require(*filled)
    return {name: fields.key(name) for name in filled} | {n: fields.read(n) for n in optional if n in fields}


def spell_columns(fields: Fields) -> Columns:
    """Symbol, start and end, where no start means always and no end means still."""
    undated = np.full(len(fields.sheet), "NaT", "datetime64[D]")
    start, end = (fields.read(name) if name in fields else undated for name in ("start", "end"))
    return columns_of(fields, ("symbol",)) | {"start": np.where(np.isnat(start), ALWAYS, start), "end": end}


def reported(fields: Fields, owner: str) -> Columns:
    """The key of a figure that is announced after its period."""
    fields.require(owner, "period_end", "announced")
    columns = columns_of(fields, (owner, "period_end"), ("announced",))
    if "anndate" in fields.header:  # tushare leaves the actual date, f_ann_date, empty at times
        planned = fields.dates(fields.header.index("anndate"))
        columns["announced"] = np.where(np.isnat(columns["announced"]), planned, columns["announced"])
    fields.refuse(np.isnat(columns["announced"]), "announced is empty; fill it in or remove the row")
    # PMI and flash estimates come out in the last days of their period; statements never do.
    earliest = columns["period_end"] - (0 if owner == "symbol" else 15)
    problem = "announced is {}, before the period's end; it must be the day the figure became public"
    fields.refuse(columns["announced"] < earliest, problem, columns["announced"])
    return columns


def label_of(files: Sequence[Any]) -> str:
    """The files, for messages."""
    names = (str(file) if isinstance(file, Path) else "the DataFrame" for file in files)
    return some(dict.fromkeys("standard input" if name == "-" else name for name in names), 2)


def gathered(files: Sequence[Any], names: Names, form: Format, read: Callable[[Fields], Columns]) -> Table:
    """Every file's rows."""
    return Table.concat([Table(read(fields)) for fields in read_fields(files, names, form)])


def without_empty(table: Table, name: str) -> Table:
    empty = np.isnan(table[name])
    if empty.any():
        log.info("dropped %s with no %s", counted(empty.sum(), "row"), name)
    return table.take(~empty)


def without_repeats(table: Table) -> Table:
    """Rows that are the same in every column become one."""
    table = table.sorted_by(*table.columns)
    keys = [sortable(table.column(name)) for name in table.columns]
    same = np.all([(k[1:] == k[:-1]) | ((k[1:] != k[1:]) & (k[:-1] != k[:-1])) for k in keys], axis=0)
    if not same.any():
        return table
    log.info("dropped %s given twice", counted(same.sum(), "row"))
    return table.take(np.append(True, ~same))


def finished(table: Table, kind: type[Kind], files: Sequence[Any]) -> Kind:
    """The checked table, with a line that says what was read."""
    label = label_of(files)
    result = as_kind(kind(table.columns), kind, label)
    facts = [f"{counted(len(result), 'row')} of {kind.kind}"]
    for name in ("symbol", "strategy", "series", "industry"):
        if name in result:
            distinct = np.unique(result[name])
            if name == "symbol":
                warn_of_lookalikes(distinct.tolist())
            elif pair := lookalikes(distinct.tolist()):
                raise DataError(f"{label} has both {pair}; spell them alike, or rename one")
            facts.append(counted(len(distinct), name) if name == "symbol" else some(distinct, 3))
    if len(result) and kind.dates[0] in result:
        facts.append(f"{result[kind.dates[0]].min()} to {result[kind.dates[0]].max()}")
    log.info("read %s", ", ".join(facts))
    return result
