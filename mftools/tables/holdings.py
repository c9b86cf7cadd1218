"""Weights by strategy and date."""

from typing import Self

from mftools.errors import DataError
from mftools.tables.table import Table

HOLDINGS_SUM_TOLERANCE = 1e-4  # how near to 1 each date's weights must sum


class Holdings(Table):
    kind = "holdings"
    key = ("strategy", "date", "symbol")
    required = ("weight",)
    dates = ("date", "until", "member_since")
    numbers = ("weight",)
    made_by = "select`, `pick`, `track` or `baseline"

    def checked(self) -> Self:
        return super().checked() if "strategy" in self else self.with_columns(strategy="portfolio").checked()

    def latest_reviews(self) -> dict[str, Self]:
        """Each strategy's rows of its own last date."""
        return {name: rows.take(rows["date"] == rows["date"].max()) for name, rows in self.groups("strategy")}

    def _check_values(self) -> None:
        weight = self["weight"]
        self.refuse(~(weight >= 0), "a weight is negative or missing")
        for rows in self.runs("strategy", "date"):
            if abs((total := weight[rows].sum()) - 1) > HOLDINGS_SUM_TOLERANCE:
                first = self.take(rows)
                raise DataError(
                    f"the weights of {first['strategy'][0]} on {first['date'][0]} sum to {total:.6g}, not 1"
                )
