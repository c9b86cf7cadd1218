"""The `ingest weights` command."""

from pathlib import Path

import numpy as np

from mftools.declarations import Declares
from mftools.ingestion import layouts
from mftools.ingestion.gathering import Columns, columns_of, finished, gathered, label_of, without_repeats
from mftools.ingestion.indexes import (
    WEIGHT_SUM_TOLERANCE,
    constituent_columns,
    in_percent,
    one_index,
    refuse_partial_lists,
    weight_column,
    weight_totals,
)
from mftools.ingestion.reading.fields import Fields, read_fields
from mftools.ingestion.reading.file_format import Format
from mftools.tables import Holdings
from mftools.tables.holdings import HOLDINGS_SUM_TOLERANCE


def is_published(path: Path) -> bool:
    """Whether a file holds an index's rounded weights, and not holdings that must sum to exactly 1."""
    fields = next(read_fields([path], layouts.WEIGHTS, Format()))
    ours = {"strategy", "until", "universe"}.intersection(fields.header)
    if ours or not all(name in fields for name in ("date", "symbol", "weight")):
        return False
    if "index" in fields or set(layouts.CONSTITUENT.split()).intersection(fields.header):
        return True
    dates, weights = fields.key("date"), fields.read("weight")
    error = np.abs(weight_totals(dates, weights) - 1).max(initial=0)
    return in_percent(dates, weights) or bool(HOLDINGS_SUM_TOLERANCE < error <= WEIGHT_SUM_TOLERANCE)


def _weight_columns(fields: Fields) -> Columns:
    fields.require("date", "symbol", "weight")
    columns = constituent_columns(fields) | columns_of(fields, ("date",))
    return columns | {"weight": weight_column(fields, columns["date"], columns["index"])}


@Declares(fetches=True)
def ingest_weights(
    *files: Path, index: str | None = None, accept_partial: bool = False, form: Format = Format()
) -> Holdings:
    """Read an index's published weights, as holdings: date, symbol and weight.

    It reads tushare's index_weight, the publisher's workbook, and plain columns. Weights may be
    fractions or percent, and each date's are scaled to sum to 1. They serve as members too.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.
        index: The code of the index to read, where the files hold several. It names the holdings.
        accept_partial: Take a date's list as whole, even if its weights are over 1% away from 100%.

    Example:
        mftools ingest weights data_samples/weights.parquet --out weights.parquet
    """
    label = label_of(files)
    table, code = one_index(gathered(files, layouts.WEIGHTS, form, _weight_columns), index, label)
    table = without_repeats(table)
    if not accept_partial:
        refuse_partial_lists(table, label)
    lists = np.unique(table["date"], return_inverse=True)[1]
    weights = table["weight"] / weight_totals(table["date"], table["weight"])[lists]
    columns = {"strategy": code or "index", "date": table["date"], "symbol": table.column("symbol")}
    return finished(Holdings(columns | {"weight": weights}), Holdings, files)
