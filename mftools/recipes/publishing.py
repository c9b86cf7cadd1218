"""Extend published levels without rewriting any."""

from typing import Any

import numpy as np

from mftools.errors import DataError
from mftools.stages.flags import command
from mftools.stages.runner import Reader, run_stage
from mftools.tables import Holdings, Levels, Market, Summary


def in_force_since(holdings: Holdings, date: np.datetime64) -> Holdings:
    """The review in force on that date, and all later ones."""
    return holdings.take(holdings["date"] >= holdings["date"][holdings["date"] <= date].max())


def extended(
    published: Levels | None, holdings: Holdings, market: Market, flags: dict[str, Any], read: Reader
) -> tuple[Levels, Summary, Summary]:
    """All the levels, then the divisor log and the turnover of the new days alone.

    The new days' returns come from the data as it is now, and are chained to the last published level.
    """
    last = published["date"].max() if published else None
    current = holdings if last is None else in_force_since(holdings, last)
    fresh = run_stage(command("index"), [current], flags | {"market": market}, read)
    log, turnover = fresh.parts["log"], fresh.parts["turnover"]
    if published is None:
        return Levels(fresh.columns, fresh.meta), log, turnover
    if last not in market.days:
        raise DataError(f"the market no longer has {last}, the last published day; restore it")
    if published["returns"][0] != fresh["returns"][0]:
        raise DataError("total_return is not what this state was started with; use a new --state folder")
    pieces, entries = [published], []
    for strategy, new in fresh.groups("strategy"):
        old = published.take((published["strategy"] == strategy) & (published["date"] == last))
        joint = new.take(new["date"] == last)
        scale = {name: old[name][0] / joint[name][0] for name in ("level", "price_level", "total_level")}
        scale["divisor"] = 1 / scale["level"]
        pieces.append(
            new.with_columns(**{n: new[n] * by for n, by in scale.items()}).take(new["date"] > last)
        )
        own = log.take((log["strategy"] == strategy) & (log["date"] > last))
        entries.append(
            own.with_columns(**{n: own[n] * scale["divisor"] for n in ("divisor_before", "divisor_after")})
        )
    levels = Levels.concat(pieces).sorted_by(*Levels.key)
    return levels, Summary.concat(entries), turnover.take(turnover["date"] > last)
