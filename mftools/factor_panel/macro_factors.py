"""Factors from macroeconomic series, which are the same for every stock."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mftools.factor_panel.factor import Factor
from mftools.tables import Macro


class Economy:
    """The figures announced before a review."""

    def __init__(self, macro: Macro, date: np.datetime64) -> None:
        self._known = macro.take((macro["announced"] < date) & np.isfinite(macro["value"]))

    def figure(self, series: str, periods_ago: int = 0) -> float:
        """As last revised."""
        rows = self._known["series"] == series
        periods = self._known["period_end"][rows]
        figures = self._known["value"][rows][periods != np.append(periods[1:], np.datetime64("NaT", "D"))]
        return figures[-1 - periods_ago] if len(figures) > periods_ago else np.nan

    def change(self, series: str) -> float:
        return self.figure(series) - self.figure(series, 1)


def factors_of(names: Sequence[str]) -> list[Factor[Economy]]:
    levels = [
        Factor(name, "macro", f"the latest figure of the series {name}", partial(Economy.figure, series=name))
        for name in names
    ]
    return levels + [
        Factor(
            f"{name}_change", "macro", f"{name} less the period before", partial(Economy.change, series=name)
        )
        for name in names
    ]
