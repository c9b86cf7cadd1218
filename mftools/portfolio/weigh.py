"""New weights for any holdings."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mftools.bounds import Share
from mftools.errors import DataError, UsageError
from mftools.messages import progress
from mftools.portfolio.risk import SHORTEST_HISTORY
from mftools.portfolio.tracking import Tracker, priced_day
from mftools.portfolio.universe import Universe
from mftools.portfolio.weights import capped, require_room, sizes
from mftools.tables import Delistings, Holdings, Market, Members


def _require_same_universe(holdings: Holdings) -> None:
    """A table of members or a target does not travel with the holdings, so it has to be given again."""
    for step in holdings.meta.get("stages", ()):
        for flag in ("members", "target"):
            if step["parameters"].get(flag) and (flag == "members" or step["command"] in ("track", "weigh")):
                raise DataError(
                    f"these holdings were made by `{step['command']} --{flag}`; give --{flag} here too, "
                    "or --symbols '*' to follow the whole market"
                )


def weigh(
    holdings: Holdings,
    *,
    market: Market | None = None,
    by: Literal["cap", "float", "equal", "tracking"] = "cap",
    max_weight: Share = 1.0,
    symbols: Sequence[str] | None = None,
    members: Members | None = None,
    target: Holdings | None = None,
    delistings: Delistings | None = None,
) -> Holdings:
    """Give any holdings new weights. The stocks, dates, strategy names and other columns stay.

    A stock that tracking has no use for is not dropped: it keeps 2% of an equal weight.

    Args:
        holdings: Any holdings.
        market: The market table. Equal weights do not need it.
        by: Market cap, float cap, equal, or the weights that best follow the cap-weighted universe.
        max_weight: The most that one stock may weigh at a review.
        symbols: For tracking, the universe to follow. Default: the one the holdings were chosen from.
        members: For tracking, follow only the stocks that are members on the day.
        target: For tracking, follow these holdings instead of the universe.

    Example:
        mftools baseline data_samples/market.parquet --kind largest --n 20 |
          mftools weigh --market data_samples/market.parquet --by tracking --max-weight 0.1
    """
    says_what_to_follow = symbols or members is not None or target is not None
    if by != "tracking" and (says_what_to_follow or delistings is not None):
        raise UsageError("--symbols, --members, --target and --delistings need --by tracking")
    if market is None and by != "equal":
        raise UsageError(f"--by {by} needs --market")
    if by == "tracking" and not says_what_to_follow:
        _require_same_universe(holdings)

    dates, names, strategies = holdings["date"], holdings["symbol"], holdings.column("strategy")
    weights = np.empty(len(holdings))
    reviews: dict[np.datetime64, list[slice]] = {}
    for rows in holdings.runs("strategy", "date"):
        count, strategy = rows.stop - rows.start, strategies.labels[strategies.codes[rows.start]]
        require_room(count, max_weight, f"for {strategy} on {dates[rows.start]}")
        weights[rows] = min(1 / count, max_weight)
        reviews.setdefault(dates[rows.start], []).append(rows)
    if market is None or by == "equal":
        return holdings.with_columns(weight=weights)

    stocks = market.stocks_of(names)
    universe = Universe(market, symbols or holdings.meta.get("universe"), members, delistings)
    for date, portfolios in progress(reviews.items(), "reviews"):
        held = np.concatenate([stocks[rows] for rows in portfolios])
        day = priced_day(market, date, held)
        if by != "tracking":
            for rows in portfolios:
                weights[rows] = capped(sizes(market, day, stocks[rows], by), max_weight)
            continue
        if day + 1 < SHORTEST_HISTORY:
            raise DataError(
                f"tracking weights need {SHORTEST_HISTORY} days of prices up to {date}, "
                f"but the market begins on {market.days[0]}; start the holdings later"
            )
        tracker = Tracker.at(universe, target, day, held)
        for rows in portfolios:
            weights[rows] = tracker.weights(stocks[rows], max_weight)
    return holdings.with_columns(weight=weights)
