"""What stays the same about each simulated company, and the days on which it trades."""

from dataclasses import dataclass

import numpy as np

from mftools.arrays import Bools, Floats, Ints, Strings

SECTORS = ("银行", "能源", "材料", "工业", "消费", "医药", "科技", "地产")
BANKS = SECTORS.index("银行")
YEAR_DAYS = 261
_SHANGHAI_SHARE = 0.6
_LISTINGS_A_YEAR, _DELISTINGS_A_YEAR, _ST_SPELLS_A_YEAR, _SUSPENSIONS_A_YEAR = 0.035, 0.008, 0.02, 0.4


@dataclass(frozen=True)
class Companies:
    """One entry for each company, in symbol order. Days are positions in the calendar."""

    symbols: Strings
    names: Strings
    sector: Ints
    first_cap: Floats
    margin: Floats  # the usual net profit on each yuan of revenue
    first_day: Ints
    last_day: Ints
    st_from: Ints  # special treatment lasts a year from this day

    def __len__(self) -> int:
        return len(self.symbols)

    def listed(self, day: int) -> Bools:
        return (self.first_day <= day) & (day <= self.last_day)

    def under_st(self, day: int) -> Bools:
        return (self.st_from <= day) & (day < self.st_from + YEAR_DAYS)


def found_companies(count: int, days: int, rng: np.random.Generator) -> Companies:
    def happens(yearly_rate: float) -> Bools:
        return rng.random(count) < min(0.4, yearly_rate * days / YEAR_DAYS)

    in_shanghai = round(count * _SHANGHAI_SHARE)
    symbols = [f"{code + 1:06}.SZ" for code in range(count - in_shanghai)]
    symbols += [f"{600_000 + code}.SH" for code in range(in_shanghai)]
    sector = rng.integers(len(SECTORS), size=count)
    first_day = np.where(happens(_LISTINGS_A_YEAR), rng.integers(days, size=count), 0)
    last_day = np.where(happens(_DELISTINGS_A_YEAR), rng.integers(first_day, days), days - 1)
    first_day[-1], last_day[-1] = 0, days - 1  # so that every day has a trade
    return Companies(
        symbols=np.array(symbols),
        names=np.array([f"模拟{SECTORS[kind]}{number:03}" for number, kind in enumerate(sector, 1)]),
        sector=sector,
        first_cap=2e9 * np.exp(rng.gamma(2.5, 0.6, count) + (sector == BANKS)),
        margin=rng.normal(0.10, 0.05, count),
        first_day=first_day,
        last_day=last_day,
        st_from=np.where(happens(_ST_SPELLS_A_YEAR), rng.integers(first_day, days), days),
    )


def trading_days(companies: Companies, days: int, rng: np.random.Generator) -> Bools:
    """Days by companies. Most suspensions last a few days, and a few last months."""
    traded = np.array([companies.listed(day) for day in range(days)])
    count = rng.poisson(_SUSPENSIONS_A_YEAR * (len(companies) - 1) * days / YEAR_DAYS)
    stocks, starts = rng.integers(max(1, len(companies) - 1), size=count), rng.integers(days, size=count)
    lengths = np.ceil(rng.lognormal(1.5, 1.3, count)).astype(int)
    for stock, start, length in zip(stocks, starts, lengths, strict=True):
        traded[start : start + length, stock] = False
    everyone = np.arange(len(companies))
    traded[companies.first_day, everyone] = traded[companies.last_day, everyone] = True
    return traded
