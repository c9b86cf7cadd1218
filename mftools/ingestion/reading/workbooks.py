"""Excel workbooks to sheets."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from mftools.errors import DataError, some
from mftools.ingestion.reading import limits
from mftools.ingestion.reading.cells import unwrapped
from mftools.ingestion.reading.headers import HEADER_WITHIN, likeness, tables_in
from mftools.ingestion.reading.sheets import Hints, Sheet
from mftools.messages import log
from mftools.tables import Text
from mftools.tables.arrow import column_to_arrow


def check_extent(archive: zipfile.ZipFile, label: str) -> None:
    """One stray cell far down and right would make calamine allocate every cell before it."""
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            filled = re.findall(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>', archive.read(name))
            letters = max({column for column, _ in filled}, key=lambda text: (len(text), text), default=b"")
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
            height = max((int(row) for _, row in filled), default=0)
            limits.within(width * height, limits.MOST_SHEET_CELLS, "cells in a sheet", label)


def _written(cell: Any) -> str:
    """A cell as text. A fraction is written as 15e-1, which reads the same under any decimal mark."""
    if isinstance(cell, float) and math.isfinite(cell):
        if cell.is_integer():
            return str(int(cell))
        sign, digits, exponent = Decimal(repr(cell)).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    return str(cell)


def _text_column(cells: Sequence[Any]) -> pa.ChunkedArray:
    labels: dict[str, int] = {}
    codes = np.array([labels.setdefault(_written(cell), len(labels)) for cell in cells], np.int32)
    return pa.chunked_array([column_to_arrow(Text.coded(codes, list(labels))).cast(pa.string())])


def _page_sheets(rows: list[list[Any]], label: str, stem: str, hints: Hints) -> list[Sheet]:
    """The table on one worksheet. Each cell keeps its place, and each number its value."""
    filled = [number for number, row in enumerate(rows) if any(cell != "" for cell in row)]
    searched = HEADER_WITHIN if hints.skip_lines is None else 1
    candidates = [number for number in filled if number >= (hints.skip_lines or 0)][:searched]
    if not candidates:
        return []
    limits.within(len(rows[0]), limits.MOST_COLUMNS, "columns", label)

    def names(number: int) -> list[str]:
        return [unwrapped(_written(cell)) for cell in rows[number]]

    header = max(candidates, key=lambda number: likeness(names(number), hints.known))
    earlier = [number for number in filled if number < header]
    body = rows[header + 1 :]
    columns = [_text_column([row[position] for row in body]) for position in range(len(rows[0]))]
    lines = np.arange(len(body)) + header + 2
    title = "\n".join(" ".join(names(number)).strip() for number in earlier)
    sheet = Sheet(label, stem, names(header), columns.__getitem__, lines, saved_by_hand=True, title=title)
    tables = tables_in(sheet, names(earlier[-1]) if earlier else [], hints.known)
    return [_with_numbers(table, rows) if not table.maker else table for table in tables]


def _with_numbers(sheet: Sheet, rows: list[list[Any]]) -> Sheet:
    """A column in which every filled cell is a number is taken as the workbook holds it."""
    columns = []
    for position in range(len(sheet.names)):
        cells = [rows[line - 1][position] for line in sheet.lines]
        numbers = [np.nan if cell == "" else cell for cell in cells]
        # Whole numbers may be codes or dates, which are read from their digits.
        numeric = all(type(cell) in (float, int) for cell in numbers)
        if numeric and (np.array(numbers) % 1 > 0).any():
            columns.append(pa.chunked_array([column_to_arrow(np.array(numbers, np.float64))]))
        else:
            columns.append(sheet.cells(position))
    return replace(sheet, cells=columns.__getitem__)


def workbook_sheets(data: bytes, label: str, stem: str, hints: Hints) -> Iterator[Sheet]:
    """The visible sheets with the most known columns. Where there are several, their names may be symbols."""
    found: list[Sheet] = []
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for page in book.sheets_metadata:
            if page.visible == SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(page.name).to_python(skip_empty_area=False)
                found += _page_sheets(rows, f"{label} [{page.name}]", page.name, hints)
    except CalamineError as error:
        raise DataError(f"{label} is cut off, damaged or locked ({error}); save it again") from error
    if not found:
        raise DataError(f"{label} is empty; export it again")
    best = max(likeness(sheet.names, hints.known)[0] for sheet in found)
    tables = [
        sheet for sheet in found if likeness(sheet.names, hints.known)[0] >= min(best, max(2, best / 2))
    ]
    others = [sheet.stem for sheet in found if sheet not in tables]
    if others:
        log.info("%s: skipped the sheets %s", label, some(others))
    yield from (replace(sheet, stem=stem) if len(tables) == 1 else sheet for sheet in tables)
