"""The information coefficient (IC): how well a score ranked the returns that followed, date by date."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mftools.arrays import Bools, Dates, Floats, Ints
from mftools.factor_panel.cross_section import centred_ranks, rank_correlation
from mftools.scoring.intervals import mean_interval
from mftools.tables import InformationCoefficients, Members, Panel

QUINTILES = 5
QUINTILE_COLUMNS = tuple(f"q{number + 1}" for number in range(QUINTILES))


def known_mean(values: Floats) -> Any:
    """Down the first axis, over the values that are known."""
    count = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nansum(values, axis=0) / np.where(count, count, np.nan)


def t_value(series: Floats, overlap: int) -> float:
    """The mean over its standard error, where each `overlap` consecutive values share days of their returns.

    The variance is γ₀ + 2 (γ₁ + … + γ_{overlap − 1}), with γ the autocovariances (Hansen and Hodrick), and
    never less than γ₀. With no overlap this is the usual one-sample t.
    """
    values = series[~np.isnan(series)]
    count = len(values)
    if count < 2 * overlap or not np.ptp(values):
        return np.nan
    gaps = values - values.mean()
    shared = sum(2 * np.sum(gaps[lag:] * gaps[:-lag]) for lag in range(1, overlap))
    variance = (np.sum(gaps**2) + max(shared, 0)) / ((count - overlap) * (count - overlap + 1))
    return float(values.mean() / np.sqrt(variance))


def quintiles_of(values: Floats) -> Floats:
    """0 for the lowest fifth of one date's stocks, up to 4. Equal values share a quintile."""
    return np.floor((centred_ranks(values) + 0.5) * QUINTILES)


def quintile_returns(quintiles: Floats, returns: Floats) -> Floats:
    """The mean return of each quintile, along a new last axis in place of the stocks'."""
    inside = quintiles[..., None, :] == np.arange(QUINTILES)[:, None]
    counts = inside.sum(axis=-1)
    return (inside * returns).sum(axis=-1) / np.where(counts, counts, np.nan)


@dataclass(frozen=True)
class Sample:
    """The rows that are judged, on each date that has at least two.

    Attributes:
        ends: The day on which each date's return ends.
        overlap: The most dates whose returns share a day.
    """

    rows: list[Ints]
    dates: Dates
    ends: Dates
    overlap: int

    @classmethod
    def of(cls, panel: Panel, usable: Bools | bool = True, members: Members | None = None) -> Self:
        """The usable rows that have a return, and whose stock traded and was a member on the date."""
        judged = np.isfinite(panel["forward_return"]) & panel.traded & usable
        symbols, found = panel.column("symbol"), []
        for run in panel.runs("date"):
            rows = run.start + np.flatnonzero(judged[run])
            if members is not None and len(rows):
                rows = rows[members.on(panel["date"][run.start], symbols[rows].strings())]
            if len(rows) > 1:
                found.append(rows)

        def latest(name: str) -> Dates:
            days = panel[name] if name in panel else panel["date"]
            return np.array([np.fmax.reduce(days[rows]) for rows in found], "datetime64[D]")

        dates = latest("date")
        starts, ends = np.fmax(dates, latest("label_start")), np.fmax(dates, latest("label_end"))
        overlap = np.searchsorted(np.sort(starts), ends) - np.arange(len(dates))
        return cls(found, dates, ends, int(overlap.max(initial=1)))

    def spans(self) -> dict[str, Bools]:
        """All dates, and each year's. A date counts toward the year its return ends in, as holdings do."""
        years = self.ends.astype("datetime64[Y]")
        return {"all": np.ones(len(years), bool)} | {str(year): years == year for year in np.unique(years)}

    def uncertainty(self, rank_ic: Floats) -> dict[str, float]:
        """The 95% interval of a span's mean IC, and the overlap that it and the t value allow for."""
        interval = mean_interval(rank_ic, self.overlap)
        return {"rank_ic_low": interval.low, "rank_ic_high": interval.high, "overlap": self.overlap}


def _of_model(panel: Panel, model: str, sample: Sample) -> InformationCoefficients:
    scores, returns = panel[panel.models[model]].astype(np.float64, copy=False), panel["forward_return"]
    rank_ic = np.array([rank_correlation(scores[rows], returns[rows]) for rows in sample.rows])
    quintiles = np.array(
        [quintile_returns(quintiles_of(scores[rows]), returns[rows]) for rows in sample.rows]
    )
    stocks = np.array([len(rows) for rows in sample.rows])
    spans: dict[str, Any] = sample.spans()
    spans |= {str(date): slice(place, place + 1) for place, date in enumerate(sample.dates)}
    rows = [
        {"model": model, "period": period, "rank_ic": rank_ic[span].mean()}
        | {"t": t_value(rank_ic[span], sample.overlap)}
        | dict(zip(QUINTILE_COLUMNS, known_mean(quintiles[span]), strict=True))
        | {"dates": len(stocks[span]), "rows": stocks[span].sum()}
        | sample.uncertainty(rank_ic[span])
        for period, span in spans.items()
    ]
    return InformationCoefficients.from_rows(rows)


def information_coefficients(panel: Panel, members: Members | None = None) -> InformationCoefficients | None:
    """The whole span, then years, then dates, with the models side by side; None if no label is known."""
    if "forward_return" not in panel:
        return None
    panel, tables = panel.one_row_each(), []
    for model, column in panel.models.items():
        sample = Sample.of(panel, np.isfinite(panel[column]), members)
        if sample.rows:
            tables.append(_of_model(panel, model, sample))
    if not tables:
        return None
    table = InformationCoefficients.concat(tables)
    return table.take(np.lexsort([table["period"], np.char.str_len(table["period"])]))
