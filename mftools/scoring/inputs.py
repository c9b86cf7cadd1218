"""What a model is given: the factors as a matrix, and the label to predict."""

from typing import Literal

import numpy as np

from mftools.arrays import Floats, Ints, row_blocks
from mftools.errors import DataError, some
from mftools.factor_panel.cross_section import Exposures, centred_ranks
from mftools.messages import log
from mftools.tables import Panel
from mftools.threads import in_threads

Scale = Literal["rank", "none"]
Target = Literal["neutral", "rank", "return"]

_CHECKED_ROWS = 16_384
_CACHE_LINE = 16  # of float32 values
_RANK_STEPS = 65_534  # of int16, for centred ranks from -½ to ½
_UNIT_VARIANCE = np.float32(np.sqrt(12) / _RANK_STEPS)


def _factors(panel: Panel) -> list[str]:
    if not panel.factors:
        raise DataError("the panel has no factor columns; `mftools factors` makes them")
    return panel.factors


def require_factors(panel: Panel) -> None:
    """Factors, and one row for each stock and date."""
    if "components" in panel:
        raise DataError("the panel has components already; give the result of `mftools standardize`")
    _factors(panel)


def _require_finite(panel: Panel, rows: Ints | slice, matrix: Floats) -> None:
    broken = ~np.isfinite(matrix)
    if broken.any():
        row, column = np.unravel_index(broken.argmax(), broken.shape)
        place = panel.describe_row(np.arange(len(panel))[rows][row])
        name = panel.factors[column]
        raise DataError(f"factor {name} is missing or infinite at {place}; run `mftools standardize` first")


def factor_matrix(panel: Panel, rows: Ints | slice) -> Floats:
    """Rows by factors, in float64."""
    matrix = np.array([panel[name][rows] for name in _factors(panel)], np.float64).T.copy()
    _require_finite(panel, rows, matrix)
    return matrix


def date_slices(panel: Panel, rows: Ints) -> list[slice]:
    """The stretches of `rows` that share a date."""
    return Panel({"date": panel["date"][rows]}).runs("date")


def target_values(panel: Panel, rows: Ints, target: Target) -> Floats:
    """The forward return, its centred rank within the date, or that rank less its fit on industry and size.

    Only `rows` are compared, so a label that ends later moves none of them.
    """
    values = panel["forward_return"][rows]
    if target != "return":
        for date in date_slices(panel, rows):
            values[date] = centred_ranks(values[date])
            if target == "neutral":
                values[date] = Exposures.of(panel, rows[date]).residuals(values[date])
    if not np.ptp(values):
        beyond = " of one industry and size" if target == "neutral" else ""
        raise DataError(
            f"forward_return does not differ between stocks{beyond} up to "
            f"{panel['label_end'][rows].max()}; check the prices and the panel"
        )
    return values


class Inputs:
    """`inputs[rows]` is a float32 matrix of rows by factors.

    A rank is taken within its date and scaled to unit variance; an unknown value ranks in the middle.
    Ranks are held in 16 bits, to within 3e-5, so that millions of rows fit beside their panel.
    """

    def __init__(self, panel: Panel, scale: Scale) -> None:
        self._columns = [panel[name] for name in panel.factors]
        self._ranks = self._ranked(panel) if scale == "rank" else None
        if self._ranks is None:
            for rows in row_blocks(len(panel), _CHECKED_ROWS):
                _require_finite(panel, rows, self._gathered(np.arange(*rows.indices(len(panel)))).T)

    def _gathered(self, rows: Ints) -> Floats:
        """Factors by rows. The padding keeps the factors off one cache set, which would slow a transpose."""
        values = np.empty((len(self._columns), len(rows) + _CACHE_LINE), np.float32)[:, : len(rows)]
        with np.errstate(over="ignore"):
            for own, column in zip(values, self._columns, strict=True):
                own[:] = column.take(rows)
        return values

    def _ranked(self, panel: Panel) -> Ints:
        ranks = np.empty((len(panel), len(self._columns)), np.int16)

        def fill(rows: slice) -> None:
            values = np.array([column[rows] for column in self._columns])
            within_date = centred_ranks(np.where(np.isinf(values), np.nan, values))
            ranks[rows] = np.rint(np.nan_to_num(within_date, copy=False) * _RANK_STEPS).T

        list(in_threads(fill, panel.runs("date")))
        flat = np.array(panel.factors)[~ranks.any(axis=0)]
        if len(flat):
            log.info("the same for all stocks of each date, so not used unless --scale none: %s", some(flat))
        return ranks

    @staticmethod
    def bytes_per_value(scale: Scale) -> int:
        return 2 if scale == "rank" else 0

    def __getitem__(self, rows: Ints) -> Floats:
        if self._ranks is not None:
            return self._ranks[rows] * _UNIT_VARIANCE
        if not rows.ndim:  # LightGBM samples one row at a time
            return np.array([column[rows] for column in self._columns], np.float32)
        return np.ascontiguousarray(self._gathered(rows).T)
