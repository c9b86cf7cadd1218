"""Tables as text: CSV, JSON, or aligned for a terminal."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from mftools.tables.columns import Ragged, Text, plain
from mftools.tables.table import Table

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _cells(column: Any) -> list[Any]:
    """Python values, with None for what is missing."""
    if isinstance(column, Ragged):
        values, offsets = _cells(column.values), column.offsets.tolist()
        return [values[offsets[row] : offsets[row + 1]] for row in range(len(column))]
    if not isinstance(column, Text) and column.dtype.kind == "M":
        return [None if day == "NaT" else day for day in column.astype(str).tolist()]
    return [None if cell != cell else cell for cell in plain(column).tolist()]


def records(table: Table) -> list[dict[str, Any]]:
    columns = [_cells(table.column(name)) for name in table.columns]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def as_json(table: Table) -> str:
    def finite(cell: Any) -> Any:
        if isinstance(cell, list):
            return [finite(item) for item in cell]
        return None if isinstance(cell, float) and math.isinf(cell) else cell

    rows = ({name: finite(cell) for name, cell in row.items()} for row in records(table))
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def as_csv(table: Table) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        if isinstance(cell, list):
            return json.dumps(cell, ensure_ascii=False)
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(inert, table.columns))
    writer.writerows(map(inert, row.values()) for row in records(table))
    return text.getvalue()


def _brief(cell: Any, style: str | None = None) -> str:
    if isinstance(cell, list):
        shown = " ".join(_brief(item) for item in cell[:2])
        return f"[{shown} … {len(cell)} values]" if len(cell) > 2 else f"[{shown}]"
    if isinstance(cell, float):
        return format(cell, style or (",.0f" if 1e5 <= abs(cell) < 1e16 else ".6g"))
    return "" if cell is None else _CONTROL.sub("?", str(cell))


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def as_aligned(table: Table, most_rows: int | None = None, styles: Mapping[str, str] = {}) -> str:
    """Past `most_rows`, the first and last rows only. `styles` are formats for columns of numbers."""
    cut = most_rows is not None and len(table) > most_rows
    half = (most_rows or 0) // 2
    shown = table.take(np.r_[: (most_rows or 0) - half, len(table) - half : len(table)]) if cut else table
    columns = []
    for name in shown.columns:
        column = shown.column(name)
        cells = [_brief(name), *(_brief(cell, styles.get(name)) for cell in _cells(column))]
        widest = max(map(_width, cells))
        numeric = isinstance(column, np.ndarray) and column.dtype.kind != "M"
        pads = [" " * (widest - _width(cell)) for cell in cells]
        columns.append([pad + cell if numeric else cell + pad for cell, pad in zip(cells, pads, strict=True)])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if cut:
        lines.insert(len(lines) - half, f"… {len(table) - len(shown):,} more rows")
    return "\n".join(lines) + "\n"
