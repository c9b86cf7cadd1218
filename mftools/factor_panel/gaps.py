"""Filling a stock's missing factor values from its own rows."""

import numpy as np

from mftools.arrays import Bools, Floats, Ints
from mftools.tables import Panel

_REACH_DAYS = 310  # ten months: a value further away says little about the gap


class Histories:
    """The panel's rows arranged by stock, then date. Methods take and return columns in the panel's order."""

    def __init__(self, panel: Panel) -> None:
        stocks = panel.column("symbol").codes
        self._order = np.argsort(stocks, kind="stable")
        self._stocks, self._dates = stocks[self._order], panel["date"][self._order]

    def _neighbours(self, known: Bools, gaps: Ints, steps: tuple[int, ...]) -> tuple[Ints, Floats]:
        """The known rows so many steps from each gap (0 is the next), and their days from it, or NaN."""
        sources = np.flatnonzero(known)
        places = np.searchsorted(sources, gaps) + np.array(steps)[:, None]
        rows = sources[np.clip(places, 0, len(sources) - 1)]
        days = (self._dates[rows] - self._dates[gaps]).astype(np.float64)
        usable = (places >= 0) & (places < len(sources)) & (self._stocks[rows] == self._stocks[gaps])
        return rows, np.where(usable & (np.abs(days) <= _REACH_DAYS), days, np.nan)

    def carried(self, column: Floats) -> Floats:
        """For each missing row, the stock's last known value."""
        values, result = column[self._order], np.full(len(column), np.nan)
        gaps = np.flatnonzero(np.isnan(values))
        if len(gaps) < len(values):
            (rows,), (days,) = self._neighbours(~np.isnan(values), gaps, (-1,))
            result[self._order[gaps]] = np.where(np.isnan(days), np.nan, values[rows])
        return result

    def interpolated(self, column: Floats, until: np.datetime64) -> Floats:
        """For each gap closed by `until`, the Lagrange polynomial through up to two values on each side."""
        values, result = column[self._order], np.full(len(column), np.nan)
        known, gaps = ~np.isnan(values) & (self._dates <= until), np.flatnonzero(np.isnan(values))
        if known.any():
            rows, days = self._neighbours(known, gaps, (-2, -1, 0, 1))
            total = np.zeros(len(gaps))
            for node, own in enumerate(days):
                others = np.delete(days, node, axis=0)
                basis = np.nanprod(others / (others - own), axis=0)
                total += np.where(np.isnan(own), 0, basis * values[rows[node]])
            result[self._order[gaps]] = np.where(np.isnan(days[1] + days[2]), np.nan, total)
        return result
