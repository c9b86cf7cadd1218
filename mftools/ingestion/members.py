"""The `ingest members` command."""

import re
from pathlib import Path

import numpy as np

from mftools.declarations import Declares
from mftools.errors import DataError
from mftools.ingestion import layouts
from mftools.ingestion.gathering import Columns, columns_of, finished, gathered, label_of, without_repeats
from mftools.ingestion.indexes import (
    WEIGHT_SUM_TOLERANCE,
    constituent_columns,
    one_index,
    refuse_partial_lists,
    weight_column,
    weight_totals,
)
from mftools.ingestion.reading.fields import Fields
from mftools.ingestion.reading.file_format import Format
from mftools.messages import log
from mftools.tables import Members, Table


def _member_columns(fields: Fields) -> Columns:
    columns = constituent_columns(fields)
    if "date" in fields and "start" not in fields and "end" not in fields:
        columns |= columns_of(fields, ("date",))
        if "weight" in fields:
            columns["weight"] = weight_column(fields, columns["date"], columns["index"])
        return columns
    # Without its end column, a file would keep every member for ever.
    if any(re.search(r"\d{4}[-/]|[-/]\d{4}", "".join(fields.text(p).labels)) for p in fields.others):
        fields.require("end")
    columns |= columns_of(fields, ("start",), ("end",))
    columns.setdefault("end", np.full(len(fields.sheet), "NaT", "datetime64[D]"))
    return columns


def _without_idle_weights(lists: Table, label: str) -> Table:
    """Weights show which lists are whole, unless several dates agree in listing a part of the index."""
    if "weight" not in lists:
        return lists
    totals = weight_totals(lists["date"], lists["weight"])
    if len(totals) < 2 or not totals.max() < 1 - WEIGHT_SUM_TOLERANCE:
        return lists
    log.warning(
        "%s lists a part of the index: no date's weights sum to over %.1f%%", label, 100 * totals.max()
    )
    return lists.without("weight")


@Declares(fetches=True)
def ingest_members(
    *files: Path, index: str | None = None, accept_partial: bool = False, form: Format = Format()
) -> Members:
    """Read an index's members: symbol, start and end; or symbol and date, a full list for each date.

    A stock is a member from start up to but not on end. An empty end means that it still is.
    A file of the index's weights serves too.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.
        index: The code of the index to read, where the files hold several.
        accept_partial: Take a date's list as whole, even if it is much shorter than those near it.

    Example:
        mftools ingest members data_samples/members.parquet --out members.parquet
    """
    label = label_of(files)
    table, _ = one_index(gathered(files, layouts.MEMBERS, form, _member_columns), index, label)
    if "date" in table and "start" in table:
        raise DataError("some files have start and end, and others a list for each date; ingest one sort")
    table = without_repeats(table)
    if "date" in table:
        if not accept_partial:
            refuse_partial_lists(_without_idle_weights(table, label), label)
        table = Members.of_lists(table)
    return finished(table, Members, files)
