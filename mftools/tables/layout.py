"""Where each row of a long table lies in the grid of days by stocks."""

import numpy as np

from mftools.arrays import Dates, Ints, Strings, row_blocks
from mftools.errors import DataError
from mftools.tables.columns import Text

MOST_CELLS = 500_000_000  # days x symbols; each costs 8 bytes
_BLOCK_ROWS = 32_768  # few enough for every intermediate array to stay in the processor's cache


def laid_out(dates: Dates, text: Text) -> tuple[Dates, Strings, Ints]:
    """The days and the symbols that have a row, sorted, and the row in each cell; -1 where there is none."""
    numbers = dates.view(np.int64)
    blocks = row_blocks(len(dates), _BLOCK_ROWS)
    first = numbers.min()
    has_day, has_symbol = np.zeros(numbers.max() - first + 1, bool), np.zeros(len(text.labels), bool)
    for block in blocks:
        has_day[numbers[block] - first] = True
        has_symbol[text.codes[block].astype(np.intp)] = True
    days, symbols = (first + np.flatnonzero(has_day)).view("datetime64[D]"), text.labels[has_symbol]
    if len(days) * len(symbols) > MOST_CELLS:
        raise DataError(
            f"{len(days):,} days by {len(symbols):,} symbols is past the limit of {MOST_CELLS:,}; "
            "split the market"
        )
    day_starts, stocks = (np.cumsum(has_day) - 1) * len(symbols), np.cumsum(has_symbol) - 1
    rows = np.full(len(days) * len(symbols), -1, np.int32)
    for block in blocks:
        cells = day_starts.take(numbers[block] - first)
        cells += text.codes[block] if len(symbols) == len(stocks) else stocks.take(text.codes[block])
        rows[cells] = np.arange(block.start, block.start + len(cells), dtype=np.int32)
    return days, symbols, rows.reshape(len(days), len(symbols))
