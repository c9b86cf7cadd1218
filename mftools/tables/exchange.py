"""An exchange's trading days and clock, for the days that a market table does not reach yet."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import exchange_calendars
import numpy as np

from mftools.arrays import Dates
from mftools.errors import UsageError
from mftools.tables.market import Market

_BY_SUFFIX = {
    **dict.fromkeys(("SH", "SZ", "BJ"), "XSHG"),
    **{"HK": "XHKG", "T": "XTKS", "L": "XLON", "DE": "XETR", "PA": "XPAR", "TO": "XTSE", "AX": "XASX"},
    **{"KS": "XKRX", "TW": "XTAI", "NS": "XBOM", "BO": "XBOM", "SW": "XSWX", "SI": "XSES"},
}
_CHECKED_DAYS = 250


@dataclass(frozen=True)
class Exchange:
    """Past the end of the published calendar, or with none that fits, every weekday is a session."""

    holidays: Dates
    zone: ZoneInfo
    known_until: np.datetime64

    @classmethod
    def of(cls, market: Market, code: str | None = None) -> Exchange:
        """The calendar named or else the symbols' own, unless the market traded on its holidays."""
        suffix = Counter(symbol.rpartition(".")[2] for symbol in market.symbols.tolist()).most_common(1)[0][0]
        name = code or _BY_SUFFIX.get(suffix, "XNYS")
        try:
            published = exchange_calendars.get_calendar(name)
        except exchange_calendars.errors.InvalidCalendarName:
            raise UsageError(
                f"{name} is not an exchange's calendar; try a code such as XSHG or XNYS"
            ) from None
        sessions = published.sessions.to_numpy().astype("datetime64[D]")
        dates = np.arange(sessions[0], sessions[-1])
        holidays = np.setdiff1d(dates[np.is_busday(dates)], sessions)
        zone = ZoneInfo(str(published.tz))
        if not code and np.isin(market.days[-_CHECKED_DAYS:], holidays).any():
            return cls(holidays[:0], zone, sessions[0])
        return cls(holidays, zone, sessions[-1])

    def today(self) -> np.datetime64:
        return np.datetime64(datetime.now(self.zone).date())

    def next_session(self, date: np.datetime64) -> np.datetime64:
        return np.busday_offset(date + 1, 0, roll="forward", holidays=self.holidays)

    def sessions(self, after: np.datetime64, until: np.datetime64) -> Dates:
        dates = np.arange(after + 1, until + 1)
        return dates[np.is_busday(dates, holidays=self.holidays)]
