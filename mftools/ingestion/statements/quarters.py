"""Flows of single quarters: how they show, and their sums over the year to date."""

import numpy as np

from mftools.arrays import Floats, Ints
from mftools.errors import DataError, some
from mftools.ingestion.reading.notes import counted
from mftools.ingestion.statements.layouts import ITEMS
from mftools.messages import log
from mftools.tables import Statements, Table
from mftools.tables.inputs import LATEST_QUARTER_END

_MOST_UNSUMMED_SHARE = 0.2  # a new listing may lack the first quarters of a year


def with_quarters(table: Table) -> Table:
    """With `fiscal_year` and `quarter` (1 to 4), sorted by stock and time."""
    months = (table["period_end"] - LATEST_QUARTER_END).astype("datetime64[M]").astype(int)
    last_month = np.nan_to_num(table["fiscal_year_end"], nan=12) if "fiscal_year_end" in table else 12
    years, into_year = np.divmod(months - np.asarray(last_month, int), 12)
    return table.with_columns(fiscal_year=years, quarter=into_year // 3 + 1).sorted_by(*Statements.key)


def later_in_year(table: Table) -> Ints:
    """The rows that follow an earlier quarter of their stock and year."""
    same_year = (np.diff(table.column("symbol").codes) == 0) & (np.diff(table["fiscal_year"]) == 0)
    return np.flatnonzero(same_year & (np.diff(table["quarter"]) > 0)) + 1


def accumulation(table: Table) -> Floats:
    """For each two quarters m < n of a year, log(revenue_n / revenue_m) / log(n / m).

    It is near 1 for year-to-date figures, and never negative. For single quarters it is near 0.
    """
    if "revenue" not in table:
        return np.array([])
    table = table.take(table["revenue"] > 0)
    rows, revenue, quarter = later_in_year(table), table["revenue"], table["quarter"]
    return np.log(revenue[rows] / revenue[rows - 1]) / np.log(quarter[rows] / quarter[rows - 1])


def year_to_date(quarters: Table, label: str) -> Table:
    """Each day on which a quarter is announced gives the sums that it completes or changes."""
    table = with_quarters(quarters).sorted_by("symbol", "fiscal_year", "announced", "quarter")
    flows = [name for name in (*Statements.flows, "any_net_profit") if name in table]
    if not flows:
        return quarters
    values = np.column_stack([table[name] for name in flows])
    numbers, announced = table["quarter"], table["announced"]
    rows, dates, sums = [], [], []
    for year in table.runs("symbol", "fiscal_year"):
        latest: dict[int, int] = {}  # each quarter's row
        changed = 4
        for row in range(year.start, year.stop):
            latest[numbers[row]], changed = row, min(changed, numbers[row])
            if row + 1 < year.stop and announced[row + 1] == announced[row]:
                continue
            total = np.zeros(len(flows))
            for quarter in range(1, max(latest) + 1):
                total = total + (values[latest[quarter]] if quarter in latest else np.nan)
                if quarter >= changed and quarter in latest:
                    rows.append(latest[quarter])
                    dates.append(announced[row])
                    sums.append(total)
            changed = 4
    others = [name for name in quarters.columns if name not in (*Statements.key, *ITEMS)]
    if others:
        log.info("left out %s of the single quarters, since not every item adds up", some(others, 3))
    _require_earlier_quarters(table, label)
    log.info("summed single quarters to the year to date")
    summed = dict(zip(flows, np.array(sums).T, strict=True))
    return table.take(rows).without("fiscal_year", "quarter", *others).with_columns(announced=dates, **summed)


def _require_earlier_quarters(table: Table, label: str) -> None:
    table = table.sorted_by(*Statements.key)
    periods = table.take([rows.start for rows in table.runs("symbol", "fiscal_year", "quarter")])
    counts = np.concatenate(
        [np.arange(1, year.stop - year.start + 1) for year in periods.runs("symbol", "fiscal_year")]
    )
    lacking = periods.take(periods["quarter"] != counts)
    if not len(lacking):
        return
    first = f"{lacking['symbol'][0]} at {lacking['period_end'][0]}"
    if len(lacking) > _MOST_UNSUMMED_SHARE * len(periods):
        raise DataError(
            f"{label} holds single quarters, and {first} cannot be summed to the year to date without the "
            "year's earlier quarters; export those too, or year-to-date statements (tushare's report_type 1)"
        )
    log.warning(
        "no flows for %s whose year lacks an earlier one, such as %s", counted(len(lacking), "quarter"), first
    )
