"""The `ingest restricted` command."""

import re
from pathlib import Path

import numpy as np

from mftools.declarations import Declares
from mftools.ingestion import layouts
from mftools.ingestion.gathering import Columns, finished, gathered, spell_columns, without_repeats
from mftools.ingestion.reading.fields import Fields
from mftools.ingestion.reading.file_format import Format
from mftools.tables import Restricted
from mftools.tables.inputs import ALWAYS


def _headless_columns(fields: Fields) -> Columns:
    """A bare list, whose first lines were taken for a title and a header."""
    first, *others = fields.sheet.names
    if any(others) and not re.search(r"\d", first):
        fields.require("symbol")
    above = [re.split(r"[,;|\s]", line)[0] for line in fields.sheet.title.splitlines()]
    symbols = [fields.symbol(cell) for cell in (*above, first, *fields.text(0).strings().tolist()) if cell]
    return {"symbol": symbols, "start": ALWAYS, "end": np.datetime64("NaT", "D")}


@Declares(fetches=True)
def ingest_restricted(*files: Path, form: Format = Format()) -> Restricted:
    """Read a list of stocks not to buy: symbol, with or without start and end; or symbols alone.

    Args:
        files: CSV, Parquet or Excel files, or folders and zips of them.

    Example:
        printf '600000.SH\\n600004.SH\\n' | mftools ingest restricted - --out restricted.parquet
    """

    def read(fields: Fields) -> Columns:
        return spell_columns(fields) if "symbol" in fields else _headless_columns(fields)

    return finished(without_repeats(gathered(files, layouts.RESTRICTED, form, read)), Restricted, files)
