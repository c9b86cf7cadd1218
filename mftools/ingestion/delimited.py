"""Delimited text to sheets: the separator, the header, and the rows that are not data."""

import csv
import re
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mftools.arrays import Bools
from mftools.errors import DataError
from mftools.ingestion import limits
from mftools.ingestion.cells import matching, unwrapped
from mftools.ingestion.sheets import Sheet, folded, scale_of
from mftools.messages import log
from mftools.tables.arrow import column_to_arrow

_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 30  # lines
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")
_REMARK = r"(?i)^\s*(#[ #]|```|数据来源|来源|合计|总计|汇总|(data )?source\s*:|totals?\s*:?\s*$)"


def decoded(data: bytes, label: str) -> str:
    encodings = ["utf_8", "utf_16", "gb18030"]
    best = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1.0).best()
    if best is None:
        raise DataError(f"{label} is not text in UTF-8, UTF-16 or GBK, or is cut off; save it as UTF-8")
    return str(best).removeprefix("\ufeff")


def likeness(cells: list[str], known: Container[str]) -> tuple[int, int]:
    """How much a row looks like the header: its known names, then its width."""
    recognised = sum(folded(cell) in known for cell in cells if not cell[:1].isdigit())
    return recognised, 1 + sum(map(bool, cells[1:]))  # pandas leaves the first name empty


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [unwrapped(cell) for cell in cells]


def _header(lines: list[str], known: Container[str]) -> tuple[int, str]:
    """The header's line and separator."""
    best, found = (-1, 0), (0, ",")
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            if separator in line or separator == ",":
                score = likeness(_split(line, separator), known)
                if score > best:
                    best, found = score, (number, separator)
        if best[0] >= 4:
            break
    return found


def text_sheets(text: str, label: str, stem: str, known: Container[str]) -> Iterator[Sheet]:
    """The table in a text, or one for each ticker where yfinance put several side by side."""
    head = list(islice(_LINE.finditer(text), _HEADER_WITHIN))
    lines = [match[1] for match in head]
    widest = max(line.count(separator) for line in lines for separator in _SEPARATORS)
    limits.within(widest + 1, limits.MOST_COLUMNS, "columns", label)
    number, separator = _header(lines, known)
    names = _split(lines[number], separator)
    if not any(names):
        raise DataError(f"{label} has no header; export it again")

    tickers, number = _tickers(lines, number, separator)
    sheet = _body(text[head[number].end() :], Sheet(label, stem, names, pa.nulls, (), separator), number + 2)
    if not tickers:
        yield _without_subheaders(sheet, known)
    for ticker in dict.fromkeys(tickers):
        own = [0, *(position for position, other in enumerate(tickers, 1) if other == ticker)]
        columns = [*map(sheet.cells, own), pa.chunked_array([pa.repeat(ticker, len(sheet))])]
        yield replace(
            sheet, names=["date", *(names[p] for p in own[1:]), "symbol"], cells=columns.__getitem__
        )


def _tickers(lines: list[str], header: int, separator: str) -> tuple[list[str], int]:
    """Each column's ticker, under yfinance's three header rows, and the header's last line."""
    for start in (header, max(header - 1, 0)):
        rows = [_split(line, separator) for line in lines[start : start + 3]]
        by_title = {folded(row[0]): row[1:] for row in rows if row and len(row) == len(rows[0])}
        if set(by_title) == {"price", "ticker", "date"}:
            return by_title["ticker"], start + 2
    return [], header


def _body(text: str, sheet: Sheet, first_line: int) -> Sheet:
    """Every cell as text, so that no type is guessed. A row of the wrong width is refused."""
    width, skipped, wrong = len(sheet.names), [], []

    def misfit(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f"{sheet.separator} \t\x1a") and not re.match(_REMARK, row.text):
            wrong.append(row)
            return "error"
        skipped.append(row.number - 1)
        return "skip"

    data, quoted = (text or "\n").encode(), '"' in text
    positions = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=positions, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=sheet.separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=misfit,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not wrong:
            raise DataError(f"{sheet.label} cannot be read as a table: {str(error)[:200]}") from error
        raise DataError(
            f"{sheet.label}, line {first_line + wrong[0].number - 1}: {wrong[0].actual_columns} fields where "
            f"the header has {width}, in {wrong[0].text[:80]!r}; the file is cut off, or a value that holds "
            "the separator needs quotes"
        ) from error
    lines = np.delete(np.arange(len(table) + len(skipped)), skipped) + first_line
    commas = quoted or sheet.separator != ","
    sheet = replace(sheet, cells=table.column, lines=lines, commas_in_cells=commas)
    if quoted:
        _refuse_open_quotes(sheet)
    return _keeping(sheet, ~_not_data(sheet))


def _refuse_open_quotes(sheet: Sheet) -> None:
    """A quote that is never closed swallows the rows after it."""
    last = len(sheet.names) - 1
    whole_row = rf"[\r\n]([^\r\n]*{re.escape(sheet.separator)}){{{min(last, 50)}}}"
    for position in range(last + 1):
        if (swallowed := matching(sheet.cells(position), whole_row)).any():
            raise sheet.fault(int(swallowed.argmax()), "a quote is opened and not closed; remove it")


def _not_data(sheet: Sheet) -> Bools:
    """Empty rows, the header repeated where files were joined, and totals or credits at the end."""
    wrong = np.zeros(len(sheet), bool)
    first = sheet.cells(0)
    suspects = np.flatnonzero(matching(first, rf"^[\s\x1a\x{{feff}}]*({re.escape(sheet.names[0])})?\s*$"))
    for position, name in enumerate(sheet.names):
        if not len(suspects):
            break
        cells = sheet.cells(position).take(column_to_arrow(suspects))
        suspects = suspects[matching(cells, rf"^[\s\x1a\x{{feff}}]*({re.escape(name)})?\s*$")]
    wrong[suspects] = True
    for row in range(len(sheet) - 1, -1, -1):
        if not wrong[row]:
            if not re.match(_REMARK, remark := first[row].as_py()):
                break
            log.info("%s: left out line %s, %r", sheet.label, sheet.lines[row], remark)
            wrong[row] = True
    return wrong


def _keeping(sheet: Sheet, kept: Bools) -> Sheet:
    if kept.all():
        return sheet
    columns = [pc.filter(sheet.cells(p), column_to_arrow(kept)) for p in range(len(sheet.names))]
    return replace(sheet, cells=columns.__getitem__, lines=np.asarray(sheet.lines)[kept])


def _without_subheaders(sheet: Sheet, known: Container[str]) -> Sheet:
    """Rows of units or translated names under the header go, and the units join the names."""
    for _ in range(2):
        if len(sheet) < 2 or re.search(r"\d", sheet.cells(0)[0].as_py()):
            break
        cells = [unwrapped(sheet.cells(position)[0].as_py()) for position in range(len(sheet.names))]
        units = [scale_of(cell) for cell in cells]
        worded = all(unit or not re.search(r"\d", cell) for cell, unit in zip(cells, units, strict=True))
        if not worded or not (any(units[1:]) or likeness(cells, known)[0] >= 2):
            break
        names = [
            f"{name} ({cell.strip('()[]')})" if unit else name
            for name, cell, unit in zip(sheet.names, cells, units, strict=True)
        ]
        sheet = replace(_keeping(sheet, np.arange(len(sheet)) > 0), names=names)
    return sheet
